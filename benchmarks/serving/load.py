"""HTTP callers that are light enough for thousands to share two cores with the server."""

import asyncio
import functools
import gzip
import json
import time
from collections.abc import Iterable
from typing import Any

import httptools

TOKEN = "benchmark-agent-token"

_CONNECTIONS = 8
_WAIT_SECONDS = 55


def request(method: str, path: str, fields: dict[str, Any] | None = None) -> bytes:
    body = b"" if fields is None else json.dumps(fields).encode()
    head = (
        f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept-Encoding: gzip\r\n"
        f"Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def snapshot_request(**fields: Any) -> bytes:
    return request("POST", "/knowledge/snapshot", fields)


class _Caller(asyncio.Protocol):
    """One kept-alive connection. It sends `next_request()` at the start and after each answer."""

    def __init__(self) -> None:
        self.finished: asyncio.Future[None] = asyncio.Future()
        self._parser = httptools.HttpResponseParser(self)

    def next_request(self) -> bytes | None:
        raise NotImplementedError

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._send()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) != 200:
            self.finished.set_exception(RuntimeError(f"The server answered {status}."))
        else:
            self._send()

    def _send(self) -> None:
        if following := self.next_request():
            self.transport.write(following)
        else:
            self.transport.close()
            self.finished.set_result(None)


class _Sender(_Caller):
    def __init__(self, requests: Iterable[bytes]) -> None:
        super().__init__()
        self._requests = iter(requests)

    def next_request(self) -> bytes | None:
        return next(self._requests, None)


async def send_all(port: int, requests: Iterable[bytes]) -> None:
    """Over a few connections at once. Any status but 200 raises."""
    loop, shared = asyncio.get_running_loop(), iter(requests)
    connections = [
        await loop.create_connection(lambda: _Sender(shared), "127.0.0.1", port)
        for _ in range(_CONNECTIONS)
    ]
    await asyncio.gather(*(sender.finished for _, sender in connections))


@functools.lru_cache(16)
def _revision_in(body: bytes) -> str:
    return str(json.loads(gzip.decompress(body))["revision"])


class Agent(_Caller):
    """Long-polls, and like a real agent asks again as soon as it is answered."""

    def __init__(self, name: str, revision: str, arrivals: list[float]) -> None:
        super().__init__()
        self.revision = revision
        self._name, self._arrivals, self._body = name, arrivals, b""

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def next_request(self) -> bytes:
        if self._body and (revision := _revision_in(self._body)) != self.revision:
            self.revision = revision
            self._arrivals.append(time.monotonic())
        self._body = b""
        return snapshot_request(have=self.revision, wait=_WAIT_SECONDS, agent=self._name)
