"""A server that speaks docs/reference/protocol.md and can be told to misbehave.

It shares no code with the product, so the client is checked against the protocol itself.
"""

import contextlib
import gzip
import hashlib
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def full_answer(files, commit="c1", missing=()):
    lines = "".join(f"{path}\0{sha256(files[path])}\n" for path in sorted(files))
    return {
        "format": 1,
        "kind": "full",
        "bundle": "default",
        "revision": sha256(lines),
        "commit": commit,
        "documents": [{"path": p, "sha256": sha256(t), "content": t} for p, t in files.items()],
        "removed": [],
        "missing_schemas": list(missing),
    }


def answer(body, status=200, **headers):
    """A scripted step that sends this, whatever was asked."""
    return lambda handler, request: handler.send(body, status, headers)


class ScriptedSyncer:
    """`files` are general, and `scoped` maps a schema to its files. `script` steps go first."""

    def __init__(self, files=(), scoped=(), port=0):
        self.files, self.scoped = dict(files), dict(scoped)
        self.bundles = {}
        self.max_documents = 500
        self.headers = {}
        self.script = deque()
        self.requests = []
        self.authorizations = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.syncer = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/knowledge/snapshot"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def select(self, request):
        files = dict(self.bundles.get(request.get("bundle"), self.files))
        schemas = request.get("schemas")
        for schema in self.scoped if schemas is None else schemas:
            files.update(self.scoped.get(schema, {}))
        return full_answer(files, missing=[s for s in schemas or () if s not in self.scoped])

    def behave(self, handler, request):
        for _ in range(int(request.get("wait", 0) * 50)):
            if self.select(request)["revision"] != request.get("have") or self.closing.wait(0.02):
                break
        body = self.select(request)
        if len(body["documents"]) > self.max_documents:
            handler.send({"code": "too_many_documents", "detail": "Too many."}, 422, {})
        elif body["revision"] == request.get("have"):
            handler.send({**body, "kind": "unchanged", "documents": []}, 200, self.headers)
        else:
            packed = gzip.compress(json.dumps(body, ensure_ascii=False).encode(), 1)
            handler.send(packed, 200, {"content_encoding": "gzip", **self.headers})

    def held_until(self, release):
        """A scripted step that works out its answer at once, and sends it after `release`."""

        def step(handler, request):
            body = self.select(request)
            release.wait(30)
            handler.send(body, 200, {})

        return step

    def drip(self, handler, request):
        handler.send_response(200)
        handler.send_header("content-length", "100000")
        handler.end_headers()
        while not self.closing.wait(0.05):
            handler.wfile.write(b" ")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        syncer = self.server.syncer
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        step = syncer.script.popleft() if syncer.script else syncer.behave
        syncer.authorizations.append(self.headers["authorization"])
        syncer.requests.append(request)
        with contextlib.suppress(ConnectionError):
            step(self, request)

    def send(self, body, status, headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
