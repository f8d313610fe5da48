"""The searchable form of a set of documents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from okf_client.retrieval.analysis import content_words
from okf_client.retrieval.hit import Hit
from okf_client.retrieval.sections import passages
from okf_schemas.document import Document


class Entry(NamedTuple):
    source: str
    document: Document


@dataclass(frozen=True)
class Scores:
    """`values` has one score for each entry. `pinned` and `blocked` hold entry numbers."""

    values: NDArray[np.float64]
    pinned: frozenset[int]
    blocked: frozenset[int]
    words: Mapping[str, float]
    legacy: bool
    extra_reasons: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    def reasons(self, number: int) -> tuple[str, ...]:
        return ("body", *self.extra_reasons.get(number, ()))

    def needles(self, number: int) -> Mapping[str, float]:
        return self.words


class Index:
    """Immutable, so any number of threads may search it."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = tuple(entries)
        self._counts = [Counter(content_words(entry.document.text)) for entry in entries]

    @classmethod
    def build(cls, entries: Sequence[Entry], previous: "Index | None" = None) -> "Index":
        return cls(entries)

    def score(
        self, query: str, *, hints: Sequence[str] = (), legacy: bool = False, min_score: float = 0
    ) -> Scores:
        words = dict.fromkeys(content_words(" ".join(hints)), 0.5)
        words |= dict.fromkeys(content_words(query), 1.0)
        values = np.zeros(len(self.entries))
        for word, weight in words.items():
            counts = np.array([counts[word] for counts in self._counts])
            rarity = np.log(2 + len(counts) / (np.count_nonzero(counts) + 0.5))
            values += weight * rarity * counts / (counts + 1.2)
        if legacy:
            values = np.ceil(values)
            values[values < min_score] = 0
        return Scores(values, frozenset(), frozenset(), words, legacy)

    def hits(self, scores: Scores, limit: int) -> list[Hit]:
        kind = int if scores.legacy else float
        return [
            Hit(*self.entries[number], kind(scores.values[number]), scores, number)
            for number in np.argsort(-scores.values, kind="stable")[:limit].tolist()
            if scores.values[number] > 0
        ]

    def passages(self, number: int) -> list[str]:
        """The body in section-sized pieces, each under its heading path. Never empty."""
        document = self.entries[number].document
        return list(passages(document.body)) or [document.description or document.title]
