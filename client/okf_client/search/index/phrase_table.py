"""Short sets of terms, each owned by a document, that a query may hold in part or in full."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from okf_client.search.index.postings import Array

# One row for each term of each phrase, in the order of the terms. `phrase` numbers them all.
ROW = np.dtype(
    [
        ("term", np.int64),
        ("phrase", np.int64),
        ("document", np.int32),
        ("place", np.int32),
        ("size", np.int32),
        ("points", np.int32),
    ]
)
_NO_ROWS = np.zeros(0, ROW)


class Phrase(NamedTuple):
    """`place` tells it from its document's other phrases."""

    place: int
    terms: Collection[int]
    points: int = 0


def rows_of(phrases: Mapping[int, Iterable[Phrase]]) -> Array:
    """`phrases` go by their document's number."""
    rows = [
        (term, 0, number, place, len(terms), points)
        for number, own in phrases.items()
        for place, terms, points in own
        for term in terms
    ]
    return np.array(rows, ROW)


def joined_rows(parts: Iterable[Array], documents: int) -> Array:
    """The rows of a table, from those of some documents each."""
    rows = np.frombuffer(b"".join(part.data for part in parts), ROW)
    rows = rows.take(rows["term"].argsort(kind="stable"))
    counts = np.zeros(documents, np.int32)
    np.maximum.at(counts, rows["document"], rows["place"] + 1)
    rows["phrase"] = (counts.cumsum() - counts).take(rows["document"]) + rows["place"]
    return rows


class PhraseTable:
    def __init__(self, rows: Array) -> None:
        self._rows = rows
        self._terms = rows["term"]
        self._view = rows.data

    def __len__(self) -> int:
        return len(self._rows)

    def renumbered(self, numbers: Array) -> Array:
        """`numbers` gives each document its new number, or -1 to drop it."""
        documents = numbers.take(self._rows["document"])
        kept = (documents >= 0).nonzero()[0]
        rows = self._rows.take(kept)
        rows["document"] = documents.take(kept)
        return rows

    def held_by(self, asked: Collection[int], least_share: float) -> tuple[Array, Array]:
        """The rows of the phrases of which at least this share is `asked`, and how many terms are.

        Examples are often worded alike, so thousands may be close. They are weighed as arrays.
        """
        ends = self._terms.searchsorted([end for term in asked for end in (term, term + 1)])
        parts = [self._view[low:high] for low, high in ends.reshape(-1, 2).tolist() if low < high]
        if not parts:
            return _NO_ROWS, _NO_ROWS
        rows = np.frombuffer(b"".join(parts), ROW)
        shared = np.bincount(rows["phrase"]).take(rows["phrase"])
        close = (shared >= least_share * rows["size"]).nonzero()[0]
        return rows.take(close), shared.take(close)
