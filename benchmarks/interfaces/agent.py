"""What an agent's process holds, and how long its event loop stalls. Each runs in a new process.

The KNOWLEDGE_ variables name a syncer that serves the project's `okf/`. Reads Linux's /proc.
"""

import asyncio
import gc
import json
import os
import sys
import threading
import time
from pathlib import Path

from okf_client import Knowledge

EDITED = "okf/part-0/page-0.md"


def edit_page(project: Path) -> None:
    """Give one page a last line of words that no earlier version had."""
    path, stamp = project / EDITED, time.monotonic_ns()
    kept = path.read_text(encoding="utf-8").partition("\nEdited ")[0]
    path.with_suffix(".new").write_text(f"{kept}\nEdited w{stamp:x} {stamp}\n", encoding="utf-8")
    path.with_suffix(".new").replace(path)


def in_use() -> dict[str, float]:
    gc.collect()
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return {
        "mib": int(status["VmRSS"].split()[0]) / 1024,
        "peak_mib": int(status["VmHWM"].split()[0]) / 1024,
        "threads": threading.active_count(),
        "files": len(os.listdir("/proc/self/fd")),  # noqa: PTH208
    }


def take_an_edit(knowledge: Knowledge, project: Path) -> None:
    held = knowledge.status().revision
    edit_page(project)
    while knowledge.status().revision == held:
        time.sleep(0.02)
        knowledge.refresh()
        assert not knowledge.status().last_error, knowledge.status().last_error


async def footprint(project: Path, questions: list[str]) -> dict[str, object]:
    stalls = [0.0]

    async def watch() -> None:
        while True:
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            stalls.append(time.perf_counter() - before - 0.001)

    knowledge, idle = Knowledge(root=project / "nowhere"), in_use()
    watcher = asyncio.create_task(watch())
    await knowledge.astart()
    watcher.cancel()
    for question in questions:
        knowledge.context(question)
    booted = in_use()
    for _ in range(3):
        take_an_edit(knowledge, project)
    return {"idle": idle, "booted": booted, "refreshed": in_use(), "stall_ms": 1000 * max(stalls)}


def endure(project: Path, questions: list[str], kind: str, rounds: int) -> dict[str, object]:
    """What is in use after a tenth of the rounds, and after all of them."""
    marks = {}
    with Knowledge(root=project / "nowhere") as lasting:
        for number in range(1, rounds + 1):
            question = questions[number % len(questions)]
            if kind == "refreshes":
                take_an_edit(lasting, project)
                lasting.context(question)
            else:
                with Knowledge(root=project / "nowhere") as passing:
                    passing.context(question)
            if number in (rounds // 10, rounds):
                time.sleep(0.1)
                marks[str(number)] = in_use()
    return marks


def main(folder: str, kind: str, rounds: str = "0") -> None:
    project = Path(folder)
    questions = json.loads((project / "questions.json").read_text())
    if kind == "footprint":
        print(json.dumps(asyncio.run(footprint(project, questions))))
    else:
        print(json.dumps(endure(project, questions, kind, int(rounds))))


if __name__ == "__main__":
    main(*sys.argv[1:])
