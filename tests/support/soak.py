"""An author who keeps pushing, and agents that check every search against what was pushed.

Each push is a numbered generation that rewrites, adds and deletes "beacon" documents. One search
returns them all, so its hits alone show which generation an agent holds, and whether it is whole.
"""

import contextlib
import hashlib
import threading
import time
from collections import Counter

import httpx

from okf_client import Knowledge, KnowledgeConfig, SnapshotConfig
from tests.support.files import page

WEBHOOK_SECRET = "soak-webhook-secret"

_FORCE_PUSH_EVERY = 7
_FILLER = {
    f"manual/{n}.md": page(f"Chapter {n}", " ".join(f"term{n}x{k}" for k in range(200)))
    for n in range(60)
}


def beacons(generation, schemas=None):
    """{path: text} of that generation, for an agent that asks for `schemas` or for everything."""
    scopes = {"first": None, "last": None, f"moving-{generation}": None}
    scopes |= {"orders": "orders.v1", "refunds": "refunds.v1"}
    return {
        f"{name}.md": _beacon(name, generation, schema)
        for name, schema in scopes.items()
        if schemas is None or schema in (None, *schemas)
    }


def _beacon(name, generation, schema):
    # Words of its own, or the retriever would drop it as a copy of another.
    body = hashlib.sha512(f"{name} {generation}".encode()).digest().hex(" ", 4)
    return page(f"Beacon {name} {generation}", body, **({"schema": schema} if schema else {}))


class _Repeating:
    """Calls `step` on a thread until the `with` block ends, and keeps what it raises."""

    def __init__(self, pause):
        self.failures = []
        self._pause = pause
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def _repeat(self):
        while not self._stopping.wait(self._pause):
            try:
                self.step()
            except Exception as failure:
                self.failures.append(f"{time.strftime('%X')} {failure!r}")


class Author(_Repeating):
    """Set `webhook_url` before entering."""

    def __init__(self, project):
        super().__init__(pause=0.3)
        self.generation = 0
        self.webhook_url = None
        self._project = project
        self.commit = project.commit(_FILLER | beacons(0))

    def step(self):
        number = self.generation = self.generation + 1
        forced = number % _FORCE_PUSH_EVERY == 0
        push = self._project.force_push if forced else self._project.commit
        parent = beacons(number - 2 if forced else number - 1)
        self.commit = push(dict.fromkeys(parent) | beacons(number))
        # Half the pushes are left to polling, as when GitLab drops a webhook.
        if number % 2:
            with contextlib.suppress(httpx.TransportError):
                self._project.notify(self.webhook_url, WEBHOOK_SECRET)


class Agent(_Repeating):
    """With `reboot_every`, it starts afresh from its disk copy after that many searches."""

    def __init__(self, name, folder, *, reboot_every=None, **settings):
        super().__init__(pause=0.03)
        self.name = name
        self.generation = -1
        self.searches = self.updates = 0
        self.slowest = 0.0
        self.refresh_errors = Counter()
        self._error = None
        self._reboot_every = reboot_every
        self._schemas = settings.get("prefetch_schemas")
        self._folder = folder
        snapshot = SnapshotConfig(agent_name=name, cache_dir=folder / name, **settings)
        self._config = KnowledgeConfig(snapshot=snapshot)
        self._boot()

    def __exit__(self, *_):
        self.stop()
        self.knowledge.close()

    def step(self):
        self.searches += 1
        if self._reboot_every and self.searches % self._reboot_every == 0:
            self.knowledge.close()
            self._boot()
        began = time.monotonic()
        hits = self.knowledge.search("beacon", limit=20)
        self.slowest = max(self.slowest, time.monotonic() - began)
        self._note_error()

        assert hits, "the search found nothing"
        titles, before = [hit.title for hit in hits], self.generation
        self.generation = max(int(title.split()[-1]) for title in titles)
        found = {hit.document.path: hit.document.text for hit in hits}
        assert found == beacons(self.generation, self._schemas), f"a mixed revision: {titles}"
        assert self.generation >= before, f"a step back from {before} to {self.generation}"
        self.updates += self.generation > before

    def _boot(self):
        self.knowledge = Knowledge(self._config, root=self._folder)
        self.knowledge.start()

    def _note_error(self):
        error = (self.knowledge.status().last_error or "").partition(":")[0]
        if error and error != self._error:
            self.refresh_errors[error] += 1
        self._error = error
