"""How likely the best page is to be about the question, on one scale for every query.

In a bundle of some size nearly every sentence shares a word with some page, and scores grow with
the query's length. So confidence is a logistic model over a few signals that allow for both.
"""

import math
from collections.abc import Mapping
from itertools import compress
from operator import mul
from typing import NamedTuple

from okf_client.search.index import fields
from okf_client.search.index.bm25 import WEIGHT_UNIT
from okf_client.search.index.postings import Array
from okf_client.search.rank.query import Query
from okf_client.search.rank.scores import Scores
from okf_client.search.text.everyday import NO_SUBJECT, SPECIAL
from okf_client.search.text.terms import PAIR
from okf_client.search.text.words import Role
from okf_client.search.weights import WEIGHTS, Signals

# The largest bundles that the weights were fitted on.
_MOST_DOCUMENTS = 1000
_LEAST_TITLED = fields.TAG.flag
_KEYWORDS = fields.TAG.flag | sum(f.flag for f in fields.FIELDS if f.flag >= fields.ALIAS.flag)


class _BestPage(NamedTuple):
    """The marks of each query term that the page holds, and what the terms score there."""

    number: int
    marks: dict[int, int]
    score: float
    score_in_pairs: float


def confidence_of(scores: Scores, lengths: Array) -> float:
    """`lengths` has each document's number of words."""
    if scores.pinned:
        return 1.0
    if (page := _best_page(scores)) is None:
        return 0.0
    signals = _signals(scores, page, lengths)
    confidence = 1 / (1 + math.exp(-sum(map(mul, signals, WEIGHTS.confidence))))
    if scores.query.foreign and signals.guessed >= signals.coverage > 0:
        return confidence if confidence >= WEIGHTS.least_for_translation else 0.0
    if confidence < WEIGHTS.named and _shares_a_name(scores.query, page.marks):
        return WEIGHTS.named
    return confidence


def _best_page(scores: Scores) -> _BestPage | None:
    matches = scores.matches
    if not len(matches.rows) or not scores.values.item(best := int(scores.values.argmax())):
        return None
    rows = (matches.documents == best).nonzero()[0]
    terms, weights = matches.terms_of(rows), matches.weights.take(rows).tolist()
    marks = dict(zip(terms, matches.rows["marks"][rows].tolist(), strict=False))
    in_pairs = sum(compress(weights, map(PAIR.__le__, terms)))
    return _BestPage(best, marks, sum(weights) * WEIGHT_UNIT, in_pairs * WEIGHT_UNIT)


def _signals(scores: Scores, page: _BestPage, lengths: Array) -> Signals:
    query, marks, documents = scores.query, page.marks, len(lengths)
    size = min(documents, _MOST_DOCUMENTS)
    held = dict(zip(query.main, scores.matches.sizes, strict=False))
    forms_of = _forms_by_typed_term(query)
    asked = covered = guessed = titled = special = everyday = unknown = topical = 0.0
    for (stem, role), main, _, _, _, grade, _ in {r.word: r for r in query.own}.values():
        # A Korean word has several terms, of which the page or the bundle may have only some.
        on_page = in_bundle = fields_held = 0
        holders = documents
        for term in main:
            if term in marks:
                on_page += 1
                fields_held |= marks[term]
            its_holders = held.get(term, 0)
            in_bundle += its_holders > 0
            if its_holders < holders:
                holders = its_holders
        share = on_page / len(main)
        if forms := forms_of.get(main[0]):
            holders = max(holders, *(held.get(min(terms), 0) for terms in forms))
            in_forms = max(marks.get(term, 0) for terms in forms for term in terms)
            if share < 1 and in_forms:
                fields_held, share = in_forms, 1
                guessed += 1
        elif not share and stem in query.foreign:
            continue  # A word that cannot match is no evidence against the page.
        if share == 1 and role != Role.LIGHT:
            special += WEIGHTS.specialness[grade]
        if role == Role.WHOLE or main[0] not in held:
            continue
        asked += 1
        covered += share
        if fields_held >= _LEAST_TITLED:
            titled += share
        if NO_SUBJECT < grade < SPECIAL:
            everyday += 1
        if share < 1:
            unknown += 1 - in_bundle / len(main)
        used = holders * size / documents
        topical += math.log((used + 0.3) / (size * WEIGHTS.usual_shares[grade] + 0.3))
    asked = asked or 1
    return Signals(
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
        length=math.log(lengths.item(page.number) + 10),
        size=math.log(size),
    )


def _forms_by_typed_term(query: Query) -> dict[int, list[frozenset[int]]]:
    """The terms of each form that stands in for a typed term."""
    forms: dict[int, list[frozenset[int]]] = {}
    for form in query.forms:
        for term in form.typed_terms:
            forms.setdefault(term, []).append(form.terms)
    return forms


def _shares_a_name(query: Query, marks: Mapping[int, int]) -> bool:
    """An identifier such as an error code, or a keyword that the page's author declared."""
    return any(
        marks[main[0]] & _KEYWORDS or (len(stem) > 3 and not (stem.isalpha() or stem.isdigit()))
        for (stem, role), main, *_ in query.own
        if role != Role.LIGHT and main[0] in marks
    )
