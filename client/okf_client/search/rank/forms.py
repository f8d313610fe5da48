"""Other forms that the words of a query may take in this bundle.

A synonym, a translation and a correction all go the same way: those that the bundle has share the
weight of the one word that was typed.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import islice, pairwise

import msgspec

from okf_client.search.index.index import Index
from okf_client.search.index.vocabulary import language_of_word
from okf_client.search.rank.candidates import Choice, choices_for, choices_for_phrase
from okf_client.search.rank.query import Form, Query, Reading, readings_of
from okf_client.search.text.analysis import own_analyzer
from okf_client.search.text.terms import KIND_SHIFT, PAIR, terms_of
from okf_client.search.text.words import Role, Word
from okf_client.search.weights import WEIGHTS

MAX_SYNONYMS = 100
MAX_WORDS_LOOKED_UP = 24

_FORMS_OF_A_WORD = 4
_REMEMBERED_WORDS = 4096
_REMEMBERED_CHARS = 48


class _Terms(msgspec.Struct, gc=False):
    """A text's terms with their shares, and its two ends as `terms_of` gives them."""

    text: str
    main: dict[int, float]
    side: dict[int, float]
    start: int
    end: int


class FormFinder:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._forms_of = lru_cache(_REMEMBERED_WORDS)(partial(_forms_of, index))

    def add_forms(self, query: Query, *, only_declared: bool = False) -> None:
        wanting = [] if only_declared else self._wanting(query.own)
        if not (wanting or self._index.synonyms):
            return
        typed = query.main | query.side
        for said, other in islice(self._index.synonyms.of(typed), MAX_SYNONYMS):
            terms = _terms(other.text, other.words)
            share = min(WEIGHTS.synonym * _worth(_terms(said.text, said.words)) / _worth(terms), 1)
            _add(query, typed, [_form("synonym", said.text, said.terms, terms, share)])
        for _, forms in wanting:
            _add(query, typed, forms)
        for one, next_one in pairwise([forms[0] for _, forms in wanting if forms]):
            # Words that stand side by side in one language mostly do so in the other.
            if one.end and next_one.start and one.end != next_one.start:
                pair = PAIR | one.end ^ next_one.start
                query.side.setdefault(pair, min(one.share, next_one.share))
        for (left, _), (right, _) in pairwise(wanting):
            _add(query, typed, _forms_of_phrase(self._index, left, right))
        for term in query.side.keys() & query.main:
            del query.side[term]

    def _wanting(self, readings: Sequence[Reading]) -> list[tuple[Reading, list[Form]]]:
        """The first words that may need another form, each with the forms that the bundle has."""
        wanting = []
        for reading in readings:
            # A long chunk is an identifier or a blob, and would fill the cache.
            typed = reading.typed[:_REMEMBERED_CHARS]
            if (forms := self._forms_of(reading.word, typed)) is not None:
                wanting.append((reading, forms))
                if len(wanting) == MAX_WORDS_LOOKED_UP:
                    break
        return wanting


def _forms_of(index: Index, word: Word, typed: str) -> list[Form] | None:
    """None for a word that needs no other form."""
    if (choices := choices_for(word, typed, index)) is None:
        return None
    terms = frozenset(terms_of(word[0])[0])
    return [form for choice in choices for form in _held(choice, typed, terms, index)]


def _forms_of_phrase(index: Index, left: Reading, right: Reading) -> list[Form]:
    space = "" if language_of_word(left.word[0]) == "korean" else " "
    if not (choice := choices_for_phrase(f"{left.word[0]}{space}{right.word[0]}", index)):
        return []
    return _held(choice, f"{left.typed} {right.typed}", frozenset(left.main + right.main), index)


def _held(choice: Choice, typed: str, typed_terms: frozenset[int], index: Index) -> list[Form]:
    """The likeliest candidates that the bundle has, sharing the weight by how much it uses each."""
    options: dict[tuple[int, ...], tuple[float, int, _Terms]] = {}
    for text, prior in choice.candidates.items():
        # A stem of the bundle's is not stemmed again.
        is_stem = text in index.vocabulary.stems
        terms = _terms(text, [(text, Role.PLAIN)] if is_stem else own_analyzer().plain_words(text))
        if holders := index.lookup.fewest_holders(terms.main):
            likelihood, key = prior * holders**WEIGHTS.form_use_power, (*terms.main,)
            if key not in options or likelihood > options[key][0]:
                options[key] = likelihood, holders, terms
    likeliest = sorted(options.values(), key=lambda option: -option[0])[:_FORMS_OF_A_WORD]
    total = sum([likelihood for likelihood, _, _ in likeliest])
    usual_holders = sum([likelihood / total * holders for likelihood, holders, _ in likeliest])
    forms = []
    for likelihood, holders, terms in likeliest:
        share = choice.weight * (likelihood / total) ** WEIGHTS.form_share_power
        if holders < usual_holders:  # A rare form is no better evidence than the word as a whole.
            share *= _rarity(usual_holders, index) / _rarity(holders, index)
        forms.append(_form(choice.reason, typed, typed_terms, terms, share))
    return forms


def _terms(text: str, words: Sequence[Word]) -> _Terms:
    if len(words) == 1:
        main, side, start, end = terms_of(words[0][0])
        share = WEIGHTS.roles[words[0][1]]
        return _Terms(text, dict.fromkeys(main, share), dict.fromkeys(side, share), start, end)
    query = Query.of([(readings_of(words), 1)])
    ends = (query.own[0].start, query.own[-1].end) if words else (0, 0)
    return _Terms(text, query.main, query.side, *ends)


def _form(
    reason: str, typed: str, typed_terms: frozenset[int], terms: _Terms, share: float
) -> Form:
    share = max(round(64 * share), 1) / 64  # A short binary fraction, as every share is.
    main, side = terms.main, terms.side
    return Form(reason, typed, terms.text, typed_terms, main, side, share, terms.start, terms.end)


def _add(query: Query, typed: dict[int, float], forms: Iterable[Form]) -> None:
    """A term that was typed keeps its own share, unless the form only settles how it is read."""
    main, side = query.main, query.side
    for form in forms:
        if form.reason and not typed.keys().isdisjoint(form.terms):
            new = {term: own for term, own in form.terms.items() if term not in typed}
            form = msgspec.structs.replace(form, terms=new)
        share = form.share * max(map(typed.__getitem__, form.typed_terms))
        for term, own in form.terms.items():
            if share * own > main.get(term, 0):
                main[term] = share * own
        for term, own in form.side_terms.items():
            if term not in side:
                side[term] = share * own
        if form.reason and form.terms:
            query.forms.append(form)


def _worth(terms: _Terms) -> float:
    """A longer word has more terms, and must not outweigh the one that was typed."""
    shares = terms.main | terms.side
    return sum(WEIGHTS.term_kinds[term >> KIND_SHIFT] * share for term, share in shares.items())


def _rarity(holders: float, index: Index) -> float:
    return math.log((len(index.documents) + 1) / (holders + 0.5))
