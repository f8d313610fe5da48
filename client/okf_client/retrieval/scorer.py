"""Scores every document for a query.

All documents get BM25F over words, pairs and character fragments. The leading ones also get their
best passage and how much of their title was asked for. Frontmatter matched as a whole comes last.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from okf_client.retrieval import fields, terms
from okf_client.retrieval.analysis import exact_form
from okf_client.retrieval.lookup import Lookup, Matches
from okf_client.retrieval.phrases import Phrasebook, negative_query, stands_in
from okf_client.retrieval.postings import (
    IN_TITLE,
    PASSAGE_WORDS,
    PASSAGES,
    WEIGHT_UNIT,
    Array,
    Postings,
    group_starts,
    rarities,
)
from okf_client.retrieval.query import Query
from okf_client.retrieval.scores import Findings, Scores
from okf_schemas.document import Document

_LEADERS = 16
_PASSAGE_WEIGHT = 0.6
_LONG_PASSAGE_PENALTY = 0.2
_TITLE_WEIGHT = 1.0
_SYNONYM_WEIGHT = 0.6
_MAX_NAME_CHARS = 300
_LITERAL_CANDIDATES = 100
# One piece of text with a symbol in it, such as RFC-0042 or @oncall, perhaps in quotes.
_LITERAL = re.compile(
    r"""\s*["'`“‘]?(?=\S*[^\w\s"'`“”‘’?!.,。]|\S*\w[._]\w)(\S+?)["'`”’]?[?!.,]*\s*"""
)


class Scorer:
    def __init__(
        self,
        documents: Sequence[Document],
        sources: Sequence[str],
        postings: Postings,
        lengths: Array,
        title_weights: Array,
        phrasebook: Phrasebook,
    ) -> None:
        self.postings = postings
        self.phrasebook = phrasebook
        self.rarities = rarities(len(documents))
        self._documents = documents
        labels = {name: label for label, name in enumerate(dict.fromkeys(sources))}
        self._sources = np.array([labels[name] for name in sources], np.intp)
        self._per_title = 1 / np.maximum(title_weights, 1e-9)
        # The passages of a long document are long, and hold more words by chance.
        stretch = np.maximum(lengths / (PASSAGES * PASSAGE_WORDS), 1)
        self._passage_weights = _PASSAGE_WEIGHT * stretch**-_LONG_PASSAGE_PENALTY

    def score(self, query: Query, *, legacy: bool, min_score: float) -> Scores:
        # The whole query is one more term, which a title or heading of the same words has too.
        name = exact_form(query.text) if len(query.text) <= _MAX_NAME_CHARS else ""
        side = {**query.side, terms.exact_term(name): 0.0}
        lookup = Lookup(self.postings, self.rarities, query.main, side)
        findings = Findings(query, lookup, self.postings, self.rarities)
        matches = lookup.matches()
        matched = findings.matched = np.zeros(len(self._documents), bool)
        matched[matches.numbers[: matches.main]] = True
        values = self._points(lookup, matches) if legacy else self._bm25(matches)
        if self.phrasebook.has_synonyms:
            matches = self._add_synonyms(values, matches, findings, legacy)
        values *= matched
        if not legacy:
            self._add_structure(values, matches)

        pinned: dict[int, int] = {}
        if name and lookup.holders[-1]:
            self._pin_exact(pinned, findings)
        blocked = self._add_frontmatter(values, pinned, findings, legacy)
        if not legacy and name and (literal := _LITERAL.fullmatch(query.text)):
            self._pin_literal(values, pinned, findings, literal[1])
        if pinned:
            numbers = [*pinned]
            matched[numbers] = True
            # In steps large enough that the stronger field wins among the pinned too.
            values[numbers] += np.array([*pinned.values()]) * (
                2 if legacy else values.max() / 4 + 1
            )
        if blocked:
            values[[*blocked]] = 0
        if legacy:
            values = np.ceil(values.round(6))
            values[values < min_score] = 0
        held = frozenset([number for number in pinned if values[number]])
        return Scores(values, held, blocked, findings, legacy)

    def _bm25(self, matches: Matches) -> Array:
        weights = matches.weights * matches.rows["weight"]
        return np.bincount(matches.numbers, weights, len(self._documents)) * WEIGHT_UNIT

    def _points(self, lookup: Lookup, matches: Matches) -> Array:
        """The legacy mode: each shared term earns the points of its strongest field."""
        main = slice(matches.main)
        marks = lookup.marks()[main]
        holds = [marks & field.flag > 0 for field in fields.FIELDS]
        points = np.select(holds, [field.points for field in fields.FIELDS], 1)
        shares = np.minimum(lookup.shares, 1).repeat(lookup.holders)[main]
        return np.bincount(matches.numbers[main], points * shares, len(self._documents)) * 1.0

    def _add_synonyms(
        self, values: Array, matches: Matches, findings: Findings, legacy: bool
    ) -> Matches:
        query = findings.query
        by_source: defaultdict[int, Query] = defaultdict(lambda: Query(""))
        for number, synonym in self.phrasebook.synonyms({*query.main, *query.side}):
            share = _SYNONYM_WEIGHT * max(map(query.share_of, synonym.terms))
            for words in synonym.others:
                by_source[self._sources[number]].add_words(words, share)
        for source, added in by_source.items():
            main, side = (
                {term: weight for term, weight in found.items() if not query.share_of(term)}
                for found in (added.main, added.side)
            )
            lookup = Lookup(self.postings, self.rarities, main, side)
            more = lookup.matches()
            # A rare synonym must not outweigh the common word that was typed.
            in_source = self._sources == source
            more.weights[~in_source.take(more.numbers)] = 0
            values += (self._points(lookup, more) if legacy else self._bm25(more)) * in_source
            reached = more.numbers[: more.main]
            reached = reached[in_source.take(reached)]
            findings.matched[reached] = True
            findings.notes.setdefault("synonym", set()).update(reached.tolist())
            query.words = added.words | query.words
            joined = map(np.concatenate, zip(matches[:3], more[:3], strict=True))
            matches = Matches._make([*joined, matches.main])
        return matches

    def _add_structure(self, values: Array, matches: Matches) -> None:
        cut = np.partition(values, -_LEADERS)[-_LEADERS] if len(values) > _LEADERS else 0
        chosen = (values >= cut if cut else values > 0).take(matches.numbers).nonzero()[0]
        if not len(chosen):
            return
        chosen = chosen.take(matches.numbers.take(chosen).argsort(kind="stable"))
        numbers = matches.numbers.take(chosen)
        first = group_starts(numbers)
        leaders = numbers.take(first)
        places = np.unpackbits(matches.rows["places"][chosen].view(np.uint8), bitorder="little")
        weighed = places.reshape(-1, 32) * matches.weights.take(chosen)[:, None]
        sums = np.add.reduceat(weighed, first)

        in_title = sums[:, IN_TITLE]
        cover = np.minimum(in_title * self._per_title.take(leaders), 1)
        gains = sums[:, :PASSAGES].max(axis=1) * self._passage_weights.take(leaders)
        gains += _TITLE_WEIGHT * in_title * cover * cover
        before = values.take(leaders)
        # The rest gain as the least of the leaders does, so that there is no step between them.
        values *= 1 + (gains / before).min()
        values[leaders] = before + gains

    def _pin_exact(self, pinned: dict[int, int], findings: Findings) -> None:
        found = slice(findings.lookup.lows[-1], findings.lookup.highs[-1])
        numbers, marks = self.postings.rows["number"][found], self.postings.marks[found]
        # "IT" or "No" may be a page's title, but a heading of such words is no answer to them.
        weakest = fields.HEADING if findings.query.topic else fields.TITLE
        for field in fields.FIELDS:
            if field.flag >= weakest.flag:
                for number in numbers[marks & field.flag > 0].tolist():
                    _pin(pinned, findings, number, field)

    def _add_frontmatter(
        self, values: Array, pinned: dict[int, int], findings: Findings, legacy: bool
    ) -> frozenset[int]:
        """Returns the documents that a negative query pushes out."""
        if not self.phrasebook.has_phrases:
            return frozenset()
        lookup, query = findings.lookup, findings.query
        whole_query = float(lookup.weights @ (lookup.holders > 0))
        blocked = []
        for number, close in self.phrasebook.close_phrases(query.topic).items():
            if negative_query(close):
                blocked.append(number)
            elif values[number]:
                worth = max(c.worth for c in close)
                values[number] += worth if legacy else worth * whole_query / fields.TITLE.points
        for number, name in self.phrasebook.named(query.text):
            _pin(pinned, findings, number, name.field, less=name.partial)
        return frozenset(blocked)

    def _pin_literal(
        self, values: Array, pinned: dict[int, int], findings: Findings, literal: str
    ) -> None:
        literal = unicodedata.normalize("NFC", literal).lower().replace("\\", "")
        for number in np.argsort(-values, kind="stable")[:_LITERAL_CANDIDATES].tolist():
            if not values[number]:
                break
            text = "\n".join(_all_text(self._documents[number])).lower().replace("\\", "")
            if stands_in(literal, text):
                pinned.setdefault(number, 1)
                findings.notes.setdefault("exact", set()).add(number)


def _pin(
    pinned: dict[int, int], findings: Findings, number: int, field: fields.Field, less: bool = False
) -> None:
    pinned[number] = max(pinned.get(number, 0), field.points - less)
    for reason in (field.reason, "exact"):
        findings.notes.setdefault(reason, set()).add(number)


def _all_text(document: Document) -> Iterator[str]:
    yield from (document.path, document.body)
    for values_of in fields.FRONTMATTER.values():
        yield from values_of(document)
