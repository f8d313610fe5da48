"""A file that other processes may change, so that every part is read against its checksum."""

import mmap
import os
import weakref
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from okf_client.search.index.sections import Bytes
from okf_schemas.runtime.file_use import mark_in_use

SEAL_BYTES = 4

_READ_BYTES = 1 << 17
# The CRC-32 of any bytes that are followed by their own CRC-32, low byte first.
_SEALED = 0x2144DF1C


class Extent(NamedTuple):
    """Where some bytes are in a file, and their CRC-32."""

    offset: int
    size: int
    checksum: int


class SealingWriter:
    """Ends a file with the checksum of `key` and of all that was written."""

    def __init__(self, stream: BinaryIO, key: bytes) -> None:
        self._stream = stream
        self._checksum = zlib.crc32(key)

    def write(self, data: Bytes) -> int:
        self._checksum = zlib.crc32(data, self._checksum)
        return self._stream.write(data)

    def seal(self) -> None:
        self._stream.write(self._checksum.to_bytes(SEAL_BYTES, "little"))


class CheckedFile:
    """It has no file position, so threads and forked processes may share it.

    It stays readable after its name has been removed or given to another file.
    """

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def read(self, extent: Extent) -> bytes | None:
        """None if the bytes are no longer the ones that were written."""
        try:
            data = os.pread(self._descriptor, extent.size, extent.offset)
        except OSError:
            return None
        return data if zlib.crc32(data) == extent.checksum else None

    def is_sealed(self, key: bytes) -> bool:
        """Read in pieces and not through a map, which would make the whole file resident."""
        size, checksum = 0, zlib.crc32(key)
        try:
            while data := os.pread(self._descriptor, _READ_BYTES, size):
                size, checksum = size + len(data), zlib.crc32(data, checksum)
        except OSError:
            return False
        return size > SEAL_BYTES and checksum == _SEALED

    def map(self) -> mmap.mmap:
        # The mark keeps other processes from emptying the file, which would crash this one.
        mark_in_use(self._descriptor)
        return mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
