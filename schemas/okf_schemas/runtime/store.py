"""The last good copy on disk, for the syncer and the client alike."""

import contextlib
import glob
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Generic, Protocol, TypeVar, cast

import msgspec
from platformdirs import user_cache_path

from okf_schemas.runtime.derived import remove_derived, remove_orphans
from okf_schemas.runtime.file_use import FileUse, is_in_use
from okf_schemas.runtime.folder_lock import folder_lock
from okf_schemas.runtime.logs import EventLogger
from okf_schemas.runtime.private_files import (
    ABANDONED_AFTER_SECONDS,
    OUR_FILE,
    make_private,
    remove,
    replacing,
)
from okf_schemas.wire.snapshot import Snapshot, encode_file

STORE_FORMAT = 1
_LABEL_BYTES = 1024
_TURN_SECONDS = 3


class _Copy(Protocol):
    @property
    def snapshot(self) -> Snapshot: ...


T = TypeVar("T", bound=_Copy)

_log = EventLogger("okf_schemas.store")


def default_directory(side: str) -> Path:
    try:
        return user_cache_path("okf-sync") / side
    except RuntimeError:
        # A container's user may have no home. Nothing can be stored here, and the warning says so.
        return Path(os.devnull, "no-home-folder")


class _Envelope(msgspec.Struct):
    store_format: int
    key: str
    value: msgspec.Raw


class _Label(msgspec.Struct):
    """Digests at the start of a file, which say what it holds. A file may have none."""

    subject: str = ""
    head: str = ""
    version: str = ""


class LastGoodStore(Generic[T]):
    """One private file, replaced atomically, so several processes may share the folder.

    `settings` is every setting that affects the content. Only its digest is written, and a file
    saved under other settings is never read. `subject` is what stays the same when the settings
    only pick another ref or part of the same content. No method raises: a disk fault loses the
    copy.
    """

    def __init__(
        self, directory: Path, name: str, settings: object, value_type: type[T], *, subject: object
    ) -> None:
        self._key = _digest(settings)
        self._subject = _digest(subject)
        self._value_type = value_type
        self._failing = False
        self._damaged = False
        self._use: FileUse | None = None
        self._suffix = f"-{self._key[:32]}.json"
        self.path = directory / f"{name}{self._suffix}"

    def load(self, path: Path | None = None) -> T | None:
        """The stored value, in the right shape. The caller still checks what it says."""
        if path is None:
            path, self._use = self.path, FileUse(self.path)
        try:
            envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
            if (envelope.store_format, envelope.key) != (STORE_FORMAT, self._key):
                raise ValueError("it was saved by another version or for other settings")
            return msgspec.json.decode(envelope.value, type=self._value_type)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            self.reject(str(error))
            return None

    def reject(self, cause: str) -> None:
        """What was loaded is unsound, so the next save writes whatever the label says."""
        self._damaged = True
        _log.warning("store.ignored", path=str(self.path), cause=cause)

    def save(self, value: T, *, version: object, head: str) -> bool:
        """Whether the value is on disk now. A run of failures logs one warning.

        Nothing is written if the file has this `version` of `head` already. The file is asked
        each time, since another process may have replaced or removed it.
        """
        label = _Label(self._subject, _digest(head), _digest(version))
        try:
            if self._lacks(label):
                self._write_in_turn(label, value)
        except OSError as error:
            if not self._failing:
                _log.warning(
                    "store.unwritable",
                    path=str(self.path.parent),
                    cause=error.strerror,
                    effect="the last good copy is kept in memory only",
                )
            self._failing = True
            # An older copy would bring back, after a restart, what has since been taken away.
            for path in self.same_settings():
                old = self.load(path)
                if old is None or old.snapshot.revision != value.snapshot.revision:
                    remove_copy(path)
        else:
            self._failing = self._damaged = False
        on_disk = None if self._failing else value.snapshot.revision
        remove_derived(self.path.parent, glob.escape(self.path.name), but_for=on_disk)
        self._use = FileUse(self.path)
        return not self._failing

    def remove_superseded(self, head: str) -> None:
        """`head` is confirmed, so remove what other settings left behind of any other."""
        for path in self._left_behind(head):
            remove_copy(path)
        remove_orphans(self.path.parent)

    def is_superseded(self, head: str) -> bool:
        """Whether this copy of `head` escaped `remove_superseded` only by having no label."""
        return not _label_of(self.path).subject and bool(self._left_behind(head))

    def same_settings(self) -> list[Path]:
        """The files saved under these settings, by any name, newest first."""
        return sorted(self._files(f"*{self._suffix}"), key=_modified, reverse=True)

    def release(self) -> None:
        """This process no longer relies on the file, so other settings may supersede it."""
        self._use = None

    def _left_behind(self, head: str) -> list[Path]:
        labels = {path: _label_of(path) for path in self._files("*.json") if path != self.path}
        return [
            path
            for path, label in labels.items()
            if label.subject == self._subject
            and label.head != _digest(head)
            and not is_in_use(path)
        ]

    def _files(self, pattern: str) -> list[Path]:
        try:
            return [path for path in self.path.parent.glob(pattern) if OUR_FILE.search(path.name)]
        except OSError:
            return []

    def _lacks(self, label: _Label) -> bool:
        return self._damaged or _label_of(self.path) != label

    def _write_in_turn(self, label: _Label, value: T) -> None:
        """Workers take an edit together, and one of them writing it is enough."""
        make_private(self.path.parent)
        with contextlib.ExitStack() as turn:
            with contextlib.suppress(OSError):  # The write is safe without the lock.
                turn.enter_context(folder_lock(self.path.parent, _TURN_SECONDS))
            if self._lacks(label):
                fields = {"store_format": STORE_FORMAT, "key": self._key}
                self._write(_in_pieces(fields | msgspec.structs.asdict(label), value))

    def _write(self, pieces: Iterable[bytes]) -> None:
        directory, prefix = self.path.parent, f".{self.path.name}."
        with replacing(self.path) as stream:
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        # A process killed while saving leaves its temporary file behind.
        for leftover in (file for file in directory.iterdir() if file.name.startswith(prefix)):
            with contextlib.suppress(OSError):
                if time.time() - leftover.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                    leftover.unlink()


def remove_copy(path: Path) -> None:
    """Remove a copy, and whatever was made from it."""
    remove_derived(path.parent, glob.escape(path.name))
    remove(path)


def _in_pieces(fields: Mapping[str, object], value: _Copy) -> Iterator[bytes]:
    """The envelope's JSON with one document at a time, so that it is never whole in memory."""
    # JSON has no bare NUL, so this one marks the place of the documents.
    hollow = msgspec.structs.replace(value.snapshot, documents=[msgspec.Raw(b"\0")])
    rest = msgspec.structs.replace(cast("msgspec.Struct", value), snapshot=hollow)
    before, after = msgspec.json.encode({**fields, "value": rest}).split(b"\0")
    yield before
    for number, file in enumerate(value.snapshot.documents):
        yield b"," * (number > 0)
        yield encode_file(file)
    yield after


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


def _label_of(path: Path) -> _Label:
    try:
        with path.open("rb") as stream:
            start, _, _ = stream.read(_LABEL_BYTES).partition(b',"value":')
        return msgspec.json.decode(start + b"}", type=_Label)
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError):
        return _Label()


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
