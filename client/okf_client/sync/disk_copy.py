"""What one credential keeps on disk about one bundle: its copy, and since when it is refused."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from okf_client.config.snapshot import SnapshotConfig
from okf_client.sync.syncer_api import Endpoint
from okf_schemas.runtime.derived import remove_derived
from okf_schemas.runtime.private_files import make_private, remove
from okf_schemas.runtime.store import LastGoodStore, default_directory
from okf_schemas.wire.snapshot import Snapshot

# Makes guessing a token from a file's name slow, for a few milliseconds at start-up.
_HASH_ROUNDS = 10_000


class Stored(msgspec.Struct):
    snapshot: Snapshot
    selectors: tuple[str, ...]
    head: str | None
    # Wall-clock seconds, since a monotonic time means nothing to the next process.
    head_seen_at: float


class DiskCopy:
    """Each credential has its own files, so one that is refused loses no copy but its own."""

    def __init__(self, config: SnapshotConfig, endpoint: Endpoint) -> None:
        directory = cache_directory(config)
        subject = [endpoint.url, endpoint.bundle]
        settings = [*subject, config.prefetch_schemas]
        self._name = f"snapshot-{_owner(config, subject)}"
        self.store = LastGoodStore(directory, self._name, settings, Stored, subject=subject)
        self._ownerless = LastGoodStore(directory, "snapshot", settings, Stored, subject=subject)
        # Empty, so that it can be made on a full disk. Its modification time is the record.
        self._refusal = directory / f"{self._name}.refused"

    def borrow(self) -> Stored | None:
        """The newest copy that another credential saved under the same settings."""
        others = (path for path in self.store.same_settings() if path != self.store.path)
        return next(filter(None, map(self.store.load, others)), None)

    def save(self, stored: Stored, *, version: object, head: str) -> None:
        if self.store.save(stored, version=version, head=head):
            remove(self._ownerless.path)

    def erase(self) -> None:
        """Remove this credential's copies, whatever their prefetch schemas, and their index."""
        self.store.release()
        remove(self._ownerless.path)
        remove_derived(self.store.path.parent, f"{self._name}-*")
        with contextlib.suppress(OSError):
            for path in self.store.path.parent.glob(f"*{self._name}-*"):
                remove(path)

    def refused_since(self) -> float | None:
        try:
            return self._refusal.stat().st_mtime
        except OSError:
            return None

    def note_refusal(self, since: float | None) -> None:
        with contextlib.suppress(OSError):
            if since is None:
                self._refusal.unlink()
            else:
                make_private(self._refusal.parent)
                self._refusal.touch(0o600)
                os.utime(self._refusal, (since, since))


def cache_directory(config: SnapshotConfig) -> Path:
    return Path(config.cache_dir or default_directory("client")).absolute()


def _owner(config: SnapshotConfig, subject: list[str]) -> str:
    """A token file stays the same credential when the token in it is replaced."""
    secret = config.secret
    if secret and secret.file:
        credential = ascii([str(secret.file), config.agent_name])
    else:
        credential = secret.read() if secret else ""
    salt = msgspec.json.encode(subject)
    return hashlib.pbkdf2_hmac("sha256", credential.encode(), salt, _HASH_ROUNDS, 12).hex()
