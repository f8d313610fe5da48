"""The snapshot in memory and its copy on disk: validate, build, swap, save, drop."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Literal, TypeAlias, TypeVar

import msgspec

from okf_client.config.snapshot import SnapshotConfig
from okf_client.sync.disk_copy import DiskCopy, Stored
from okf_client.sync.syncer_api import Answer, Endpoint
from okf_schemas.errors import OkfError
from okf_schemas.freshness import Sighting, latest_sighting, may_be_older
from okf_schemas.okf.document import Document, DocumentFile, parse_document
from okf_schemas.okf.paths import file_path, is_page_path
from okf_schemas.okf.skipped import Skipped, reason_to_skip
from okf_schemas.runtime.fork import PerProcess
from okf_schemas.runtime.logs import EventLogger
from okf_schemas.wire.limits import Limits
from okf_schemas.wire.snapshot import FileSizes, Snapshot, apply_answer, decode_answer, encoded_size

REPLICA_BEHIND = "replica_behind"

T = TypeVar("T")

Build: TypeAlias = Callable[[Snapshot, Sequence[Document], Path | None], T]
"""Makes something of a snapshot's documents. The path is that of the snapshot's last good copy."""

_log = EventLogger("okf_client.cache")


@dataclass(frozen=True)
class Held(Generic[T]):
    """One revision, whole, with what was built from it."""

    snapshot: Snapshot
    documents: tuple[Document, ...]
    drafts: tuple[str, ...]
    value: T
    origin: Literal["snapshot", "disk"]
    selectors: tuple[str, ...]
    sighting: Sighting | None

    @property
    def skipped(self) -> list[Skipped]:
        """What the syncer passed over, and the drafts that it sent all the same."""
        codes = dict.fromkeys(self.drafts, "draft") | (self.snapshot.skipped or {})
        return [Skipped.of(path, code) for path, code in codes.items()]


class ActiveSnapshot(Generic[T]):
    """All but `held`, `must_drop`, `screen` and `release` block, so they run off any event loop.

    `request` numbers order the syncer's answers: a later request's word stands.
    """

    def __init__(
        self,
        config: SnapshotConfig,
        endpoint: Endpoint,
        build: Build[T],
        forget: Callable[[], None],
    ) -> None:
        self.held: Held[T] | None = None
        self._stored_limits = config.limits()
        self._sizes = FileSizes()
        self._clock = config.clock
        self._grace_seconds = config.refusal_grace_seconds
        self._build = build
        self._forget = forget
        self._lock = PerProcess(threading.Lock)
        self._latest_request = 0
        self._limits_near = 0
        self._refused_since: float | None = None
        self._borrowed = False
        self._disk = DiskCopy(config, endpoint) if config.saves_to_disk else None

    @property
    def must_drop(self) -> bool:
        """Whether a refusal has ended the right to what is held."""
        refused = self._refused_since is not None
        return refused and self.held is not None and (self._borrowed or self._grace_is_over())

    def restore(self) -> None:
        """Take up the disk copy, if there is one and it passes the same checks as an answer."""
        if self._disk is None:
            return
        self._refused_since = self._disk.refused_since()
        self.drop_if_due()
        stored = self._disk.store.load()
        if stored is None and self._refused_since is None:
            # With a new token, during an outage, this is all there is.
            stored, self._borrowed = self._disk.borrow(), True
        if stored is None:
            return
        # A clock that has gone back counts as no time passed, so the next look upstream wins.
        seen = time.monotonic() - max(self._clock() - stored.head_seen_at, 0)
        sighting = Sighting(stored.head, replica="", ended=seen) if stored.head else None
        try:
            snapshot = apply_answer(stored.snapshot, None, self._stored_limits, self._sizes)
            self.held = self._built(snapshot, "disk", stored.selectors, sighting)
        except OkfError as error:
            self._disk.store.reject(error.detail)

    def refuse(self, request: int) -> None:
        """The syncer refused the token. The grace period runs from the first refusal in a row."""
        with self._lock.get():
            if request < self._latest_request:
                return
            self._latest_request = request
            recorded = self._disk.refused_since() if self._disk else None
            times = (self._refused_since, recorded, self._clock())
            self._note_refusal(min(since for since in times if since is not None))
        self.drop_if_due()

    def admit(self, request: int) -> None:
        """The syncer took the token, whatever became of its answer."""
        with self._lock.get():
            if request >= self._latest_request:
                self._note_refusal(None)

    def drop_if_due(self) -> None:
        with self._lock.get():
            if self._disk and self._grace_is_over():
                self._disk.erase()
            if (held := self.held) and self.must_drop:
                cause = "another token fetched it" if self._borrowed else "the grace period is over"
                _log.warning("snapshot.dropped", bundle=held.snapshot.bundle, cause=cause)
                self._forget()
                self.held = None

    def release(self) -> None:
        if self._disk:
            self._disk.store.release()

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
            answer.limits.check_size(len(answer.body), decoded.file_sizes())
        answer.body.clear()
        snapshot = apply_answer(
            decoded, base.snapshot if base else None, answer.limits, self._sizes
        )
        del decoded
        self.admit(request)
        with self._lock.get():
            if request < self._latest_request:
                return None
            self.screen(base, answer.sighting)
            sighting = latest_sighting(answer.sighting, self.held.sighting if self.held else None)
            self.held = held = self._built(snapshot, "snapshot", selectors, sighting)
            self._latest_request, self._borrowed = request, False
            self._warn_if_near(answer.limits, snapshot)
            self._save(held, confirmed=answer.sighting is None or answer.sighting.confirmed)
        return held

    def _grace_is_over(self) -> bool:
        since = self._refused_since
        return since is not None and self._clock() >= since + self._grace_seconds

    def _note_refusal(self, since: float | None) -> None:
        self._refused_since = since
        if self._disk:
            self._disk.note_refusal(since)

    def _built(
        self,
        snapshot: Snapshot,
        origin: Literal["snapshot", "disk"],
        selectors: tuple[str, ...],
        sighting: Sighting | None,
    ) -> Held[T]:
        old = self.held
        if old and _built_from(old.snapshot) == _built_from(snapshot):
            return replace(
                old, snapshot=snapshot, origin=origin, selectors=selectors, sighting=sighting
            )
        documents, drafts = _parsed(snapshot.documents, old.documents if old else ())
        _log.info(
            "snapshot.activating",
            bundle=snapshot.bundle,
            origin=origin,
            revision=snapshot.revision,
            commit=snapshot.commit,
            documents=len(documents),
        )
        # Nothing is kept beside another credential's copy, which this one has no say over.
        is_borrowed = self._borrowed and origin == "disk"
        copy = self._disk.store.path if self._disk and not is_borrowed else None
        value = self._build(snapshot, documents, copy)
        return Held(snapshot, documents, drafts, value, origin, selectors, sighting)

    def _warn_if_near(self, limits: Limits, snapshot: Snapshot) -> None:
        warnings = limits.warnings(encoded_size(snapshot, self._sizes), len(snapshot.documents))
        if len(warnings) > self._limits_near:
            _log.warning("snapshot.near_limit", bundle=snapshot.bundle, detail=" ".join(warnings))
        self._limits_near = len(warnings)

    def _save(self, held: Held[T], *, confirmed: bool) -> None:
        if self._disk is None:
            return
        snapshot, sighting = held.snapshot, held.sighting
        seen_at = self._clock() - (time.monotonic() - sighting.ended if sighting else 0)
        stored = Stored(snapshot, held.selectors, sighting.head if sighting else None, seen_at)
        head = stored.head or snapshot.commit or snapshot.revision
        # A selector that matched nothing is not worth writing the file again.
        matched = sorted(set(held.selectors).difference(snapshot.missing_schemas))
        version = [snapshot.revision, matched, snapshot.skipped or None, snapshot.page_urls or None]
        self._disk.save(stored, version=version, head=head)
        if confirmed:
            self._disk.store.remove_superseded(head)


def _parsed(
    files: Sequence[DocumentFile], known: Sequence[Document]
) -> tuple[tuple[Document, ...], tuple[str, ...]]:
    """The documents among the files, and the paths of the drafts."""
    by_path = {document.path: document for document in known}
    documents, drafts = [], []
    for file in files:
        if (page := by_path.get(file_path(file.path))) and page.sha256 == file.sha256:
            documents.append(page)
        elif is_page_path(file.path):
            page = parse_document(file)
            # The first release's syncer sends drafts, and its saved copies hold them.
            if reason_to_skip(page.path, page.text) == "draft":
                drafts.append(page.path)
            else:
                documents.append(page)
    return tuple(documents), tuple(drafts)


def _built_from(snapshot: Snapshot) -> tuple[object, ...]:
    """A new ref changes the pages' addresses, and may leave their text as it was."""
    return snapshot.revision, snapshot.page_urls
