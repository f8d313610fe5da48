"""How likely the best page is to be about the question, on one scale for every query.

In a bundle of some size nearly every sentence shares a word with some page, and scores grow with
the query's length. So confidence is a logistic model over a few signals that allow for both.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import mul
from typing import TypeAlias

import msgspec
from msgspec.structs import astuple

from okf_client.search.index import fields
from okf_client.search.index.bm25 import WEIGHT_UNIT
from okf_client.search.index.index import Index
from okf_client.search.index.lookup import Matches
from okf_client.search.index.postings import Array
from okf_client.search.index.vocabulary import Language, language_of_word
from okf_client.search.rank.query import Form, Query
from okf_client.search.text.everyday import NO_SUBJECT, SPECIAL
from okf_client.search.text.terms import PAIR
from okf_client.search.text.words import Role
from okf_client.search.weights import WEIGHTS, Signals

# The largest bundles that the weights were fitted on.
_MOST_DOCUMENTS = 1000
_LEAST_TITLED = fields.TAG.flag
_KEYWORDS = fields.TAG.flag | sum(f.flag for f in fields.FIELDS if f.flag >= fields.ALIAS.flag)


class Verdict(msgspec.Struct, frozen=True, order=True, gc=False):
    """`merit` is for comparing two languages' pages, in the unit of log odds.

    It holds nothing against a translation, and counts the words that could not be translated.
    """

    confidence: float
    merit: float


Verdicts: TypeAlias = dict[Language, Verdict]
"""On the best page in each language that has a match."""


class _Word(msgspec.Struct, gc=False):
    """What the bundle as a whole has of a word of the query. `forms` are its other forms' terms.

    A word is `asked` unless it is only another reading, or only adds to a match.
    """

    terms: list[int]
    forms: Sequence[int]
    language: Language
    is_asked: bool
    specialness: float
    is_everyday: bool
    unknown: float
    topical: float


class _BestPage(msgspec.Struct, gc=False):
    """The marks of each query term that the page holds, and what the terms score there."""

    language: Language
    length: float
    marks: dict[int, int]
    score: float
    score_in_pairs: float


def judge(query: Query, matches: Matches, values: Array, index: Index) -> Verdicts:
    """`values` has each document's score."""
    verdicts: Verdicts = {}
    words: list[_Word] = []
    for language, pages in index.pages_in.items():
        own = values * pages if len(index.pages_in) > 1 else values
        if own.item(best := int(own.argmax())):
            words = words or _words(query, matches, len(values))
            page = _best_page(best, language, matches, index)
            verdicts[language] = _verdict(query, words, page, len(values))
    return verdicts


def confidence_in(verdicts: Verdicts) -> float:
    return max(verdicts.values()).confidence if verdicts else 0.0


def _verdict(query: Query, words: Sequence[_Word], page: _BestPage, documents: int) -> Verdict:
    signals, coverage = _signals(words, page, documents)
    log_odds = sum(map(mul, astuple(signals), astuple(WEIGHTS.confidence)))
    confidence = 1 / (1 + math.exp(-log_odds))
    if signals.guessed >= signals.coverage > 0 and any(w.language != page.language for w in words):
        confidence = confidence if confidence >= WEIGHTS.least_for_translation else 0.0
    elif confidence < WEIGHTS.named and _shares_a_name(query, page.marks):
        confidence = WEIGHTS.named
    merit = log_odds - WEIGHTS.confidence.guessed * signals.guessed
    return Verdict(confidence, merit + WEIGHTS.language_coverage * math.log(coverage + 0.05))


def _best_page(number: int, language: Language, matches: Matches, index: Index) -> _BestPage:
    rows = (matches.documents == number).nonzero()[0]
    terms, weights = matches.terms_of(rows), matches.weights.take(rows).tolist()
    marks = dict(zip(terms, matches.marks[rows].tolist()))  # noqa: B905
    in_pairs = sum(compress(weights, map(PAIR.__le__, terms)))
    length = index.lengths.item(number)
    return _BestPage(language, length, marks, sum(weights) * WEIGHT_UNIT, in_pairs * WEIGHT_UNIT)


def _words(query: Query, matches: Matches, documents: int) -> list[_Word]:
    size = min(documents, _MOST_DOCUMENTS)
    held = dict(zip(query.main, matches.sizes))  # noqa: B905
    forms_of: dict[int, list[Form]] = {}
    for form in query.forms:
        for term in form.typed_terms:
            forms_of.setdefault(term, []).append(form)
    words = []
    for reading in {reading.word: reading for reading in query.own}.values():
        (stem, role), terms, grade = reading.word, reading.main, reading.grade
        # A Korean word has several terms, of which the bundle may have only some.
        each = [held.get(term, 0) for term in terms]
        holders = min(each)
        form_terms: list[int] = []
        for form in forms_of.get(terms[0], ()):
            holders = max(holders, held.get(min(form.terms), 0))
            form_terms += form.terms
        used = holders * size / documents
        words.append(
            _Word(
                terms,
                form_terms,
                language_of_word(stem),
                role != Role.WHOLE and terms[0] in held,
                WEIGHTS.specialness[grade] if role != Role.LIGHT else 0,
                NO_SUBJECT < grade < SPECIAL,
                each.count(0) / len(each),
                math.log((used + 0.3) / (size * WEIGHTS.usual_shares[grade] + 0.3)),
            )
        )
    return words


def _signals(words: Sequence[_Word], page: _BestPage, documents: int) -> tuple[Signals, float]:
    """Also gives the coverage with the words in the other language counted in."""
    marks = page.marks
    asked = covered = guessed = titled = special = everyday = unknown = topical = foreign = 0.0
    for word in words:
        on_page = fields_held = 0
        for term in word.terms:
            if term in marks:
                on_page += 1
                fields_held |= marks[term]
        share = on_page / len(word.terms)
        if share < 1 and word.forms:
            if in_forms := [*filter(None, map(marks.get, word.forms))]:
                fields_held, share = max(in_forms), 1
                guessed += 1
        elif not share and word.language != page.language:
            foreign += word.is_asked
            continue  # A word that cannot match is no evidence against the page.
        if share == 1:
            special += word.specialness
        if word.is_asked:
            asked += 1
            covered += share
            titled += share if fields_held >= _LEAST_TITLED else 0
            everyday += word.is_everyday
            unknown += word.unknown if share < 1 else 0
            topical += word.topical
    of_all, asked = covered / (asked + foreign or 1), asked or 1
    signals = Signals(
        baseline=1,
        strength=math.log(page.score / math.log(2 * documents + 2) + 0.5),
        coverage=covered / asked,
        titled=titled / asked,
        phrases=math.log1p(page.score_in_pairs),
        special=math.log1p(special),
        everyday=math.log1p(everyday),
        guessed=min(guessed / asked, 1),
        unknown=math.log1p(unknown),
        topical=topical / math.sqrt(asked),
        length=math.log(page.length + 10),
        size=math.log(min(documents, _MOST_DOCUMENTS)),
    )
    return signals, of_all


def _shares_a_name(query: Query, marks: Mapping[int, int]) -> bool:
    """An identifier such as an error code, or a keyword that the page's author declared."""
    return any(
        marks[term] & _KEYWORDS or (len(stem) > 3 and not (stem.isalpha() or stem.isdigit()))
        for (stem, role), term in ((reading.word, reading.main[0]) for reading in query.own)
        if role != Role.LIGHT and term in marks
    )
