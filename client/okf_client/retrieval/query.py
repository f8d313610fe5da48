"""A query as weighted terms. It is only ever text: nothing in it is an operator."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec

from okf_client.retrieval.analysis import Analyzer, chunks
from okf_client.retrieval.lexicon import Role, Word
from okf_client.retrieval.small_talk import may_be_courtesy
from okf_client.retrieval.terms import PAIR, terms_of

MAX_WORDS = 256
MAX_CHARS = 200_000
MAX_HINTS = 8
HINT_WEIGHT = 0.5

# Every share is a short binary fraction. Sums are then exact in any order, so equal documents tie.
# By role: plain, whole, verb, light.
_ROLE_WEIGHTS = [1.0, 0.5, 0.75, 0.5]
_STORY_WEIGHT = 0.5
_PARTICLES = frozenset([b"up", b"out", b"off", b"over", b"down", b"back"])
_PREDICATE_WEIGHT = 0.8125
_HANGUL_LEAD_BYTES = b"\xea\xeb\xec\xed"
_FEW_WORDS = 4
_SHORT_CHARS = 1000
_REMEMBERED_CHUNKS = 1024
_REMEMBERED_BYTES = 48


class Weighed(msgspec.Struct, gc=False):
    """The terms of a few words. `faint` holds the main terms of verbs and light words."""

    main: dict[int, float]
    faint: dict[int, float]
    side: dict[int, float]
    start: int
    end: int
    words: Sequence[Word]
    share: float


class Query(msgspec.Struct, gc=False):
    """`main` holds the terms that make a real match, and `side` those that only add to one.

    `own` is the query without its hints. `parts` has those too, and is where the terms came from.
    """

    text: str
    main: dict[int, float]
    side: dict[int, float]
    own: Sequence[Weighed]
    parts: list[Weighed]

    @property
    def words(self) -> list[Word]:
        return [word for part in self.own for word in part.words]

    def share_of(self, term: int) -> float:
        """The weight of the word that gave this term, or 0."""
        return self.main.get(term) or self.side.get(term, 0)


class QueryReader:
    """Remembers the terms of recent words, since analysing them takes a third of a search."""

    def __init__(self) -> None:
        self._remembered = lru_cache(_REMEMBERED_CHUNKS)(_weigh_chunk)

    def read(self, text: str, hints: Sequence[str] = ()) -> Query:
        query = self._read(text, 1.0)
        for hint in hints[:MAX_HINTS]:
            more = self._read(hint, HINT_WEIGHT)
            query.main, query.side = more.main | query.main, more.side | query.side
            query.parts[:0] = more.parts
        return query

    def _read(self, text: str, weight: float) -> Query:
        """A term counts once, however often it is repeated."""
        if len(text) > MAX_CHARS:
            text = f"{text[: MAX_CHARS // 2]}\n{text[-MAX_CHARS // 2 :]}"
        main: dict[int, float] = {}
        faint: dict[int, float] = {}
        side: dict[int, float] = {}
        every_part: list[Weighed] = []
        for sentences, share in _by_importance(text):
            share *= weight
            parts = self._parts(sentences, share)
            last_end = 0
            for part in parts:
                main |= part.main
                side |= part.side
                if part.faint:
                    faint |= part.faint
                if last_end and part.start:
                    side[PAIR | last_end ^ part.start] = share
                last_end = part.end
            every_part += parts
        if _is_small_talk(text, every_part):
            return Query(text, {}, {}, (), [])
        # Verbs and light words make a match only in a query that has nothing better.
        if main:
            side |= faint
        return Query(text, main or faint, side, tuple(every_part), every_part)

    def _parts(self, text: str, share: float) -> list[Weighed]:
        found = chunks(text)
        if len(text) > _SHORT_CHARS:
            return _pasted_parts(found, share)
        short = not found or max(map(len, found)) <= _REMEMBERED_BYTES
        shares = [share] * len(found)
        if len(found) > 2 and found[-1][0] in _HANGUL_LEAD_BYTES:
            # Korean names its subject first, and ends on what is asked or done.
            shares[-(len(found) // 2) :] = [share * _PREDICATE_WEIGHT] * (len(found) // 2)
        each = [*map(self._remembered if short else _weigh_chunk, found, shares)]
        parts = [*filter(None, each)]
        few = len(found) <= _FEW_WORDS and text.isascii()
        if few or not _PARTICLES.isdisjoint(found):
            for place in range(1, len(found)):
                if found[place] in _PARTICLES or few:
                    parts += self._joined(found, each, place, share)
        return parts

    def _joined(
        self, found: list[bytes], each: list[Weighed | None], place: int, share: float
    ) -> list[Weighed]:
        """Two neighbours may spell one word: "roll back" should find "rollback"."""
        left, right = found[place - 1].lower(), found[place].lower().rstrip(b".:")
        both = left + right
        if not (each[place - 1] or left == b"on") or not (each[place] or right in (b"in", b"on")):
            return []
        short = both.isalnum() and len(both) <= _REMEMBERED_BYTES
        joined = self._remembered(both, share, True) if short else None
        return [joined] if joined else []


def weigh(words: Sequence[Word], share: float) -> Weighed:
    main: dict[int, float] = {}
    faint: dict[int, float] = {}
    side: dict[int, float] = {}
    first_start = last_end = 0
    for stem, role in words:
        weight = _ROLE_WEIGHTS[role] * share
        its_main, its_side, start, end = terms_of(stem)
        target = main if role <= Role.WHOLE else faint
        for term in its_main:
            target[term] = weight
        for term in its_side:
            side[term] = weight
        if role != Role.WHOLE:
            if start and last_end:
                side[PAIR | last_end ^ start] = share
            first_start, last_end = first_start or start, end
    return Weighed(main, faint, side, first_start, last_end, words, share)


def weighted_stems(parts: Iterable[Weighed]) -> dict[str, float]:
    return {stem: _ROLE_WEIGHTS[role] * part.share for part in parts for stem, role in part.words}


def _weigh_chunk(chunk: bytes, share: float, joined: bool = False) -> Weighed | None:
    words = Analyzer().words(chunk)
    if joined:
        words = [(stem, Role.WHOLE) for stem, role in words if role == Role.PLAIN]
    return weigh(words, share) if words else None


def _pasted_parts(found: list[bytes], share: float) -> list[Weighed]:
    """In a log most words repeat, counters say nothing, and the question is at one end."""
    half, analyzer = MAX_WORDS // 2, Analyzer()
    found = [*dict.fromkeys(found)]
    if len(found) > MAX_WORDS:
        found = [chunk for chunk in found if not chunk[:1].isdigit()] or found
    if len(found) > MAX_WORDS:
        found = found[:half] + found[-half:]
    cut = (chunk[: 3 * MAX_WORDS].decode(errors="ignore").encode() for chunk in found)
    words = [word for chunk in cut for word in analyzer.words(chunk)]
    if len(words) > MAX_WORDS:
        words = [*dict.fromkeys(words)]
    return [weigh(words if len(words) <= MAX_WORDS else words[:half] + words[-half:], share)]


def _by_importance(text: str) -> list[tuple[str, float]]:
    """In a message of several sentences, the questions count for more than the story."""
    *questions, story = text.split("?")
    if not questions or len(text) > _SHORT_CHARS:
        return [(text, 1.0)]
    asked = ""
    for piece in questions:
        start = max(piece.rfind(". "), piece.rfind("! "), piece.rfind("\n")) + 1
        story, asked = story + " " + piece[:start], asked + " " + piece[start:]
    return [(text, 1.0)] if story.isspace() else [(story, _STORY_WEIGHT), (asked, 1.0)]


def _is_small_talk(text: str, parts: Sequence[Weighed]) -> bool:
    # One word that no courtesy has is enough to tell, at a tenth of the cost.
    for part in parts:
        if part.main:
            if not may_be_courtesy(part.words[0][0]):
                return False
            break
    return Analyzer().is_small_talk(text)
