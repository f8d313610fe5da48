"""Other forms that the words of a query may take in this bundle.

A synonym, a translation and a correction all go the same way: those that the bundle has share the
weight of the one word that was typed.
"""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from itertools import islice, pairwise
from typing import NamedTuple

from okf_client.search.index.index import Index
from okf_client.search.index.vocabulary import language_of_word
from okf_client.search.rank.candidates import Candidate, Choice, choices_for, longer_reading
from okf_client.search.rank.query import Form, Query, Reading, readings_of
from okf_client.search.text.analysis import Analyzer
from okf_client.search.text.terms import KIND_SHIFT, PAIR
from okf_client.search.text.words import Role, Word
from okf_client.search.weights import WEIGHTS

MAX_SYNONYMS = 100
MAX_WORDS_LOOKED_UP = 24

_FORMS_OF_A_WORD = 4
_REMEMBERED_WORDS = 2048


class _Found(NamedTuple):
    """A form that the bundle has, and its share of the typed word's weight."""

    reason: str
    text: str
    words: Query
    share: float


class FormFinder:
    def __init__(self, index: Index) -> None:
        self._synonyms = index.synonyms
        self._stems = index.vocabulary.stems
        self._languages = index.languages
        self._forms_of = lru_cache(_REMEMBERED_WORDS)(partial(_forms_of, index))

    def add_forms(self, query: Query, *, only_declared: bool = False) -> None:
        readings = () if only_declared else query.own
        wanting = [*islice(filter(self._may_have_forms, readings), MAX_WORDS_LOOKED_UP)]
        if not (wanting or self._synonyms):
            return
        typed = query.main | query.side
        for said, other in islice(self._synonyms.of(typed), MAX_SYNONYMS):
            words = _as_query(other.words)
            share = min(WEIGHTS.synonym * _worth(_as_query(said.words)) / _worth(words), 1)
            _add(query, typed, said.text, said.terms, _Found("synonym", other.text, words, share))

        likeliest: list[_Found] = []
        for reading in wanting:
            forms = self._forms_of(reading.word, reading.typed)
            for found in forms:
                _add(query, typed, reading.typed, reading.main, found)
            likeliest += forms[:1]
        for one, next_one in pairwise(likeliest):
            # Words that stand side by side in one language mostly do so in the other.
            end, start = one.words.own[-1].end, next_one.words.own[0].start
            if end and start and end != start:
                query.side.setdefault(PAIR | end ^ start, _exact(min(one.share, next_one.share)))
        for left, right in pairwise(wanting):
            stems = (left.word[0], right.word[0])
            phrase = ("" if language_of_word(stems[0]) == "korean" else " ").join(stems)
            for found in self._forms_of((phrase, Role.WHOLE), ""):
                _add(query, typed, f"{left.typed} {right.typed}", left.main + right.main, found)
        stems_asked = (reading.word[0] for reading in readings)
        query.foreign = {s for s in stems_asked if language_of_word(s) not in self._languages}

    def _may_have_forms(self, reading: Reading) -> bool:
        """A word that the bundle has, in the bundle's only language, needs no other form."""
        stem, role = reading.word
        if role == Role.WHOLE:
            return False
        if stem not in self._stems:
            return stem.isalpha()
        if stem.isascii():
            return "korean" in self._languages
        if len(self._languages) > 1 or language_of_word(stem) not in self._languages:
            return True
        return longer_reading(stem, reading.typed, self._stems) is not None


def _forms_of(index: Index, word: Word, typed: str) -> list[_Found]:
    return [found for choice in choices_for(word, typed, index) for found in _held(choice, index)]


def _held(choice: Choice, index: Index) -> list[_Found]:
    """The likeliest candidates that the bundle has, sharing the weight by how much it uses each."""
    options: dict[tuple[int, ...], tuple[float, int, str, Query]] = {}
    for candidate in choice.candidates:
        words = _read(candidate, index)
        if words.main and (holders := min(index.lookup.holders(words.main))):
            option = (
                candidate.prior * holders**WEIGHTS.form_use_power,
                holders,
                candidate.text,
                words,
            )
            options[(*words.main,)] = max(options.get((*words.main,), option), option, key=_first)
    likeliest = sorted(options.values(), key=_first, reverse=True)[:_FORMS_OF_A_WORD]
    total = sum(map(_first, likeliest))
    usual_holders = sum(likelihood / total * holders for likelihood, holders, _, _ in likeliest)
    found = []
    for likelihood, holders, text, words in likeliest:
        share = choice.weight * (likelihood / total) ** WEIGHTS.form_share_power
        # A rare form is no better evidence than the word as a whole is.
        share *= min(_rarity(usual_holders, index) / _rarity(holders, index), 1)
        found.append(_Found(choice.reason, text, words, share))
    return found


def _read(candidate: Candidate, index: Index) -> Query:
    """A stem of the bundle's is not stemmed again."""
    is_stem = candidate.text in index.vocabulary.stems
    return _as_query(
        [(candidate.text, Role.PLAIN)] if is_stem else Analyzer().words_in(candidate.text)
    )


def _add(
    query: Query, typed: dict[int, float], said: str, said_terms: Collection[int], found: _Found
) -> None:
    """A term that was typed keeps its own share, unless the form only settles how it is read."""
    share = found.share * max(typed.get(term, 0) for term in said_terms)
    added = [term for term in found.words.main if term not in typed or not found.reason]
    for term in added:
        query.main[term] = max(query.main.get(term, 0), _exact(share * found.words.main[term]))
        query.side.pop(term, None)
    for term, own_share in found.words.side.items():
        if term not in query.main:
            query.side.setdefault(term, _exact(share * own_share))
    if found.reason and added:
        query.forms.append(
            Form(found.reason, said, found.text, frozenset(said_terms), frozenset(added))
        )


def _as_query(words: Sequence[Word]) -> Query:
    return Query.of([(readings_of(words), 1)])


def _worth(words: Query) -> float:
    """A longer word has more terms, and must not outweigh the one that was typed."""
    shares = words.main | words.side
    return sum(WEIGHTS.term_kinds[term >> KIND_SHIFT] * share for term, share in shares.items())


def _rarity(holders: float, index: Index) -> float:
    return math.log((len(index.documents) + 1) / (holders + 0.5))


def _first(option: tuple[float, int, str, Query]) -> float:
    return option[0]


def _exact(share: float) -> float:
    """A short binary fraction, as every share is."""
    return max(round(64 * share), 1) / 64
