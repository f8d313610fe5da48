"""One agent's figures, in a new process. The KNOWLEDGE_ variables name its syncer. Reads /proc."""

import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Barrier
from pathlib import Path

import httpx

from benchmarks.interfaces.agent import edit_page, in_use
from okf_client import Knowledge

_EDITS = 3


def start(project: Path) -> dict[str, float]:
    began = time.process_time()
    _started(project)
    return {"cpu": time.process_time() - began}


def edits(project: Path) -> dict[str, float]:
    began = time.process_time()
    knowledge = _started(project)
    figures = {"CPU seconds to the first answer": time.process_time() - began}
    figures["Peak MiB by then"] = in_use()["peak_mib"]
    spent = []
    for _ in range(_EDITS):
        _publish_an_edit(knowledge, project)
        began = time.process_time()
        _take_the_edit(knowledge)
        spent.append(time.process_time() - began)
    waits = [_seconds_until_searchable(knowledge, project) for _ in range(_EDITS)]
    saved = Path(os.environ["KNOWLEDGE_CACHE_DIR"]).glob("*/*")
    return figures | {
        "CPU seconds for one edit": statistics.median(spent),
        "Seconds until searches see an edit": statistics.median(waits),
        "Peak MiB after the edits": in_use()["peak_mib"],
        "Saved index, MiB": sum(path.stat().st_size for path in saved) / 2**20,
    }


def workers(project: Path, count: str) -> dict[str, float]:
    """This process boots, forks the others, and is a worker too."""
    knowledge, forking = _started(project), multiprocessing.get_context("fork")
    together = forking.Barrier(int(count))
    others = [
        forking.Process(target=list, args=[_steps(knowledge, project, together, leads=False)])
        for _ in range(int(count) - 1)
    ]
    for other in others:
        other.start()
    pids = [os.getpid(), *(other.pid for other in others)]
    figures = {}
    for step in _steps(knowledge, project, together, leads=True):
        figures[step] = sum(map(_proportional_mib, pids))
    return figures


def _steps(knowledge: Knowledge, project: Path, together: Barrier, leads: bool) -> Iterator[str]:
    """Yields each step's name while all the workers stand still after it."""
    first, *others = _questions(project)

    def edit() -> None:
        if leads:
            _publish_an_edit(knowledge, project)
        together.wait()
        _take_the_edit(knowledge)
        knowledge.context(first)

    steps = {
        "After the fork and an answer": lambda: knowledge.context(first),
        "After an edit and an answer": edit,
        "After all the other questions": lambda: [*map(knowledge.context, others)],
    }
    for name, step in steps.items():
        step()
        together.wait()
        yield name
        together.wait()


def _started(project: Path) -> Knowledge:
    knowledge = Knowledge(root=project / "nowhere")
    knowledge.context(_questions(project)[0])
    assert knowledge.status().revision, knowledge.status().last_error
    return knowledge


def _questions(project: Path) -> list[str]:
    return list(json.loads((project / "questions.json").read_text()))


def _publish_an_edit(knowledge: Knowledge, project: Path) -> None:
    held, config = knowledge.status().revision, knowledge.config.snapshot
    edit_page(project)
    request = {"recheck": True, "have": held, "wait": 50}
    headers = {"authorization": f"Bearer {config.token}"}
    httpx.post(config.url, json=request, headers=headers, timeout=120, trust_env=False)
    del request["recheck"]  # A slow look at the source goes on after the first answer.
    httpx.post(config.url, json=request, headers=headers, timeout=120, trust_env=False)


def _take_the_edit(knowledge: Knowledge) -> None:
    held = knowledge.status().revision
    knowledge.refresh()
    assert knowledge.status().revision != held, knowledge.status().last_error


def _seconds_until_searchable(knowledge: Knowledge, project: Path) -> float:
    """Wall time. The refresh goes on after that, to write and flush the last good copy."""
    held = knowledge.status().revision
    _publish_an_edit(knowledge, project)
    with ThreadPoolExecutor(1) as pool:
        began, taking = time.monotonic(), pool.submit(_take_the_edit, knowledge)
        while knowledge.status().revision == held and not taking.done():
            time.sleep(0.01)
        seconds = time.monotonic() - began
        taking.result()
    return seconds


def _proportional_mib(pid: int | None) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


if __name__ == "__main__":
    kind, folder, *more = sys.argv[1:]
    print(json.dumps(globals()[kind](Path(folder), *more)))
