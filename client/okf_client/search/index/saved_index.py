"""An index on disk, which the processes of one machine build once and share.

`tables` is mapped. `pages` holds each page's record, read when a search needs it. An update
replaces `tables`, appends to `pages`, and overwrites the records that it drops with zeros, so no
removed text stays on disk.
"""

import contextlib
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from okf_client.search.index.build_id import BUILD_ID
from okf_client.search.index.building import build_in_memory, write_tables
from okf_client.search.index.checked_file import SEAL_BYTES, CheckedFile, Extent, SealingWriter
from okf_client.search.index.tables import BySource, Mapped, Tables, identities
from okf_schemas.runtime.derived import DerivedFolder
from okf_schemas.runtime.logs import EventLogger

# Less text than this is indexed in a few hundredths of a second.
_LEAST_CHARS = 64_000
_PATIENCE_SECONDS = 10

_log = EventLogger("okf_client.cache")


class SavedIndex:
    """The index of some last good copies, given with their revisions, and of any local files.

    It is only a cache: whatever goes wrong with it, the tables are built in memory.
    """

    def __init__(self, copies: Mapping[Path, str]) -> None:
        self._folder = DerivedFolder("index", copies)

    def tables(self, sources: BySource, previous: Tables | None) -> Tables:
        if os.name == "posix" and any(size >= _LEAST_CHARS for size in accumulate(_chars(sources))):
            try:
                return self._load_or_build(sources, previous)
            except OSError as error:
                cause = error.strerror or str(error)
                _log.info("index.not_saved", path=str(self._folder.path), cause=cause)
        return build_in_memory(sources, previous)

    def _load_or_build(self, sources: BySource, previous: Tables | None) -> Tables:
        # A process that is starting checks every page. Later, each is checked as it is read.
        is_starting = not (previous and len(previous.entries))
        # Measuring a text writes to its reference count, which costs a forked worker its share.
        chars = sum(_chars(sources)) if is_starting else 0
        with self._folder.locked(_patience(sum(map(len, sources.values())), chars)):
            saved = self._load(check_pages=is_starting)
            if saved and msgspec.msgpack.encode(identities(sources)) == saved.identities:
                # A revision can change and leave the documents as they were.
                with contextlib.suppress(OSError), self._folder.updating():
                    self._remove_leftovers(saved)
                return saved
            try:
                with self._folder.updating():
                    return self._build(sources, saved, previous)
            except OSError:
                self._folder.remove()
                raise

    def _load(self, *, check_pages: bool) -> Tables | None:
        try:
            file, pages = (CheckedFile(self._folder.path / name) for name in ("tables", "pages"))
            if not file.is_sealed(BUILD_ID):
                raise ValueError("it is damaged, or another version saved it")
            tables = _mapped(file, pages)
            if check_pages and not all(map(tables.record, range(len(tables.entries)))):
                raise ValueError("it is damaged")
            return tables
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            _log.info("index.ignored", path=str(self._folder.path), cause=str(error))
            return None

    def _remove_leftovers(self, saved: Tables | None) -> int:
        """Remove what a killed build wrote, and return the size of `pages`."""
        self._folder.remove_all_but(["tables", "pages"] if saved else [])
        if not saved:
            return 0
        offsets, sizes, _ = saved.extents.T
        os.truncate(self._folder.path / "pages", end := int((offsets + sizes).max(initial=0)))
        return end

    def _build(self, sources: BySource, saved: Tables | None, previous: Tables | None) -> Tables:
        folder = self._folder.path
        end = self._remove_leftovers(saved)
        held = saved.extents if saved else np.zeros((0, len(Extent._fields)), np.int64)
        offsets, sizes, _ = held.T
        # Once half of the file is erased records, the rest move to a new one.
        appending = 2 * sizes.sum() > end
        pages_path, tables_path = folder / "pages", folder / "tables.new"
        pages_path = pages_path if appending else pages_path.with_suffix(".new")
        with pages_path.open("r+b") if appending else _create(pages_path) as pages:
            pages.seek(0, os.SEEK_END)
            with _create(tables_path) as stream:
                writer, store = SealingWriter(stream, BUILD_ID), partial(_append, pages)
                base = saved or (previous and previous.if_intact())
                write_tables(sources, base, writer.write, store, appending=appending)
                writer.seal()
            tables = _mapped(CheckedFile(tables_path), CheckedFile(pages_path))
            new_offsets, new_sizes, _ = tables.extents.T
            is_kept = np.isin(offsets, new_offsets, assume_unique=True)
            for offset, size, _ in held[~is_kept] if appending else ():
                pages.seek(offset)
                pages.write(bytes(int(size)))
        # The last good copy matters more, is saved next, and is smaller than the records.
        if shutil.disk_usage(folder).free < new_sizes.sum():
            raise OSError("it would leave no room for the last good copy")
        # Nothing is synced: what a power cut spoils fails its checksum.
        pages_path.replace(folder / "pages")
        tables_path.replace(folder / "tables")
        return tables


def _mapped(file: CheckedFile, pages: CheckedFile) -> Tables:
    memory = file.map()
    mapped = Mapped(memory, partial(file.is_sealed, BUILD_ID))
    return Tables(memoryview(memory)[:-SEAL_BYTES], pages.read, mapped)


def _chars(sources: BySource) -> Iterator[int]:
    return (len(document.text) for document in chain.from_iterable(sources.values()))


def _patience(documents: int, chars: int) -> float:
    """How many seconds to wait for another process's build: several times what it should take."""
    return _PATIENCE_SECONDS + max(documents / 200, chars / 500_000)


def _create(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def _append(pages: BinaryIO, record: bytes) -> Extent:
    return Extent(pages.tell(), pages.write(record), zlib.crc32(record))
