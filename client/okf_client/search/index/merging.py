"""Merges runs of postings into the one weighted set that an index stores."""

import mmap
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from okf_client.search.index.bm25 import RowWeigher, scales_of
from okf_client.search.index.postings import Array, Postings, group_starts, row_type
from okf_client.search.index.sections import Sections, SectionWriter
from okf_client.search.text.terms import BIGRAM, PREFIX, TERM_BITS

# Merging this many postings at a time bounds its memory, and how long the GIL is held.
_SLICE_POSTINGS = 120_000
_SAMPLE_STEP = 2000
_ROWS_PER_COPY = 64
_LAST_TERM = 1 << TERM_BITS


class Merged(NamedTuple):
    """`sizes` says how many rows of each term to score, which is none where its scale is 0.

    `title_weights` has the summed weight of each title's terms.
    A last term above all others, with no rows, spares each lookup a bounds check.
    """

    postings: Postings
    sizes: Array
    scales: Array
    title_weights: Array

    @classmethod
    def read(cls, sections: Sections) -> "Merged":
        title_weights = np.frombuffer(sections["title_weights"])
        postings = Postings(
            np.frombuffer(sections["terms"], np.int64),
            np.frombuffer(sections["starts"], np.uint32),
            np.frombuffer(sections["rows"], row_type(len(title_weights))),
        )
        sizes = np.frombuffer(sections["sizes"], np.uint32)
        return cls(postings, sizes, np.frombuffer(sections["scales"], np.float32), title_weights)


class Run(NamedTuple):
    """Postings to merge, and what each of their cells becomes. `mapped` is their file, if any.

    Only the first run may be `weighed`, which means that its rows' weights still hold.
    """

    postings: Postings
    cells: Array
    weighed: bool = False
    mapped: mmap.mmap | None = None

    @classmethod
    def of(cls, postings: Postings, numbers: Array) -> "Run":
        """`numbers` gives each document its new number, or -1 to drop it."""
        return cls(postings, np.add.outer(2 * numbers, [0, 1]).astype(np.int32).ravel())


def merge(runs: Sequence[Run], lengths: Array, sections: SectionWriter) -> None:
    """Write what `Merged` reads. `lengths` has each document's number of words."""
    documents, weigher = len(lengths), RowWeigher(lengths)
    terms, starts, sizes, scales, title_weights = [], [], [], [], np.zeros(documents)
    filled = 0

    def rows() -> Iterator[memoryview]:
        nonlocal filled
        for bounds in _slices(runs):
            part = _merge_slice(runs, bounds, row_type(documents), weigher)
            terms.append(part.terms)
            starts.append((part.starts[:-1] + filled).astype(np.uint32))
            holders = np.diff(part.starts)
            scales.append(scales_of(part.terms, holders, documents))
            sizes.append((holders * (scales[-1] > 0)).astype(np.uint32))
            _add_title_weights(title_weights, part, scales[-1])
            filled += len(part.rows)
            yield part.rows.view(np.uint8).data

    sections.add("rows", rows())
    sections.add("terms", [part.data for part in (*terms, np.array([_LAST_TERM], np.int64))])
    sections.add("starts", [part.data for part in (*starts, np.full(2, filled, np.uint32))])
    sections.add("sizes", [part.data for part in (*sizes, np.zeros(1, np.uint32))])
    sections.add("scales", [part.data for part in (*scales, np.zeros(1, np.float32))])
    sections.add("title_weights", [title_weights.data])


def _slices(runs: Sequence[Run]) -> Iterator[tuple[int, int]]:
    """One range of terms after another. Bigrams are weighed their own way, so they stand apart."""
    if not runs:
        return
    samples = [
        terms[
            starts.searchsorted(np.arange(0, len(rows), _SAMPLE_STEP, dtype=np.uint32), "right") - 1
        ]
        for terms, starts, rows in (run.postings for run in runs)
    ]
    step = _SLICE_POSTINGS // _SAMPLE_STEP
    cuts = np.sort(np.concatenate(samples))[step::step].tolist()
    yield from pairwise(sorted({0, BIGRAM, PREFIX, _LAST_TERM, *cuts}))


def _merge_slice(
    runs: Sequence[Run], bounds: tuple[int, int], kind: np.dtype[np.void], weigher: RowWeigher
) -> Postings:
    """Terms are sorted and not rows, of which there are many times as many."""
    pieces = [_piece(run, bounds, kind) for run in runs]
    terms, sizes, packed, cells = map(np.concatenate, zip(*pieces, strict=True))
    rows = packed.view(kind)
    rows["cell"] = cells
    new = slice(len(pieces[0].cells) if runs[0].weighed else 0, None)
    bigrams = BIGRAM <= bounds[0] < PREFIX
    rows["weight"][new] = weigher.weights(rows["marks"][new], cells[new], bigrams=bigrams)

    dropped = (cells < 0).nonzero()[0]
    rows = _joined(rows, np.append(0, dropped + 1), np.append(dropped, len(rows)))
    starts = np.append(0, sizes.cumsum(dtype=np.intp))
    starts -= dropped.searchsorted(starts)
    held = (starts[1:] > starts[:-1]).nonzero()[0]
    order = held.take(terms.take(held).argsort(kind="stable"))
    terms, lows, highs = terms.take(order), starts.take(order), starts.take(order + 1)
    first, starts = group_starts(terms), np.append(0, (highs - lows).cumsum())
    return Postings(
        terms.take(first), starts.take(np.append(first, len(terms))), _joined(rows, lows, highs)
    )


def _joined(rows: Array, lows: Array, highs: Array) -> Array:
    """`rows[low:high]` for each pair, one after another."""
    gaps = (lows[1:] != highs[:-1]).nonzero()[0]
    if len(gaps) * _ROWS_PER_COPY < len(rows):
        # After an edit, nearly all rows stay side by side, and move faster as a few long copies.
        view = rows.data
        spans = zip([*lows[:1], *lows[gaps + 1]], [*highs[gaps], *highs[-1:]], strict=True)
        return np.frombuffer(b"".join([view[low:high] for low, high in spans]), rows.dtype)
    sizes = highs - lows
    places: NDArray[np.intp] = (highs - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
    return rows.take(places)


class _Piece(NamedTuple):
    """A run's terms in one range, how many rows each has, those rows, and their new cells."""

    terms: Array
    sizes: Array
    packed_rows: Array
    cells: Array


def _piece(run: Run, bounds: tuple[int, int], kind: np.dtype[np.void]) -> _Piece:
    if run.mapped:  # Or else the whole file would be resident by the end of the merge.
        run.mapped.madvise(mmap.MADV_DONTNEED)
    low, high = run.postings.terms.searchsorted(bounds)
    starts = run.postings.starts[low : high + 1]
    rows = run.postings.rows[starts[0] : starts[-1]]
    return _Piece(
        run.postings.terms[low:high],
        starts[1:] - starts[:-1],
        # As bytes, since NumPy would copy rows one field at a time.
        rows.astype(kind, copy=False).view(np.uint8),
        run.cells.take(rows["cell"]),
    )


def _add_title_weights(title_weights: Array, part: Postings, scales: Array) -> None:
    in_title = (part.rows["cell"] & 1).astype(bool).nonzero()[0]
    rows, owners = part.rows.take(in_title), part.starts.searchsorted(in_title, "right") - 1
    np.add.at(title_weights, rows["cell"] >> 1, rows["weight"] * scales.take(owners).astype(float))
