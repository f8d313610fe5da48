"""Named runs of bytes in one buffer, which are read in place so that processes can share them."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import msgspec

Bytes: TypeAlias = bytes | memoryview
Sections: TypeAlias = dict[str, memoryview]

# Any section may be viewed as an array of numbers.
_ALIGNMENT = 8
_SIZE_BYTES = 4


class SectionWriter:
    """Writes the sections, then where each starts and ends, then the size of that directory."""

    def __init__(self, write: Callable[[Bytes], int]) -> None:
        self._write = write
        self._written = 0
        self._directory: dict[str, tuple[int, int]] = {}

    def add(self, name: str, parts: Iterable[Bytes]) -> None:
        start = self._written + self._write(bytes(-self._written % _ALIGNMENT))
        self._written = start + sum(map(self._write, parts))
        self._directory[name] = start, self._written

    def finish(self) -> None:
        size = self._write(msgspec.msgpack.encode(self._directory))
        self._write(size.to_bytes(_SIZE_BYTES))


def read_sections(packed: memoryview) -> Sections:
    size = int.from_bytes(packed[-_SIZE_BYTES:])
    directory = msgspec.msgpack.decode(packed[-_SIZE_BYTES - size : -_SIZE_BYTES])
    return {name: packed[start:end] for name, (start, end) in directory.items()}
