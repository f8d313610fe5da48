"""Times what runs in another process: commands, routes and the MCP server."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.interfaces.library import Rows
from benchmarks.interfaces.timing import Timing, acompare, compare
from tests.support.syncer_process import SyncerProcess

_BIN = Path(sys.executable).parent
_LIBRARIES = "import msgspec, httpx, structlog, yaml, numpy, Stemmer, platformdirs, jmespath"
_IMPORTS = "importing the libraries"


def time_start_up() -> Rows:
    commands = {
        "`import okf_client`": ("python", "-c", "import okf_client"),
        "`from okf_client import Knowledge`": ("python", "-c", "from okf_client import Knowledge"),
        "`from okf_client import *`": ("python", "-c", "from okf_client import *"),
        "`okf-client --help`": ("okf-client", "--help"),
        "`okf-syncer --help`": ("okf-syncer", "--help"),
    }
    return {(name, _IMPORTS): _time(command, {}, 9) for name, command in commands.items()}


def time_commands(project: Path, question: str, variables: Mapping[str, str]) -> Rows:
    folder = project / "okf"
    labelled = project / "labelled.jsonl"
    labelled.write_text('{"id": "1", "query": "page", "relevant": {"part-0/page-0": 1}}\n')
    commands = [
        ("okf-client", "search", question),
        ("okf-client", "context", question),
        ("okf-client", "explain", question, "part-0/page-0"),
        ("okf-client", "status"),
        ("okf-client", "pull", project / "pulled", "--force"),
        ("okf-client", "lint", folder),
        ("okf-client", "eval", folder, "--queries", labelled),
        ("okf-syncer", "check"),
    ]
    return {(f"`{c[0]} {c[1]}`", _IMPORTS): _time(c, variables, 3) for c in commands}


def time_routes(syncer: SyncerProcess, questions: Sequence[str], secret: str) -> Rows:
    revision = syncer.snapshot()["revision"]
    webhook = {"X-Gitlab-Token": secret, "X-Gitlab-Event": "Push Hook"}
    routes: dict[str, Callable[[str], object]] = {
        "snapshot, full, with inflating": lambda _: syncer.post(),
        "snapshot, unchanged": lambda _: syncer.post(have=revision),
        "`/webhooks/gitlab`": lambda _: syncer.request(
            "POST", "/webhooks/gitlab", headers=webhook, json={"object_kind": "push"}
        ),
        "`/readyz`": lambda _: syncer.get("/readyz"),
        "`/status`": lambda _: syncer.get("/status"),
        "`/metrics`": lambda _: syncer.get("/metrics"),
        "status page": lambda _: syncer.get("/"),
        "status page, with a search": lambda question: syncer.get("/", params={"q": question}),
    }
    return {
        (name, "`GET /healthz`"): compare(
            lambda question, call=call: call(question).raise_for_status(),
            lambda _: syncer.get("/healthz"),
            questions[:21],
        )
        for name, call in routes.items()
    }


def time_mcp(questions: Sequence[str], variables: Mapping[str, str]) -> Rows:
    async def measure() -> Timing:
        command = str(_BIN / "okf-client")
        server = StdioServerParameters(command=command, args=["mcp"], env=dict(variables))
        async with Client(server) as client:
            return await acompare(
                lambda question: client.call_tool("retrieve_okf_knowledge", {"query": question}),
                lambda _: client.list_prompts(),
                questions[:100],
            )

    return {("MCP tool call", "an empty MCP request"): asyncio.run(measure())}


def _time(command: Sequence[object], variables: Mapping[str, str], rounds: int) -> Timing:
    def run(program: object, *arguments: object) -> None:
        line = [_BIN / str(program), *map(str, arguments)]
        subprocess.run(line, env={**os.environ, **variables}, capture_output=True, check=True)

    return compare(
        lambda _: run(*command), lambda _: run("python", "-c", _LIBRARIES), range(rounds)
    )
