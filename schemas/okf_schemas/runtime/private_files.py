"""Making and removing the files of a cache folder, which hold documents' text."""

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

ABANDONED_AFTER_SECONDS = 3600
OUR_FILE = re.compile(r"-[0-9a-f]{32}\.(?:json|derived)|\.refused$|\.vectors$")

_WRITE_BYTES = 1 << 18


def remove(path: Path, *, or_empty: bool = True) -> None:
    """Delete a file or, in a folder that cannot be changed, empty it."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        if or_empty:
            with contextlib.suppress(OSError):
                os.truncate(path, 0)


@contextlib.contextmanager
def replacing(path: Path, *, suffix: str = "") -> Iterator[BinaryIO]:
    """Write a private, hidden file beside `path`, which takes its place if nothing is raised."""
    descriptor, temporary = tempfile.mkstemp(suffix, f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb", _WRITE_BYTES) as stream:
            yield stream
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def make_private(directory: Path) -> None:
    """A folder that is there already is closed only if it is ours and serves nothing else."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = directory.stat()
    if os.name != "posix" or found.st_uid != os.getuid() or found.st_mode & stat.S_ISVTX:
        return
    if found.st_mode & 0o077 and all(OUR_FILE.search(file.name) for file in directory.iterdir()):
        with contextlib.suppress(OSError):  # Some volumes have no modes.
            directory.chmod(0o700)
