"""The last good copy on disk, for the syncer and the client alike."""

import contextlib
import hashlib
import os
import re
import stat
import tempfile
import time
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from platformdirs import user_cache_path

from okf_schemas.logs import EventLogger

STORE_FORMAT = 1
_ABANDONED_AFTER_SECONDS = 3600
_OUR_FILE = re.compile(r"-[0-9a-f]{32}\.json")

T = TypeVar("T")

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


class LastGoodStore(Generic[T]):
    """One private file, replaced atomically, so several processes may share the folder.

    `settings` is every setting that affects the content. Only its digest is written, and a file
    saved under other settings is never read. Neither method raises: a disk fault loses the copy.
    """

    def __init__(self, directory: Path, name: str, settings: object, value_type: type[T]) -> None:
        self._key = hashlib.sha256(msgspec.json.encode(settings, order="deterministic")).hexdigest()
        self._value_type = value_type
        self._failing = False
        self.path = directory / f"{name}-{self._key[:32]}.json"

    def load(self) -> T | None:
        """The stored value, in the right shape. The caller still checks what it says."""
        try:
            envelope = msgspec.json.decode(self.path.read_bytes(), type=_Envelope)
            if (envelope.store_format, envelope.key) != (STORE_FORMAT, self._key):
                raise ValueError("it was saved by another version or for other settings")
            return msgspec.json.decode(envelope.value, type=self._value_type)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            _log.warning("store.ignored", path=str(self.path), cause=str(error))
            return None

    def save(self, value: T) -> bool:
        """Whether the value reached the disk. A run of failures logs one warning."""
        try:
            self._write({"store_format": STORE_FORMAT, "key": self._key, "value": value})
        except OSError as error:
            if not self._failing:
                _log.warning(
                    "store.unwritable",
                    path=str(self.path.parent),
                    cause=error.strerror,
                    effect="the last good copy is kept in memory only",
                )
            self._failing = True
        else:
            self._failing = False
        return not self._failing

    def _write(self, envelope: object) -> None:
        directory, prefix = self.path.parent, f".{self.path.name}."
        _make_private(directory)
        descriptor, temporary = tempfile.mkstemp(dir=directory, prefix=prefix)
        try:
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(msgspec.json.encode(envelope))
                stream.flush()
                os.fsync(descriptor)
            Path(temporary).replace(self.path)
        finally:
            Path(temporary).unlink(missing_ok=True)
        # A process killed while saving leaves its temporary file behind.
        for leftover in (file for file in directory.iterdir() if file.name.startswith(prefix)):
            with contextlib.suppress(OSError):
                if time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    leftover.unlink()


def _make_private(directory: Path) -> None:
    """A folder that is there already is closed only if it is ours and serves nothing else."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = directory.stat()
    if os.name != "posix" or found.st_uid != os.getuid() or found.st_mode & stat.S_ISVTX:
        return
    if found.st_mode & 0o077 and all(_OUR_FILE.search(file.name) for file in directory.iterdir()):
        with contextlib.suppress(OSError):  # Some volumes have no modes.
            directory.chmod(0o700)
