"""Fetches the rows of a query's terms."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from okf_client.retrieval.postings import Array, Postings


class Matches(NamedTuple):
    """One element of each array for every term in every document. The first `main` are real."""

    rows: Array
    numbers: Array
    weights: Array
    main: int


class Lookup:
    """The ranges of `postings` that some terms own. Main terms come first."""

    __slots__ = ("_postings", "highs", "holders", "lows", "main", "shares", "weights")

    def __init__(
        self,
        postings: Postings,
        rarities: Array,
        main: Mapping[int, float],
        side: Mapping[int, float],
    ) -> None:
        wanted = np.array([*main, *side], np.int64)
        places = postings.terms.searchsorted(wanted)
        lows = postings.starts.take(places)
        places += postings.terms.take(places) == wanted
        highs = postings.starts.take(places)
        self.holders = highs - lows
        self.shares = np.array([*main.values(), *side.values()])
        self.weights = rarities.take(self.holders) * self.shares
        self.lows: list[int] = lows.tolist()
        self.highs: list[int] = highs.tolist()
        self.main = len(main)
        self._postings = postings

    def matches(self) -> Matches:
        rows = self._joined(self._postings.rows)
        main = sum(self.highs[: self.main]) - sum(self.lows[: self.main])
        return Matches(
            rows, rows["number"].astype(np.intp), self.weights.repeat(self.holders), main
        )

    def marks(self) -> Array:
        """In the order of `matches`."""
        return self._joined(self._postings.marks)

    def _joined(self, array: Array) -> Array:
        # Slices of bytes cost a third of what slices of an array do.
        data, size = array.view(np.uint8).data, array.itemsize
        ranges = zip(self.lows, self.highs, strict=True)
        parts = [data[low * size : high * size] for low, high in ranges if low < high]
        return np.frombuffer(b"".join(parts), array.dtype)
