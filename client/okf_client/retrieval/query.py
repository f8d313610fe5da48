"""A query as weighted terms. It is only ever text: nothing in it is an operator."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

from okf_client.retrieval import terms
from okf_client.retrieval.analysis import Analyzer, chunks
from okf_client.retrieval.lexicon import Role, Word

MAX_WORDS = 256
MAX_CHARS = 200_000
MAX_HINTS = 8
HINT_WEIGHT = 0.5

# By role: plain, topic, whole, verb, light.
_ROLE_WEIGHTS = [1.0, 1.25, 1.0, 0.7, 0.5]
_BACKGROUND_WEIGHT = 0.5
_JOINED_WEIGHT = 1.0
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s+|\n")
_PARTICLES = frozenset([b"on", b"in", b"up", b"out", b"off", b"over", b"down", b"back"])
_SHORT_CHARS = 1000
_SMALL_TALK_WORDS = 8
_MAX_CHUNK_BYTES = 3 * MAX_WORDS

_T = TypeVar("_T")


class Query:
    """`main` holds the terms that make a real match, and `side` those that only add to one.

    `words` has each stem's weight, and `topic` the main terms of the query without its hints.
    """

    __slots__ = ("_own_words", "analyzer", "main", "side", "text", "topic", "words")

    def __init__(self, text: str, hints: Sequence[str] = ()) -> None:
        self.text = text = _clipped(text)
        self.analyzer = Analyzer()
        self.main: dict[int, float] = {}
        self.side: dict[int, float] = {}
        self.words: dict[str, float] = {}
        self._add_text(text, 1.0)
        self._own_words = len(self.words)
        self.topic = tuple(self.main)
        for hint in hints[:MAX_HINTS]:
            self._add_text(_clipped(hint), HINT_WEIGHT)

    def _add_text(self, text: str, weight: float) -> None:
        read = [(self._read(part), share * weight) for part, share in _by_importance(text)]
        roles = [role for (words, _), _ in read for _, role in words]
        if len(roles) <= _SMALL_TALK_WORDS and self.analyzer.is_small_talk(text):
            return
        # Verbs and light words make a match only in a query that has nothing better.
        weakest = max(min(roles, default=0), Role.WHOLE)
        for (words, joined), share in read:
            self.add_words(words, share, weakest)
            for stem in joined:
                self.main.setdefault(terms.main_terms(stem)[0], share * _JOINED_WEIGHT)
                self.words.setdefault(stem, share)

    def share_of(self, term: int) -> float:
        """The weight of the word that gave this term, or 0."""
        weight = self.main.get(term) or self.side.get(term, 0)
        return weight and weight / terms.KIND_WEIGHTS[term >> terms.KIND_SHIFT]

    def _read(self, text: str) -> tuple[list[Word], list[str]]:
        """The words, and what neighbours spell together: "roll back" should find "rollback"."""
        found = chunks(text)
        if len(text) > _SHORT_CHARS:
            # In a pasted log most words repeat, and times and counters say nothing.
            found = [*dict.fromkeys(found)]
            if len(found) > MAX_WORDS:
                found = _both_ends([chunk for chunk in found if not chunk[:1].isdigit()] or found)
            found = [chunk[:_MAX_CHUNK_BYTES].decode(errors="ignore").encode() for chunk in found]
        each = [*map(self.analyzer.words, found)]
        words = _both_ends([word for words in each for word in words])
        joined = []
        for (left, has_left), (right, has_right) in pairwise(zip(found, each, strict=True)):
            if has_left or has_right:
                both = (left + right).rstrip(b".:").lower()
                if (
                    both.isalnum()
                    and (has_left or left.lower() == b"on")
                    and (has_right or right.lower() in _PARTICLES)
                ):
                    joined.append(self.analyzer.english.stem(both.decode()))
        return words, joined

    def add_words(self, words: Iterable[Word], share: float, weakest: int = Role.LIGHT) -> None:
        """A term counts once, with the weight that it is first given."""
        side, kind_weights, shift = self.side, terms.KIND_WEIGHTS, terms.KIND_SHIFT
        pair_weight = kind_weights[terms.PAIR >> shift] * share
        last_end = 0
        for stem, role in words:
            weight = _ROLE_WEIGHTS[role] * share
            self.words.setdefault(stem, weight)
            main = terms.main_terms(stem)
            target = self.main if role <= weakest else side
            for term in main:
                target.setdefault(term, weight * kind_weights[term >> shift])
            for term in terms.side_terms(stem):
                side.setdefault(term, weight * kind_weights[term >> shift])
            if role != Role.WHOLE:
                start, end = terms.ends(stem, main)
                if start and last_end:
                    side.setdefault(terms.PAIR | last_end ^ start, pair_weight)
                last_end = end


def _by_importance(text: str) -> list[tuple[str, float]]:
    """In a message of several sentences, the questions count for more than the story."""
    if "?" in text and len(text) <= _SHORT_CHARS:
        sentences = _SENTENCE_END.split(text.strip())
        story = " ".join(sentence for sentence in sentences if not sentence.endswith("?"))
        if story and len(story) < len(text) and (asked := [s for s in sentences if s[-1:] == "?"]):
            return [(" ".join(asked), 1.0), (story, _BACKGROUND_WEIGHT)]
    return [(text, 1.0)]


def _clipped(text: str) -> str:
    half = MAX_CHARS // 2
    return text if len(text) <= MAX_CHARS else f"{text[:half]}\n{text[-half:]}"


def _both_ends(items: list[_T]) -> list[_T]:
    """The question stands before a pasted log or after it."""
    half = MAX_WORDS // 2
    return items if len(items) <= MAX_WORDS else items[:half] + items[-half:]
