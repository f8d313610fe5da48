"""Waiting for other threads and processes without fixed sleeps."""

import socket
import time


def eventually(check, timeout=20.0):
    """Return the first truthy result of `check()`, or fail."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
