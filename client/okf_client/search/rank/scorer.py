"""Scores every document for a query.

All documents get BM25F over words, pairs and character fragments. Those that contend for the lead
are then compared by how close together their matches stand.
Frontmatter that is matched as a whole comes next, and last the two languages are put on one scale.
"""

import re
from collections.abc import Iterator

import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.bm25 import WEIGHT_UNIT
from okf_client.search.index.index import Index
from okf_client.search.index.lookup import Matches
from okf_client.search.index.names import names_quoted, stands_in
from okf_client.search.index.phrases import Phrasebook, topic_terms
from okf_client.search.index.postings import (
    STRETCH_WORDS,
    STRETCHES,
    Array,
)
from okf_client.search.rank.confidence import judge
from okf_client.search.rank.languages import level
from okf_client.search.rank.query import Query
from okf_client.search.rank.scores import Scores
from okf_client.search.text import terms
from okf_client.search.text.analysis import exact_form
from okf_client.search.weights import WEIGHTS
from okf_schemas.okf.document import Document
from okf_schemas.okf.passages import Passage
from okf_schemas.okf.unicode import normalized

# How far behind the leader a document may be and still contend: further if the leader is long,
# since its words may then come from unrelated passages.
_MARGIN_PER_WORD = 1 / 5000
_MARGINS = (0.03, 0.25)
_MOST_CONTENDERS = 50
_MAX_NAME_CHARS = 200
_LITERAL_CANDIDATES = 100
_QUOTES = "\"'`“”‘’"
_SYMBOL = re.compile(r"[\W_]")
_WORD = re.compile(r"[^\W_]+")


class Scorer:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._count = len(index.documents)
        self._title_scales = WEIGHTS.title_cover / np.maximum(index.title_weights, 1) ** 2
        margins = (index.lengths * _MARGIN_PER_WORD).clip(*_MARGINS)
        self._contending = 1 - margins
        # The stretches of a long document are long, and hold more words by chance.
        stretch = np.maximum(index.lengths / (STRETCHES * STRETCH_WORDS), 1)
        self._togetherness = (WEIGHTS.togetherness * stretch**-0.25).round(4)

    def score_words(self, query: Query) -> Scores:
        """BM25F alone."""
        matches = self._index.lookup.matches(query.main, query.side)
        # 0 without a real match, and otherwise the size of a row's unit of weight.
        matched = np.zeros(self._count)
        matched[matches.numbers] = WEIGHT_UNIT
        values = self._bm25(matches)
        values *= matched
        return Scores(query, matches, values)

    def score_and_judge(self, query: Query) -> Scores:
        """BM25F with its verdicts, and with both languages on one scale."""
        scores = self.score_words(query)
        self._judge(scores)
        return scores

    def score(self, query: Query, *, legacy: bool = False, min_score: float = 0) -> Scores:
        """`min_score` applies to the legacy mode only."""
        scores = self.score_words(query)
        if legacy:
            scores.values, scores.legacy = self._points(scores.matches, query.main), True
        elif len(query.own) > 1 and len(scores.matches.rows):
            self._add_togetherness(scores.values, scores.matches)
        if self._index.phrasebook:
            _add_frontmatter(scores, self._index.phrasebook)
        if self._index.names:
            for number, name in names_quoted(query.text, self._index.names, self._index.documents):
                _pin(scores, number, name.field, less=name.partial)
        if len(query.text) <= _MAX_NAME_CHARS:
            self._pin_exact(scores)
            if not legacy and " " not in query.text.strip():
                self._pin_literal(scores)
        values = scores.values
        if scores.blocked:
            values[[*scores.blocked]] = 0
            scores.pinned = {n: p for n, p in scores.pinned.items() if n not in scores.blocked}
        if not legacy:
            self._judge(scores)
        if pinned := scores.pinned:
            # In steps large enough that the stronger field wins among the pinned too.
            step = 2 if legacy else values.max() / 4 + 1
            values[[*pinned]] += np.array([*pinned.values()]) * step
        if legacy:
            np.ceil(values.round(6), out=values)
            values[values < min_score] = 0
            scores.verdicts = judge(query, scores.matches, values, self._index)
            scores.pinned = {n: points for n, points in pinned.items() if values[n]}
        return scores

    def add_hints(self, scores: Scores, hinted: Query) -> None:
        """`hinted` is the query with the hints' terms too.

        They come after the verdicts, so that a hint's page is never judged in the message's place.
        """
        both = self.score_words(hinted)
        added = np.maximum(both.values - self.score_words(scores.query).values, 0)
        added[[*scores.blocked]] = 0
        scores.values += added
        scores.query, scores.matches = hinted, both.matches

    def _judge(self, scores: Scores) -> None:
        scores.verdicts = judge(scores.query, scores.matches, scores.values, self._index)
        level(scores.values, self._index.pages_in, scores.verdicts)

    def _bm25(self, matches: Matches) -> Array:
        """Title words count for more the more of the title they make up."""
        sums = np.bincount(matches.cells, matches.weights, 2 * self._count)
        in_title = sums[1::2].copy()
        values: Array = self._title_scales * in_title
        values *= in_title
        values *= in_title
        values += in_title
        values += sums[::2]
        return values

    def _points(self, matches: Matches, main: dict[int, float]) -> Array:
        """The legacy mode: each shared term earns the points of its strongest field."""
        marks = matches.rows["marks"][: matches.real]
        holds = [marks & field.flag > 0 for field in fields.FIELDS]
        points = np.select(holds, [field.points for field in fields.FIELDS], 1)
        shares = np.minimum([*main.values()], 1).repeat(matches.sizes[: len(main)])
        numbers = matches.numbers
        return np.bincount(numbers, points * shares, self._count).astype(np.float64)

    def _add_togetherness(self, values: Array, matches: Matches) -> None:
        """Where the lead is narrow, favour the documents whose matches stand in one stretch."""
        best = int(values.argmax())
        if not (least := values.item(best) * self._contending.item(best)):
            return
        leading = values >= least
        leaders = leading.nonzero()[0]
        if len(leaders) < 2:
            return
        if len(leaders) > _MOST_CONTENDERS:
            leaders = np.argsort(-values, kind="stable")[:_MOST_CONTENDERS]
        numbers = matches.documents
        chosen = leading.take(numbers).nonzero()[0]
        owned = (leaders[:, None] == numbers.take(chosen)) * matches.weights.take(chosen)
        places = np.unpackbits(matches.rows["places"][chosen].view(np.uint8))
        together = np.maximum.reduce(owned.dot(places.reshape(-1, STRETCHES)), 1)
        gains = together / np.add.reduce(owned, 1) * self._togetherness.take(leaders)
        values[leaders] *= gains + (1 - min(gains.tolist()))

    def _pin_exact(self, scores: Scores) -> None:
        """The documents that have the whole query as a title, heading, alias or the like."""
        query = scores.query
        if name := exact_form(query.text):
            # "IT" or "No" may be a page's title, but a heading of such words is no answer to them.
            weakest = fields.HEADING if query.own else fields.TITLE
            for number, marks in self._index.lookup.named(terms.exact_term(name)):
                if marks >= weakest.flag:
                    _pin(scores, number, next(f for f in fields.FIELDS if marks & f.flag))

    def _pin_literal(self, scores: Scores) -> None:
        """For a query that is one string with a symbol in it, such as RFC-0042 or @oncall."""
        typed = normalized("NFC", scores.query.text)
        literal = typed.lower().strip().rstrip("?!.,。").strip(_QUOTES)
        if not _SYMBOL.search(literal):
            return
        # Unpacking a page is slow, and its file rules out most. Markup may stand between the words.
        outline = re.compile(".{0,12}".join(_WORD.findall(literal)[:3]), re.DOTALL)
        matched = scores.values.nonzero()[0]
        best_first = matched.take(np.argsort(-scores.values.take(matched), kind="stable"))
        for number in best_first[:_LITERAL_CANDIDATES].tolist():
            document = self._index.documents[number]
            if outline.search(f"{document.path}\n{document.text}".lower()):
                texts = _all_text(document, self._index.pages[number].passages)
                if stands_in(literal, "\n".join(texts).lower()):
                    scores.pinned.setdefault(number, 1)
                    scores.add_reasons(number, "exact")


def _add_frontmatter(scores: Scores, phrasebook: Phrasebook) -> None:
    values = scores.values
    worths, scores.blocked = phrasebook.judge(topic_terms(scores.query.words))
    if worths is not None:
        values += worths * ((values > 0) if scores.legacy else values / fields.TITLE.points)


def _pin(scores: Scores, number: int, field: fields.Field, less: bool = False) -> None:
    scores.pinned[number] = max(scores.pinned.get(number, 0), field.points - less)
    scores.add_reasons(number, field.reason, "exact")


def _all_text(document: Document, passages: list[Passage]) -> Iterator[str]:
    yield document.path
    yield from (passage.text for passage in passages)
    for values_of in fields.FRONTMATTER.values():
        yield from values_of(document)
