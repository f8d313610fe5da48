"""Starts the peers, and reads a process's CPU time and memory from Linux's /proc."""

import contextlib
import gzip
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.support.waiting import eventually, free_port


class Server(NamedTuple):
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, and of children that have ended."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def bare_litestar(
    folder: Path, full: bytes, unchanged: bytes
) -> contextlib.AbstractContextManager[Server]:
    (folder / "full.gz").write_bytes(gzip.compress(full, 6))
    (folder / "unchanged.gz").write_bytes(gzip.compress(unchanged, 6))
    port = free_port()
    command = [sys.executable, str(Path(__file__).with_name("bare.py")), str(port), str(folder)]
    return _running(command, {}, folder, port, "POST", "/full")


def opal(folder: Path, python: Path, repository: Path) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    switched_off = (
        *("OPAL_STATISTICS_ENABLED", "OPAL_ENABLE_METRICS", "OPAL_ENABLE_DATADOG_APM"),
        *("DD_TRACE_ENABLED", "DD_INSTRUMENTATION_TELEMETRY_ENABLED"),
        *("DD_REMOTE_CONFIGURATION_ENABLED", "DD_CRASHTRACKING_ENABLED"),
    )
    variables = dict.fromkeys(switched_off, "false") | {
        "DD_DOGSTATSD_DISABLE": "true",
        "OPAL_LOG_LEVEL": "WARNING",
        "OPAL_POLICY_REPO_URL": str(repository),
        "OPAL_POLICY_REPO_MAIN_BRANCH": "main",
        "OPAL_POLICY_REPO_CLONE_PATH": str(folder / "opal-clone"),
        "OPAL_LEADER_LOCK_FILE_PATH": str(folder / "opal.lock"),
        "OPAL_FILTER_FILE_EXTENSIONS": ".md",
        "OPAL_POLICY_REPO_POLICY_EXTENSIONS": ".md",
    }
    command = [str(python.absolute()), "-m", "uvicorn", "opal_server.main:app"]
    command += ["--port", str(port), "--loop", "uvloop", "--http", "httptools", "--no-access-log"]
    return _running(command, variables, folder, port, "GET", "/policy")


@contextlib.contextmanager
def _running(
    command: list[str], variables: dict[str, str], folder: Path, port: int, method: str, path: str
) -> Iterator[Server]:
    log = folder / f"{port}.log"

    def answers() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"{command[:4]} exited:\n{log.read_text()}")
        with contextlib.suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}{path}"
            return httpx.request(method, url, trust_env=False).is_success
        return False

    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=os.environ | variables, cwd=folder, stdout=output, stderr=output
        )
    try:
        eventually(answers, timeout=90)
        yield Server(process.pid, port)
    finally:
        process.kill()
        process.wait()
