"""From scores to an order: exact matches first, replacements before what they replace, copies
after the originals, and linked documents in the places that are left."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from okf_client.retrieval.copies import Sketch
from okf_client.retrieval.links import Links
from okf_client.retrieval.postings import Array
from okf_client.retrieval.scores import Scores

DISTINCT_PLACES = 4

_DEPRECATED_SHARE = 0.4
_LINK_SHARE = 0.1
_LINKING_HITS = 2


class Placed(NamedTuple):
    """`reasons` are for the documents that stand where they do because of another one."""

    scores: dict[int, float]
    reasons: dict[int, tuple[str, ...]]


class Ordering:
    def __init__(
        self, deprecated: Sequence[bool], sketches: Sequence[Sketch], links: Links
    ) -> None:
        self._deprecated = frozenset(np.flatnonzero(deprecated).tolist())
        self._shares = np.where(deprecated, _DEPRECATED_SHARE, 1)
        self._sketches = sketches
        self._links = links

    def place(self, scores: Scores, limit: int) -> Placed:
        placed = Placed({}, {})
        if limit < 1:
            return placed
        ceiling = np.inf
        for number, value in self._distinct_first(self._current_first(scores, limit, placed)):
            if scores.legacy:
                value = scores.values[number]
            # A document that was moved down never shows a higher score than those above it.
            placed.scores[number] = ceiling = value if value < ceiling else ceiling
            if len(placed.scores) == limit:
                return placed
        if not scores.legacy:
            self._fill(placed, scores.blocked, limit, ceiling * _LINK_SHARE)
        return placed

    def original_of(self, scores: Scores, number: int) -> int | None:
        """The leading document of which this one is a copy, if that cost it its place."""
        above = []
        for other, _ in self._distinct_first(self._current_first(scores, 1, Placed({}, {}))):
            if other == number or len(above) == DISTINCT_PLACES:
                break
            above.append(other)
        return self._original(number, above) if scores.values[number] else None

    def _by_value(self, scores: Scores, limit: int) -> Iterator[tuple[int, float]]:
        values = scores.values
        if self._deprecated or scores.blocked or scores.pinned:
            values = values * self._shares
            values[[*scores.blocked]] = 0
            if pinned := [*(scores.pinned - scores.blocked)]:
                rest = np.delete(values, pinned).max(initial=0)
                values[pinned] += rest if values[pinned].min() <= rest else 0
        # Sorting everything would cost more than the search. The rest is seldom reached.
        cut = np.partition(values, -limit)[-limit] if len(values) > limit else 0
        yield from self._sorted(values, values >= cut if cut else values > 0)
        if cut:
            yield from self._sorted(values, (values < cut) & (values > 0))

    def _sorted(self, values: Array, which: Array) -> list[tuple[int, float]]:
        numbers = which.nonzero()[0]
        chosen = values.take(numbers).tolist()
        ranked = sorted(zip(numbers.tolist(), chosen, strict=True), key=_value, reverse=True)
        return ranked if len(set(chosen)) == len(chosen) else self._break_ties(ranked)

    def _break_ties(self, ranked: list[tuple[int, float]]) -> list[tuple[int, float]]:
        """Among equals, those that the best documents link to come first."""
        votes: defaultdict[int, int] = defaultdict(int)
        for number, _ in ranked[:DISTINCT_PLACES]:
            for target in self._links.targets(number):
                votes[target] += 1
        tied = (group for _, group in groupby(ranked, _value))
        return [item for group in tied for item in sorted(group, key=lambda i: -votes[i[0]])]

    def _current_first(
        self, scores: Scores, limit: int, placed: Placed
    ) -> Iterator[tuple[int, float]]:
        ranked = self._by_value(scores, limit)
        return self._with_replacements(ranked, scores, placed) if self._deprecated else ranked

    def _with_replacements(
        self, ranked: Iterator[tuple[int, float]], scores: Scores, placed: Placed
    ) -> Iterator[tuple[int, float]]:
        seen = set(scores.blocked)
        for number, value in ranked:
            # Breadth first along `superseded_by`, which may be a chain or even a circle.
            chain = [] if number in seen else [number]
            seen.add(number)
            for link in chain:
                for newer in self._links.replacements(link) if link in self._deprecated else ():
                    if newer not in seen and (scores.values[newer] or not scores.legacy):
                        seen.add(newer)
                        chain.append(newer)
                        placed.reasons[newer] = ("replacement",)
            yield from ((link, value) for link in reversed(chain))

    def _distinct_first(self, ranked: Iterator[tuple[int, float]]) -> Iterator[tuple[int, float]]:
        originals: list[int] = []
        copies = []
        for item in ranked:
            if originals and self._original(item[0], originals) is not None:
                copies.append(item)
                continue
            yield item
            originals.append(item[0])
            if len(originals) == DISTINCT_PLACES:
                break
        yield from copies
        yield from ranked

    def _original(self, number: int, others: Sequence[int]) -> int | None:
        for other in others:
            if self._sketches[number].resembles(self._sketches[other]):
                return other
        return None

    def _fill(self, placed: Placed, blocked: frozenset[int], limit: int, score: float) -> None:
        for number in [*placed.scores][:_LINKING_HITS]:
            for target in self._links.targets(number):
                unwanted = (
                    target in placed.scores or target in blocked or target in self._deprecated
                )
                if not unwanted and len(placed.scores) < limit:
                    placed.scores[target] = score
                    placed.reasons[target] = ("link",)


def _value(item: tuple[int, float]) -> float:
    return item[1]
