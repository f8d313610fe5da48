"""Fetches the rows of a query's terms."""

from bisect import bisect_left
from collections.abc import Iterable

import msgspec
import numpy as np

from okf_client.search.index.merging import Merged
from okf_client.search.index.postings import Array
from okf_client.search.text.terms import EXACT


class Matches(msgspec.Struct, gc=False):
    """The first four arrays have one element for each term in each document that holds it.

    The first `real` elements are those of the main terms. The other fields go term by term:
    `sizes` says how many rows each has, and `ends` where they end.
    """

    rows: Array
    cells: Array
    documents: Array
    weights: Array
    real: int
    shares: dict[int, float]
    terms: Array
    ends: Array
    sizes: list[int]

    @property
    def numbers(self) -> Array:
        """The documents that hold the main terms."""
        return self.documents[: self.real]

    @property
    def marks(self) -> Array:
        return self.rows["marks"]

    def terms_of(self, rows: Array) -> list[int]:
        """The term that each of these rows is for."""
        terms: list[int] = self.terms.take(self.ends.searchsorted(rows, "right")).tolist()
        return terms


class Lookup:
    def __init__(self, merged: Merged) -> None:
        self.postings = postings = merged.postings
        self._sizes, self._scales = merged.sizes, merged.scales
        # A slice of a memory view costs a third of what a slice of an array does.
        self._rows = postings.rows.data
        self._terms, self._starts = postings.terms.data, postings.starts.data
        self._first_name = bisect_left(self._terms, EXACT)

    def matches(self, main: dict[int, float], side: dict[int, float]) -> Matches:
        terms, starts, rows = self.postings
        shares = main | side
        wanted = np.fromiter(shares, np.int64, len(shares))
        places = terms.searchsorted(wanted)
        places[terms.take(places) != wanted] = len(terms) - 1
        holders, scales = self._sizes.take(places).astype(np.intp), self._scales.take(places)
        lows, sizes = starts.take(places).tolist(), holders.tolist()
        view = self._rows
        parts = [view[low : low + size] for low, size in zip(lows, sizes) if size]  # noqa: B905
        found = np.frombuffer(b"".join(parts), rows.dtype)
        weights = (np.fromiter(shares.values(), np.float64, len(shares)) * scales).repeat(holders)
        weights *= found["weight"]
        cells = found["cell"].astype(np.intp)
        real, ends = sum(sizes[: len(main)]), np.add.accumulate(holders)
        return Matches(found, cells, cells >> 1, weights, real, shares, wanted, ends, sizes)

    def fewest_holders(self, terms: Iterable[int]) -> int:
        """How many documents hold the rarest of these terms, and 0 if there are none."""
        holders = []
        for term in terms:
            if self._terms[place := bisect_left(self._terms, term)] != term:
                return 0
            holders.append(self._starts[place + 1] - self._starts[place])
        return min(holders) if holders else 0

    def named(self, term: int) -> list[tuple[int, int]]:
        """The documents that hold an exact name's term, each with its marks."""
        place = bisect_left(self._terms, term, self._first_name)
        if self._terms[place] != term:
            return []
        _, starts, rows = self.postings
        found = rows[starts[place] : starts[place + 1]]
        return [*zip((found["cell"] >> 1).tolist(), found["marks"].tolist(), strict=True)]
