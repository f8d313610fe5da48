"""For each term, the documents that hold it."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A row's `places` has one bit for each stretch of the page's passages that holds the term. Its
# `cell` is twice the document's number, plus 1 if the title holds the term, so one sum scores both.
# Its `marks` are the fields that hold the term, and its `weight` is what they are worth in BM25F.
STRETCHES = 16
STRETCH_WORDS = 32


class Postings(NamedTuple):
    """Term `i` owns `rows[starts[i]:starts[i + 1]]`."""

    terms: Array
    starts: Array
    rows: Array


def row_type(documents: int) -> np.dtype[np.void]:
    cell = np.uint16 if documents <= 1 << 15 else np.uint32
    return np.dtype(
        [*((name, np.uint16) for name in ("places", "weight", "marks")), ("cell", cell)]
    )


def group_starts(values: Array) -> Array:
    """Where each stretch of equal values begins."""
    differs = np.empty(len(values), bool)
    differs[:1] = True
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs.nonzero()[0]
