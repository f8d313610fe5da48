"""A query as weighted terms. It is only ever text: nothing in it is an operator."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain

import msgspec

from okf_client.search.text.analysis import OPERATOR, chunks, own_analyzer
from okf_client.search.text.cues import is_small_talk
from okf_client.search.text.everyday import grade_of
from okf_client.search.text.terms import PAIR, terms_of
from okf_client.search.text.words import Role, Word
from okf_client.search.weights import WEIGHTS

MAX_WORDS = 256
MAX_CHARS = 200_000
MAX_HINTS = 8

_WHOLE = Role.WHOLE
_PARTICLES = frozenset([b"up", b"out", b"off", b"over", b"down", b"back"])
_HANGUL_LEAD_BYTES = b"\xea\xeb\xec\xed"
_FEW_WORDS = 4
_TIMESTAMP = re.compile(r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,:+Z-]*")
_LONE_OPERATOR = re.compile(rf"\s({OPERATOR})(?=[?가-힣]?(?:\s|$))")
_SHORT_CHARS = 1000
_REMEMBERED_CHUNKS = 4096
_REMEMBERED_BYTES = 48


class Reading(msgspec.Struct, gc=False):
    """A word, what `terms_of` gives for it, how far it is from everyday speech, and its chunk."""

    word: Word
    main: list[int]
    side: list[int]
    start: int
    end: int
    grade: int
    typed: str


class Form(msgspec.Struct, gc=False):
    """A word that stands in for a typed one, at a `share` of its weight.

    `reason` is what a hit that has it says. `start` and `end` are as `terms_of` gives them.
    """

    reason: str
    typed: str
    found: str
    typed_terms: frozenset[int]
    terms: dict[int, float]
    side_terms: dict[int, float]
    share: float
    start: int
    end: int


class Query(msgspec.Struct, gc=False):
    """Terms with their shares. `main` ones make a real match, and `side` ones only add to one.

    `own` are the words that were typed. The terms include those of hints and of `forms`.
    """

    text: str
    main: dict[int, float]
    side: dict[int, float]
    own: list[Reading]
    forms: list[Form] = []

    @classmethod
    def of(cls, parts: list[tuple[list[Reading], float]], text: str = "") -> "Query":
        """A term counts once, at the share of the last part that has it."""
        main: dict[int, float] = {}
        faint: dict[int, float] = {}
        side: dict[int, float] = {}
        own: list[Reading] = []
        last_end = 0
        for readings, share in parts:
            own += readings
            for reading in readings:
                role = reading.word[1]
                weight = WEIGHTS.roles[role] * share
                target = main if role <= _WHOLE else faint
                for term in reading.main:
                    target[term] = weight
                for term in reading.side:
                    side[term] = weight
                if role != _WHOLE:
                    if reading.start and last_end:
                        side[PAIR | last_end ^ reading.start] = share
                    last_end = reading.end
        # Verbs and light words make a match only in a query that has nothing better.
        if main and faint:
            side |= faint
        for term in side.keys() & (main or faint):
            del side[term]
        return cls(text, main or faint, side, own)

    @property
    def words(self) -> list[Word]:
        return [reading.word for reading in self.own]


class QueryReader:
    """Remembers the terms of recent words, since analysing them takes a third of a search."""

    def __init__(self) -> None:
        self._remembered = lru_cache(_REMEMBERED_CHUNKS)(_read_chunk)

    def read(self, text: str, hints: Sequence[str] = ()) -> Query:
        query = self._read(text)
        for hint in hints[:MAX_HINTS]:
            more = self._read(hint)
            query.main = {term: WEIGHTS.hint * w for term, w in more.main.items()} | query.main
            side = {
                term: WEIGHTS.hint * w for term, w in more.side.items() if term not in query.main
            }
            query.side = side | {t: w for t, w in query.side.items() if t not in query.main}
        return query

    def _read(self, text: str) -> Query:
        if len(text) > _SHORT_CHARS:
            half = MAX_CHARS // 2
            text = text if len(text) <= MAX_CHARS else f"{text[:half]}\n{text[-half:]}"
            return Query.of([(_read_pasted(text), 1.0)], text)
        if is_small_talk(text):
            return Query(text, {}, {}, [])
        parts = []
        for sentences, share in _by_importance(_as_meant(text)):
            found = chunks(sentences)
            if not found:
                continue
            read = self._remembered if max(map(len, found)) <= _REMEMBERED_BYTES else _read_chunk
            each = [*map(read, found)]
            readings = [*chain.from_iterable(each)]
            if len(found) > 2 and found[-1][0] in _HANGUL_LEAD_BYTES:
                half = sum(map(len, each[: (len(each) + 1) // 2]))
                parts += [
                    (readings[:half], share),
                    (readings[half:], share * WEIGHTS.korean_predicate),
                ]
            else:
                parts.append((readings, share))
            if not _PARTICLES.isdisjoint(found) or (len(found) <= _FEW_WORDS and text.isascii()):
                parts.insert(0, (_read_joined(found, each, read), share))
        return Query.of(parts, text)


def readings_of(words: Iterable[Word], typed: str = "") -> list[Reading]:
    return [
        Reading(word, *terms_of(word[0]), grade_of(word[0]), typed or word[0]) for word in words
    ]


def _read_chunk(chunk: bytes) -> list[Reading]:
    return readings_of(_likely(own_analyzer().words(chunk)), chunk.strip(b"-_./:'").decode())


def _likely(words: list[Word]) -> list[Word]:
    """A Korean noun's longer reading is left to `forms`, which asks the bundle about it."""
    if len(words) < 2:
        return words
    return [
        word
        for before, word in zip([("", Role.PLAIN), *words], words, strict=False)
        if not (
            word[1] == _WHOLE and word[0] >= "가" and len(before[0]) > 1 and before[1] == Role.PLAIN
        )
    ]


def _as_meant(text: str) -> str:
    """A lone operator is code, a log's times are no words, and shouting marks no keyword."""
    text = _TIMESTAMP.sub(" ", text) if ":" in text else text
    if text.isupper() and text.count(" ") >= _FEW_WORDS - 1:
        return text.lower()
    return _LONE_OPERATOR.sub(lambda lone: f"{lone[0][0]}`{lone[1]}`", f" {text}")[1:]


def _read_joined(
    found: list[bytes], each: list[list[Reading]], read: Callable[[bytes], list[Reading]]
) -> list[Reading]:
    """Two neighbours may spell one word: "roll back" should find "rollback"."""
    joined: list[Reading] = []
    for place in range(1, len(found)):
        if len(found) <= _FEW_WORDS or found[place] in _PARTICLES:
            left, right = found[place - 1].lower(), found[place].lower().rstrip(b".:")
            both = left + right
            telling = (each[place - 1] or left == b"on") and (
                each[place] or right in (b"in", b"on")
            )
            if telling and both.isalnum():
                joined += [
                    msgspec.structs.replace(
                        one, word=(one.word[0], _WHOLE), side=[], start=0, end=0
                    )
                    for one in read(both)[-1:]
                    if one.word[1] <= _WHOLE
                ]
    return joined


def _read_pasted(text: str) -> list[Reading]:
    """In a log most words repeat, counters say nothing, and the question is at one end."""
    half, analyzer = MAX_WORDS // 2, own_analyzer()
    found = [*dict.fromkeys(chunks(_as_meant(text)))]
    if len(found) > MAX_WORDS:
        found = [chunk for chunk in found if not chunk[:1].isdigit()] or found
    if len(found) > MAX_WORDS:
        found = found[:half] + found[-half:]
    cut = (chunk[: 3 * MAX_WORDS].decode(errors="ignore").encode() for chunk in found)
    words = [word for chunk in cut for word in _likely(analyzer.words(chunk))]
    if len(words) > MAX_WORDS:
        words = [*dict.fromkeys(words)]
    return readings_of(words if len(words) <= MAX_WORDS else words[:half] + words[-half:])


def _by_importance(text: str) -> list[tuple[str, float]]:
    """In a message of several sentences, the questions count for more than the story."""
    first = -1 if "`" in text else text.find("?")  # In code, it asks nothing.
    if first < 0 or (first == len(text) - 1 and not (". " in text or "! " in text or "\n" in text)):
        return [(text, 1.0)]
    *questions, story = text.split("?")
    asked = ""
    for piece in questions:
        start = max(piece.rfind(". "), piece.rfind("! "), piece.rfind("\n")) + 1
        story, asked = story + " " + piece[:start], asked + " " + piece[start:]
    return [(text, 1.0)] if story.isspace() else [(story, WEIGHTS.story), (asked, 1.0)]
