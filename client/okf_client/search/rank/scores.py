"""What one search has found out about each document."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import repeat

import msgspec
import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.lookup import Matches
from okf_client.search.index.postings import Array
from okf_client.search.rank.confidence import Verdicts
from okf_client.search.rank.query import Query


class Scores(msgspec.Struct, eq=False, gc=False):
    """`values` has one score for each document, which is 0 without real evidence.

    `pinned` documents match a name exactly, for so many points, and stay on top. `blocked` ones
    are pushed out by the negative query given. `other_versions` gave way to the document given.
    `lent` has reasons that many documents share, each with its holders. `meaning` gives a model's
    view of each passage of a document.
    """

    query: Query
    matches: Matches
    values: Array
    verdicts: Verdicts = {}
    legacy: bool = False
    pinned: dict[int, int] = {}
    blocked: dict[int, str] = {}
    other_versions: dict[int, int] = {}
    noted: dict[int, tuple[str, ...]] = {}
    lent: dict[str, Array] = {}
    meaning: Callable[[int], Array] | None = None

    def add_reasons(self, number: int, *reasons: str) -> None:
        self.noted[number] = (*dict.fromkeys(self.noted.get(number, ()) + reasons),)

    def reasons(self, numbers: Sequence[int]) -> list[tuple[str, ...]]:
        """For each document, the fields that hold a word of the query, then what else it has."""
        wanted = np.zeros(len(self.values), bool)
        wanted.put(numbers, True)
        matches = self.matches
        rows = wanted.take(matches.numbers).nonzero()[0]
        reason_of = {term: form.reason for form in self.query.forms[::-1] for term in form.terms}
        marks = dict.fromkeys(numbers, 0)
        holders, held = matches.documents.take(rows).tolist(), matches.marks[rows].tolist()
        terms = matches.terms_of(rows) if reason_of else repeat(0)
        for number, term, own_marks in zip(holders, terms, held):  # noqa: B905
            if term not in reason_of:
                marks[number] |= own_marks
            elif reason_of[term] not in self.noted.get(number, ()):
                self.add_reasons(number, reason_of[term])
        for reason, has_it in self.lent.items():
            for number in filter(has_it.item, numbers):
                self.add_reasons(number, reason)
        return [_reasons(marks[number], self.noted.get(number, ())) for number in numbers]


@lru_cache(1024)
def _reasons(marks: int, noted: tuple[str, ...]) -> tuple[str, ...]:
    found = [field.reason for field in fields.FIELDS if marks & field.flag or field.reason in noted]
    return tuple(dict.fromkeys([*found, *["body"] * (marks & fields.COUNT_MASK > 0), *noted]))
