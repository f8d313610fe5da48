"""Scores every document for a query.

All documents get BM25F over words, pairs and character fragments. The leading ones also get their
best passage and how much of their title was asked for. Frontmatter matched as a whole comes last.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from okf_client.retrieval import fields, terms
from okf_client.retrieval.analysis import exact_form
from okf_client.retrieval.lookup import Lookup, Matches
from okf_client.retrieval.phrases import Phrasebook, negative_query, stands_in, topic_terms
from okf_client.retrieval.postings import (
    IN_TITLE,
    PASSAGE_WORDS,
    PASSAGES,
    WEIGHT_UNIT,
    Array,
    Postings,
)
from okf_client.retrieval.query import Query, Weighed, weigh
from okf_client.retrieval.scores import Findings, Scores
from okf_schemas.document import Document

_LEADERS = 12
_MOST_LEADERS = 100
_PASSAGE_WEIGHT = 0.6
_LONG_PASSAGE_PENALTY = 0.25
_TITLE_WEIGHT = 1.0
_SYNONYM_WEIGHT = 0.625
_MAX_NAME_CHARS = 200
_LITERAL_CANDIDATES = 100
_QUOTES = "\"'`“”‘’"
_SYMBOL = re.compile(r"[\W_]")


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
        self.lookup = Lookup(postings, len(documents))
        self.phrasebook = phrasebook
        self._documents = documents
        labels = {name: label for label, name in enumerate(dict.fromkeys(sources))}
        self._sources = np.array([labels[name] for name in sources], np.intp)
        self._title_weights: list[float] = np.maximum(title_weights, 1e-9).tolist()
        # The passages of a long document are long, and hold more words by chance.
        stretch = np.maximum(lengths / (PASSAGES * PASSAGE_WORDS), 1)
        passage_weights = _PASSAGE_WEIGHT * stretch**-_LONG_PASSAGE_PENALTY
        self._passage_weights: list[float] = passage_weights.round(4).tolist()

    def score(self, query: Query, *, legacy: bool, min_score: float) -> Scores:
        matches = self.lookup.matches(query.main, query.side)
        matched = np.zeros(len(self._documents), bool)
        matched[matches.numbers[: matches.real]] = True
        findings = Findings(query, self.lookup, matches, matched)
        values = self._points(matches, query.main) if legacy else self._bm25(matches)
        if self.phrasebook.has_synonyms:
            matches = self._add_synonyms(values, findings, legacy)
        if not legacy:
            values *= matched
            self._add_structure(values, matches)

        pinned: dict[int, int] = {}
        blocked: frozenset[int] = frozenset()
        if self.phrasebook.has_phrases:
            blocked = self._add_frontmatter(values, pinned, findings, legacy)
        if len(query.text) <= _MAX_NAME_CHARS:
            self._pin_exact(pinned, findings)
            if not legacy and " " not in query.text.strip():
                self._pin_literal(values, pinned, findings)
        if pinned:
            matched[[*pinned]] = True
            # In steps large enough that the stronger field wins among the pinned too.
            step = 2 if legacy else values.max() / 4 + 1
            values[[*pinned]] += np.array([*pinned.values()]) * step
        if blocked:
            values[[*blocked]] = 0
        if legacy:
            values = np.ceil(values.round(6))
            values[values < min_score] = 0
        return Scores(values, frozenset(filter(values.item, pinned)), blocked, findings, legacy)

    def _bm25(self, matches: Matches) -> Array:
        weights = matches.weights * matches.rows["weight"]
        return np.bincount(matches.numbers, weights, len(self._documents)) * WEIGHT_UNIT

    def _points(self, matches: Matches, main: dict[int, float]) -> Array:
        """The legacy mode: each shared term earns the points of its strongest field."""
        marks = self.lookup.marks(matches)
        holds = [marks & field.flag > 0 for field in fields.FIELDS]
        points = np.select(holds, [field.points for field in fields.FIELDS], 1)
        shares = np.minimum([*main.values()], 1).repeat(matches.sizes[: len(main)])
        numbers = matches.numbers[: matches.real]
        return np.bincount(numbers, points * shares, len(self._documents)).astype(np.float64)

    def _add_synonyms(self, values: Array, findings: Findings, legacy: bool) -> Matches:
        """Returns the query's matches together with its synonyms'."""
        query, matches = findings.query, findings.matches
        by_source: defaultdict[int, list[Weighed]] = defaultdict(list)
        for number, synonym in self.phrasebook.synonyms({*query.main, *query.side}):
            share = _SYNONYM_WEIGHT * min(max(map(query.share_of, synonym.terms)), 1)
            by_source[self._sources[number]] += [weigh(words, share) for words in synonym.others]
        for source, parts in by_source.items():
            main = _new_terms(query, [part.main or part.faint for part in parts])
            more = self.lookup.matches(main, _new_terms(query, [part.side for part in parts]))
            in_source = self._sources == source
            np.multiply(more.weights, in_source.take(more.numbers), out=more.weights)
            values += (self._points(more, main) if legacy else self._bm25(more)) * in_source
            reached = more.numbers[: more.real]
            reached = reached[in_source.take(reached)]
            findings.matched[reached] = True
            findings.note("synonym", reached.tolist())
            query.parts[:0] = parts
            rows, numbers, weights = map(np.concatenate, zip(matches[:3], more[:3], strict=True))
            matches = matches._replace(rows=rows, numbers=numbers, weights=weights)
        return matches

    def _add_structure(self, values: Array, matches: Matches) -> None:
        cut = np.partition(values, -_LEADERS).item(-_LEADERS) if len(values) > _LEADERS else 0
        leading = values >= cut if cut else values > 0
        leaders = leading.nonzero()[0][:_MOST_LEADERS]
        if not len(leaders):
            return
        chosen = leading.take(matches.numbers).nonzero()[0]
        owned = (leaders[:, None] == matches.numbers.take(chosen)) * matches.weights.take(chosen)
        places = np.unpackbits(matches.rows["places"][chosen].view(np.uint8), bitorder="little")
        # For each leader, the weight of the query's terms in each of its passages and its title.
        sums = owned.dot(places.reshape(-1, 32))
        best = np.maximum.reduce(sums[:, :PASSAGES], 1).tolist()

        raised, least = [], math.inf
        for number, value, passage, title in zip(  # noqa: B905
            leaders.tolist(), values.take(leaders).tolist(), best, sums[:, IN_TITLE].tolist()
        ):
            total = value + passage * self._passage_weights[number]
            if title:
                total += _TITLE_WEIGHT * title * min(title / self._title_weights[number], 1) ** 2
            raised.append(total)
            if total < least * value:
                least = total / value
        # The rest gain as the least of the leaders does, so that there is no step between them.
        values *= least
        values[leaders] = raised

    def _add_frontmatter(
        self, values: Array, pinned: dict[int, int], findings: Findings, legacy: bool
    ) -> frozenset[int]:
        """Returns the documents that a negative query pushes out."""
        query, matches = findings.query, findings.matches
        whole_query = float(matches.term_weights @ np.array(matches.sizes, bool))
        blocked = []
        for number, close in self.phrasebook.close_phrases(topic_terms(query.words)).items():
            if negative_query(close):
                blocked.append(number)
            elif values[number]:
                worth = max(c.worth for c in close)
                values[number] += worth if legacy else worth * whole_query / fields.TITLE.points
        for number, name in self.phrasebook.named(query.text):
            _pin(pinned, findings, number, name.field, less=name.partial)
        return frozenset(blocked)

    def _pin_exact(self, pinned: dict[int, int], findings: Findings) -> None:
        """The documents that have the whole query as a title, heading, alias or the like."""
        query = findings.query
        if name := exact_form(query.text):
            # "IT" or "No" may be a page's title, but a heading of such words is no answer to them.
            weakest = fields.HEADING if query.own else fields.TITLE
            for number, marks in self.lookup.holders(terms.exact_term(name)):
                if marks >= weakest.flag:
                    field = next(field for field in fields.FIELDS if marks & field.flag)
                    _pin(pinned, findings, number, field)

    def _pin_literal(self, values: Array, pinned: dict[int, int], findings: Findings) -> None:
        """For a query that is one string with a symbol in it, such as RFC-0042 or @oncall."""
        literal = _plain(findings.query.text).strip().rstrip("?!.,。").strip(_QUOTES)
        if not _SYMBOL.search(literal):
            return
        for number in np.argsort(-values, kind="stable")[:_LITERAL_CANDIDATES].tolist():
            if not values[number]:
                break
            if stands_in(literal, _plain("\n".join(_all_text(self._documents[number])))):
                pinned.setdefault(number, 1)
                findings.note("exact", [number])


def _pin(
    pinned: dict[int, int], findings: Findings, number: int, field: fields.Field, less: bool = False
) -> None:
    pinned[number] = max(pinned.get(number, 0), field.points - less)
    findings.note(field.reason, [number])
    findings.note("exact", [number])


def _new_terms(query: Query, found: Sequence[dict[int, float]]) -> dict[int, float]:
    return {term: w for some in found for term, w in some.items() if not query.share_of(term)}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("\\", "")


def _all_text(document: Document) -> Iterator[str]:
    yield from (document.path, document.body)
    for values_of in fields.FRONTMATTER.values():
        yield from values_of(document)
