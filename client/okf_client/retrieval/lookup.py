"""Fetches the rows of a query's terms."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from okf_client.retrieval.postings import Array, Postings, rarities

_SMALL_BUNDLE = 50


class Matches(NamedTuple):
    """The arrays have one element for each term in each document that holds it.

    The first `real` elements are those of the main terms. The rest has one element for each term.
    """

    rows: Array
    numbers: Array
    weights: Array
    real: int
    lows: list[int]
    sizes: list[int]
    term_weights: Array


class Lookup:
    def __init__(self, postings: Postings, documents: int) -> None:
        self.postings = postings
        self._rarities = rarities(documents)
        self._common = max(documents // 3, _SMALL_BUNDLE)
        self._ends = postings.starts[1:]
        # A slice of a memory view costs a third of what a slice of an array does.
        self._row_bytes = postings.rows.view(np.uint8).data
        self._terms = postings.terms.data

    def matches(self, main: dict[int, float], side: dict[int, float]) -> Matches:
        """A side term that most documents have would cost much and say little, so is left out."""
        terms, starts, rows, _ = self.postings
        count = len(main) + len(side)
        wanted = np.fromiter((*main, *side), np.int64, count)
        places = terms.searchsorted(wanted)
        firsts = starts.take(places)
        holders = (self._ends.take(places) - firsts).astype(np.intp)
        absent = terms.take(places) != wanted
        absent[len(main) :] |= holders[len(main) :] > self._common
        holders[absent] = 0
        weights = self._rarities.take(holders)
        weights *= np.fromiter((*main.values(), *side.values()), np.float64, count)

        lows, sizes = firsts.tolist(), holders.tolist()
        data, step = self._row_bytes, rows.itemsize
        parts = [data[i * step : (i + n) * step] for i, n in zip(lows, sizes) if n]  # noqa: B905
        found = np.frombuffer(b"".join(parts), rows.dtype)
        numbers, real = found["number"].astype(np.intp), sum(sizes[: len(main)])
        return Matches(found, numbers, weights.repeat(holders), real, lows, sizes, weights)

    def marks(self, matches: Matches) -> Array:
        """Of the main terms' rows."""
        marks = self.postings.marks
        ranges = zip(matches.lows, matches.sizes, strict=True)
        parts = [marks[low : low + size] for low, size in ranges if size]
        return np.concatenate([marks[:0], *parts])[: matches.real]

    def holders(self, term: int) -> list[tuple[int, int]]:
        """The documents that hold one term, each with its marks."""
        place = bisect_left(self._terms, term)
        if self._terms[place] != term:
            return []
        _, starts, rows, marks = self.postings
        found = slice(starts[place], starts[place + 1])
        return [*zip(rows["number"][found].tolist(), marks[found].tolist(), strict=True)]
