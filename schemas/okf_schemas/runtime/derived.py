"""Folders of what is worked out from last good copies, which must not outlast those copies."""

import contextlib
import hashlib
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from okf_schemas.runtime.file_use import is_in_use
from okf_schemas.runtime.folder_lock import folder_lock
from okf_schemas.runtime.private_files import ABANDONED_AFTER_SECONDS, make_private, remove

_SUFFIX = ".derived"


class DerivedFolder:
    """A private folder beside some copies, which are given with the revisions that it is for.

    An empty file in it, `<copy's name>@<revision>`, marks each copy whose text it may hold.
    """

    def __init__(self, kind: str, copies: Mapping[Path, str]) -> None:
        names = hashlib.sha256("\0".join(sorted(copy.name for copy in copies)).encode())
        self.path = next(iter(copies)).with_name(f"{kind}-{names.hexdigest()[:32]}{_SUFFIX}")
        self._marks = {self.path / f"{copy.name}@{revision}" for copy, revision in copies.items()}

    @contextlib.contextmanager
    def locked(self, seconds: float) -> Iterator[None]:
        """Make the folder and keep other processes out. Raises `OSError`, as after `seconds`."""
        make_private(self.path.parent)
        make_private(self.path)
        with folder_lock(self.path, seconds):
            yield

    @contextlib.contextmanager
    def updating(self) -> Iterator[None]:
        """Both revisions are marked meanwhile, so what a killed process leaves is removed."""
        for mark in self._marks:
            mark.touch(0o600)
        yield
        for mark in set(self.path.glob("*@*")) - self._marks:
            mark.unlink(missing_ok=True)

    def remove_all_but(self, names: Collection[str]) -> None:
        """For what a killed process or another version has left. The marks stay."""
        for path in self.path.iterdir():
            if path.name not in names and "@" not in path.name:
                path.unlink(missing_ok=True)

    def remove(self) -> None:
        _remove_folder(self.path)


def remove_derived(directory: Path, copies: str, *, but_for: str | None = None) -> None:
    """Remove what was made from the copies that match a pattern, but for one revision."""
    for mark in _marks_in(directory, copies):
        if mark.name.rpartition("@")[2] != but_for:
            _remove_folder(mark.parent)


def remove_orphans(directory: Path) -> None:
    """Remove what was made from copies that are gone, as when someone deleted one by hand."""
    for mark in _marks_in(directory, "*"):
        with contextlib.suppress(OSError):
            # A first copy is saved only after its folder has been filled.
            is_old = time.time() - mark.stat().st_mtime > ABANDONED_AFTER_SECONDS
            if is_old and not (directory / mark.name.rpartition("@")[0]).exists():
                _remove_folder(mark.parent)


def _marks_in(directory: Path, copies: str) -> list[Path]:
    try:
        return [*directory.glob(f"*{_SUFFIX}/{copies}@*")]
    except OSError:
        return []


def _remove_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):
        # The marks go last, so that a removal that is cut short is taken up again.
        for path in sorted(folder.iterdir(), key=lambda path: "@" in path.name):
            # Emptying a file would crash a process that has it mapped.
            remove(path, or_empty=not is_in_use(path))
        folder.rmdir()
