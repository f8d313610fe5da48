"""Frontmatter that is matched as a whole: examples, aliases and negative queries."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.phrase_table import Phrase, PhraseTable
from okf_client.search.index.postings import Array
from okf_client.search.text import terms
from okf_client.search.text.analysis import own_analyzer
from okf_client.search.text.english import DIRECTIONS, English
from okf_client.search.text.words import Role, Word
from okf_schemas.okf.document import Document

_WHOLE_FIELDS = (fields.KEY_FILE, fields.QUERY_EXAMPLE, fields.SYMBOL, fields.SCHEMA, fields.ALIAS)
_NEGATIVE = -1
_LEAST_COVER = 0.5
_NEGATIVE_COVER = 0.75
_DIRECTIONS = frozenset(map(English().stem, DIRECTIONS))


class Closeness(NamedTuple):
    """The share of a phrase that the query holds, and of the query that the phrase holds."""

    place: int
    points: int
    of_phrase: float
    of_query: float
    terms: int


def phrases_in(document: Document) -> list[Phrase]:
    """The negative queries come first, so that their places are those in the document."""
    texts = [(text, _NEGATIVE) for text in document.negative_queries]
    # A title is here only to be compared with negatives.
    texts += [(document.title, 0)] * bool(texts)
    texts += [(t, f.points) for f in _WHOLE_FIELDS for t in fields.FRONTMATTER[f](document)]
    return [
        Phrase(place, topic_terms(own_analyzer().words_in(text)), points)
        for place, (text, points) in enumerate(texts)
    ]


def topic_terms(words: Sequence[Word]) -> tuple[int, ...]:
    """The main terms of the parts. Light words count only where there is nothing else."""
    parts = [word for word in words if word[1] != Role.WHOLE] or words
    stems = [stem for stem, role in parts if role != Role.LIGHT or stem in _DIRECTIONS]
    stems = stems or [stem for stem, _ in parts]
    return tuple({term: None for stem in stems for term in terms.main_terms(stem)})


class Phrasebook:
    """Looks up what all the documents of an index declare."""

    def __init__(self, phrases: PhraseTable, documents: Sequence[Document]) -> None:
        self._phrases = phrases
        self._documents = documents

    def judge(self, asked: Collection[int]) -> tuple[Array | None, dict[int, str]]:
        """What each document's closest phrase is worth, in the legacy mode's points, and the
        documents that a negative query pushes out, each with that query.
        """
        rows, shared = self._phrases.held_by(asked, _LEAST_COVER)
        if not len(rows):
            return None, {}
        owners, points = rows["document"], rows["points"]
        of_phrase, of_query = shared / rows["size"], shared / len(asked)
        worths = np.zeros(len(self._documents))
        np.maximum.at(worths, owners, points * (1 + of_query) / 2 * of_phrase**2)

        suspects = owners[(points == _NEGATIVE) & (of_phrase >= _NEGATIVE_COVER)].tolist()
        return worths, self._blocked(suspects, rows, shared, len(asked)) if suspects else {}

    def _blocked(
        self, suspects: list[int], rows: Array, shared: Array, asked: int
    ) -> dict[int, str]:
        close: dict[int, set[Closeness]] = {number: set() for number in suspects}
        columns = (rows[name].tolist() for name in ("document", "place", "points", "size"))
        for number, place, points, size, count in zip(*columns, shared.tolist(), strict=True):
            if number in close:
                close[number].add(Closeness(place, points, count / size, count / asked, size))
        return {
            number: self._documents[number].negative_queries[place]
            for number, own in close.items()
            if (place := _negative_place(own)) is not None
        }


def _negative_place(close: Collection[Closeness]) -> int | None:
    """The negative query that pushes a document out, unless one of its own names is closer."""
    wanted = max((c.of_phrase * c.of_query for c in close if c.points != _NEGATIVE), default=0)
    for place, points, of_phrase, of_query, size in sorted(close):
        contained = of_phrase == 1 and (of_query >= 0.25 or size > 1)
        # A word left out is still close. Another in its place may be the whole difference.
        alike = of_phrase >= _NEGATIVE_COVER and of_query > _NEGATIVE_COVER
        if points == _NEGATIVE and (contained or alike) and of_phrase * of_query > wanted:
            return place
    return None
