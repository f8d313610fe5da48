"""Times the library's calls, sync and async."""

import asyncio
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import httpx
import jmespath

from benchmarks.interfaces.timing import Timing, acompare, compare
from benchmarks.retrieval.engines import bm25s_snowball
from okf_client import (
    Conversation,
    Knowledge,
    KnowledgeConfig,
    ResponseContractCache,
    SnapshotConfig,
)
from tests.support.files import write_files

Rows = dict[tuple[str, str], Timing]

_PATH = "result.items[?missing].name"
_CONTRACT = f"""---
type: response_contract
schemas: [review.v1]
facts:
  - {{name: missing, label: Missing, path: "{_PATH}"}}
---
"""
_BOOTS = range(3)


def time_library(
    project: Path, questions: Sequence[str], remote: SnapshotConfig, edit: Callable[[], None]
) -> Rows:
    """`edit` changes one page, and returns once the syncer serves the change."""
    empty = project / "nowhere"

    def boot(snapshot: SnapshotConfig, root: Path) -> None:
        with Knowledge(KnowledgeConfig(snapshot=snapshot), root=root) as knowledge:
            assert knowledge.search(questions[0])

    async def aboot(_: object) -> None:
        async with Knowledge(KnowledgeConfig(snapshot=remote), root=empty) as knowledge:
            assert await knowledge.asearch(questions[0])

    def peer_boot(_: object) -> None:
        bm25s_snowball(project / "okf")(questions[0])

    cached = replace(remote, cache_dir=project / "cache")
    boot(cached, empty)
    built = "bm25s, files to first answer"
    rows: Rows = {
        ("boot from a folder", built): compare(
            lambda _: boot(SnapshotConfig(), project), peer_boot, _BOOTS
        ),
        ("boot from the syncer", built): compare(lambda _: boot(remote, empty), peer_boot, _BOOTS),
        ("the same, async", built): asyncio.run(acompare(aboot, peer_boot, _BOOTS)),
        ("boot from the disk copy", built): compare(
            lambda _: boot(cached, empty), peer_boot, _BOOTS
        ),
    }
    with Knowledge(KnowledgeConfig(snapshot=cached), root=empty) as knowledge:
        rows |= _time_queries(knowledge, bm25s_snowball(project / "okf"), questions)
        with httpx.Client(trust_env=False) as http:
            probe = httpx.URL(remote.url).copy_with(path="/healthz")
            rows |= _both(
                "refresh",
                ", no change",
                (lambda _: knowledge.refresh(), lambda _: knowledge.arefresh()),
                ("httpx, `GET /healthz`", lambda _: http.get(probe)),
                range(50),
            )
        edits = (edit() for _ in _BOOTS)
        rows["`refresh`, one page changed", built] = compare(
            lambda _: knowledge.refresh(), peer_boot, edits
        )
    return rows | _time_projection(project)


def _time_queries(
    knowledge: Knowledge, peer: Callable[[str], object], questions: Sequence[str]
) -> Rows:
    history = [
        {"role": role, "content": text}
        for role, text in zip(itertools.cycle(("user", "assistant")), questions[:20])
    ]

    def request(question: str) -> dict[str, object]:
        messages = [*history, {"role": "user", "content": question}]
        return {"model": "claude-opus-5-5", "system": "Be brief.", "messages": messages}

    calls = {
        "search": (knowledge.search, knowledge.asearch),
        "context": (knowledge.context, knowledge.acontext),
        "prepare": (
            lambda question: Conversation(knowledge).prepare(request(question), api="anthropic"),
            lambda question: Conversation(knowledge).aprepare(request(question), api="anthropic"),
        ),
    }
    rows: Rows = {}
    for name, twins in calls.items():
        rows |= _both(name, "", twins, ("bm25s, one query", peer), questions)
    return rows


def _time_projection(project: Path) -> Rows:
    items = [{"name": f"form {n}", "missing": n % 7 == 0} for n in range(100)]
    parts = [{"data": {"schema": "review.v1", "result": {"items": items}}}] * 5
    folder = write_files(project / "okf-contracts", {"review.md": _CONTRACT})
    with ResponseContractCache(folder, snapshot=SnapshotConfig()) as contracts:
        assert len(contracts.project(parts).facts) == len(parts)
        return _both(
            "project",
            ", five parts",
            (contracts.project, contracts.aproject),
            (
                "jmespath alone",
                lambda _: json.dumps([jmespath.search(_PATH, p["data"]) for p in parts]),
            ),
            [parts] * 50,
        )


def _both(name, detail, twins, peer, inputs) -> Rows:
    peer_name, peer_call = peer
    return {
        (f"`{name}`{detail}", peer_name): compare(twins[0], peer_call, inputs),
        (f"`a{name}`{detail}", peer_name): asyncio.run(acompare(twins[1], peer_call, inputs)),
    }
