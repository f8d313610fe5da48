"""A hash table of counted texts that is read in place, with no Python object for each entry."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TypeAlias
from zlib import crc32

import numpy as np

from okf_client.search.index.sections import Bytes

Counts: TypeAlias = Mapping[tuple[str, str], int]
"""By key and text, neither of which may hold a tab or a line feed."""

_BUCKETS = 1 << 13
_STARTS_BYTES = 4 * (_BUCKETS + 1)
_EMPTY = memoryview(bytes(_STARTS_BYTES))


class CountTable:
    """Packed, it is where each bucket starts, and then the buckets.

    A bucket has one line for each entry, with its key, count and text. Those of one key stand
    together, commonest first.
    """

    def __init__(self, packed: memoryview = _EMPTY) -> None:
        self._starts = packed[:_STARTS_BYTES].cast("I")
        self._buckets = packed[_STARTS_BYTES:]

    def __contains__(self, key: str) -> bool:
        encoded = key.encode()
        return b"\n%b\t" % encoded in self._lines(crc32(encoded) % _BUCKETS)

    def most_common(self, key: str, most: int) -> list[str]:
        """The key's texts."""
        encoded = key.encode()
        lines = self._lines(crc32(encoded) % _BUCKETS).split(b"\n%b\t" % encoded, most + 1)
        return [
            line.partition(b"\n")[0].partition(b"\t")[2].decode() for line in lines[1 : most + 1]
        ]

    def packed_with(self, changes: Counts) -> Iterator[Bytes]:
        """The table with these numbers added to its counts. An entry that reaches 0 is gone."""
        by_bucket: defaultdict[int, dict[tuple[str, str], int]] = defaultdict(dict)
        for entry, change in changes.items():
            by_bucket[crc32(entry[0].encode()) % _BUCKETS][entry] = change
        changed = {
            bucket: _recounted(self._lines(bucket), by_bucket[bucket])
            for bucket in sorted(by_bucket)
        }
        sizes = np.diff(self._starts, prepend=0)
        sizes[1:][[*changed]] = [*map(len, changed.values())]
        yield sizes.cumsum(dtype=np.uint32).data
        copied = 0
        for bucket, lines in changed.items():
            yield b"".join([self._buckets[copied : self._starts[bucket]], lines])
            copied = self._starts[bucket + 1]
        yield self._buckets[copied:]

    def _lines(self, bucket: int) -> bytes:
        return self._buckets[self._starts[bucket] : self._starts[bucket + 1]].tobytes()


def _recounted(lines: bytes, counts: dict[tuple[str, str], int]) -> bytes:
    for line in lines.decode().split("\n")[1:]:
        key, count, text = line.split("\t")
        counts[key, text] = counts.get((key, text), 0) + int(count)
    entries = sorted([(key, -count, text) for (key, text), count in counts.items() if count])
    return "".join([f"\n{key}\t{-count}\t{text}" for key, count, text in entries]).encode()
