"""The snapshot in memory and its copy on disk: validate, build, swap, save."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from okf_client.cache.endpoint import Answer, Endpoint
from okf_client.concurrency.fork import PerProcess
from okf_client.config import SnapshotConfig
from okf_schemas.bundle import is_document_path
from okf_schemas.document import Document, parse_document
from okf_schemas.errors import OkfError
from okf_schemas.freshness import Sighting, latest_sighting, may_be_older
from okf_schemas.logs import EventLogger
from okf_schemas.snapshot import Snapshot, apply_answer, decode_answer, encoded_size
from okf_schemas.store import LastGoodStore, default_directory

REPLICA_BEHIND = "replica_behind"

T = TypeVar("T")

_log = EventLogger("okf_client.cache")


@dataclass(frozen=True)
class Held(Generic[T]):
    """One revision, whole, with what was built from it."""

    snapshot: Snapshot
    documents: tuple[Document, ...]
    value: T
    origin: Literal["snapshot", "disk"]
    selectors: tuple[str, ...]
    sighting: Sighting | None


class _Stored(msgspec.Struct):
    snapshot: Snapshot
    selectors: tuple[str, ...]
    head: str | None
    # Wall-clock seconds, since a monotonic time means nothing to the next process.
    head_seen_at: float


class Holder(Generic[T]):
    """All but `held` and `screen` block, so they run off any event loop."""

    def __init__(
        self, config: SnapshotConfig, endpoint: Endpoint, build: Callable[[Sequence[Document]], T]
    ) -> None:
        self.held: Held[T] | None = None
        self._limits = config.limits
        self._build = build
        self._lock = PerProcess(threading.Lock)
        self._latest_request = 0
        self._limits_near = 0
        self._on_disk: object = None
        self._store: LastGoodStore[_Stored] | None = None
        if str(config.cache_dir).lower() != "off":
            directory = Path(config.cache_dir or default_directory("client")).absolute()
            key = [endpoint.url, endpoint.bundle, config.prefetch_schemas]
            self._store = LastGoodStore(directory, "snapshot", key, _Stored)

    def restore(self) -> None:
        """Take up the disk copy, if there is one and it passes the same checks as an answer."""
        if self._store is None or (stored := self._store.load()) is None:
            return
        # A clock that has gone back counts as no time passed, so the next look upstream wins.
        seen = time.monotonic() - max(time.time() - stored.head_seen_at, 0)
        sighting = Sighting(stored.head, replica="", ended=seen) if stored.head else None
        try:
            snapshot = apply_answer(stored.snapshot, None, self._limits)
            self.held = self._built(snapshot, "disk", stored.selectors, sighting)
            self._on_disk = _identity(self.held)
        except OkfError as error:
            _log.warning("store.ignored", path=str(self._store.path), cause=error.detail)

    def screen(self, base: Held[T] | None, offered: Sighting | None) -> None:
        """Raise if an answer to a request made while holding `base` could be a step back."""
        held = self.held.sighting if self.held else None
        if held and not (base and base.sighting and base.sighting.head == held.head):
            # Another answer landed meanwhile, so even one replica's two may be out of order.
            held = msgspec.structs.replace(held, replica="")
        if may_be_older(offered, held):
            raise OkfError(
                REPLICA_BEHIND,
                "The replica that answered has not seen its source since the content held here "
                "was confirmed, so its answer was passed over. Its /status says why.",
            )

    def accept(
        self, answer: Answer, base: Held[T] | None, selectors: tuple[str, ...], request: int
    ) -> Held[T] | None:
        """Activate `answer`, or raise `OkfError`. None if a later request's is already active."""
        decoded = decode_answer(answer.body)
        if decoded.kind == "full":
            self._limits.check_size(len(answer.body), decoded.file_sizes())
        answer.body.clear()
        snapshot = apply_answer(decoded, base.snapshot if base else None, self._limits)
        del decoded
        with self._lock.get():
            if request < self._latest_request:
                return None
            self.screen(base, answer.sighting)
            sighting = latest_sighting(answer.sighting, self.held.sighting if self.held else None)
            self.held = held = self._built(snapshot, "snapshot", selectors, sighting)
            self._latest_request = request
            self._save(held)
        return held

    def _built(
        self,
        snapshot: Snapshot,
        origin: Literal["snapshot", "disk"],
        selectors: tuple[str, ...],
        sighting: Sighting | None,
    ) -> Held[T]:
        old = self.held
        if old and old.snapshot.revision == snapshot.revision:
            return replace(
                old, snapshot=snapshot, origin=origin, selectors=selectors, sighting=sighting
            )
        parsed = {(known.path, known.sha256): known for known in old.documents} if old else {}
        documents = tuple(
            parsed.get((file.path, file.sha256)) or parse_document(file)
            for file in snapshot.documents
            if is_document_path(file.path)
        )
        warnings = self._limits.warnings(encoded_size(snapshot), len(snapshot.documents))
        if len(warnings) > self._limits_near:
            _log.warning("snapshot.near_limit", bundle=snapshot.bundle, detail=" ".join(warnings))
        self._limits_near = len(warnings)
        _log.info(
            "snapshot.activating",
            bundle=snapshot.bundle,
            origin=origin,
            revision=snapshot.revision,
            commit=snapshot.commit,
            documents=len(documents),
        )
        return Held(snapshot, documents, self._build(documents), origin, selectors, sighting)

    def _save(self, held: Held[T]) -> None:
        if self._store is None or _identity(held) == self._on_disk:
            return
        age = time.monotonic() - held.sighting.ended if held.sighting else 0
        head = held.sighting.head if held.sighting else None
        if self._store.save(_Stored(held.snapshot, held.selectors, head, time.time() - age)):
            self._on_disk = _identity(held)


def _identity(held: Held[T]) -> object:
    """What makes the disk copy worth writing again. A selector that matched nothing does not."""
    matched = set(held.selectors).difference(held.snapshot.missing_schemas)
    return (held.snapshot.revision, held.snapshot.commit, matched)
