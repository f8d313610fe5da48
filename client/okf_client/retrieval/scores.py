"""What a search found: a score for each entry, and on request the reasons for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from okf_client.retrieval import fields, terms
from okf_client.retrieval.lookup import Lookup
from okf_client.retrieval.postings import Array, Postings
from okf_client.retrieval.query import Query

_NEEDLES = 16


class Findings:
    """Keeps what is needed to explain a score. The work is done only for the hits that are read."""

    __slots__ = (
        "_marks",
        "_needles",
        "_postings",
        "_rarities",
        "lookup",
        "matched",
        "notes",
        "query",
    )

    def __init__(self, query: Query, lookup: Lookup, postings: Postings, rarities: Array) -> None:
        self.query = query
        self.lookup = lookup
        self.matched: Array = rarities[:0]
        self.notes: dict[str, set[int]] = {}
        self._postings = postings
        self._rarities = rarities
        self._marks: tuple[Array, Array] | None = None
        self._needles: dict[str, float] | None = None

    def reasons(self, number: int) -> tuple[str, ...]:
        if not self.matched[number]:
            return ()
        if self._marks is None:
            matches = self.lookup.matches()
            self._marks = matches.numbers[: matches.main], self.lookup.marks()[: matches.main]
        numbers, every_mark = self._marks
        marks = int(np.bitwise_or.reduce(every_mark[numbers == number]))
        noted = [reason for reason, holders in self.notes.items() if number in holders]
        found = [f.reason for f in fields.FIELDS if marks & f.flag or f.reason in noted]
        if marks & fields.COUNT_MASK:
            found.append("body")
        return tuple(dict.fromkeys(found + noted))

    def needles(self, number: int) -> Mapping[str, float]:
        """The strings to look for in a body, the most telling first."""
        if not self.matched[number]:
            return {}
        if self._needles is None:
            self._needles = self._find_needles()
        return self._needles

    def _find_needles(self) -> dict[str, float]:
        texts: dict[int, str] = {}
        weights: dict[int, float] = {}
        for stem, weight in self.query.words.items():
            for place, term in enumerate(terms.main_terms(stem)):
                if not terms.is_spelled(stem):
                    texts[term] = stem[place : place + 2]
                else:
                    # "policy" and "moving" do not contain their stems, "polici" and "move".
                    texts[term] = stem[:-1] if len(stem) > 3 and stem[-1] in "ie" else stem
                weights.setdefault(term, weight)
        lookup = Lookup(self._postings, self._rarities, weights, {})
        found = zip(lookup.weights.tolist(), weights, lookup.holders.tolist(), strict=True)
        best = sorted(((weight, term) for weight, term, holders in found if holders), reverse=True)
        return {texts[term]: weight for weight, term in best[:_NEEDLES]}


@dataclass(frozen=True, slots=True)
class Scores:
    """`values` has one score for each entry, which is 0 without real lexical evidence.

    `pinned` entries match a name exactly and stay on top. `blocked` ones are never returned.
    """

    values: NDArray[np.float64]
    pinned: frozenset[int]
    blocked: frozenset[int]
    findings: Findings
    legacy: bool
    extra_reasons: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    def reasons(self, number: int) -> tuple[str, ...]:
        return self.findings.reasons(number) + self.extra_reasons.get(number, ())

    def needles(self, number: int) -> Mapping[str, float]:
        return self.findings.needles(number)
