"""Korean and English words that translate each other: the shipped ones, and those pages teach."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from okf_client.search.text.analysis import own_analyzer
from okf_client.search.text.hangul import FINALS, VOWELS, letters, syllable

_LONGEST_KOREAN = 8
# The vowel that a verb's last one becomes before -아 or -어, as 바꾸 does in 바꿔.
_CONTRACTIONS = {"ㅜ": "ㅝ", "ㅗ": "ㅘ", "ㅣ": "ㅕ", "ㅡ": "ㅓㅏ", "ㅚ": "ㅙ"}
_VERB_MARK = re.compile(r"[다*](?=,|$)")
# A page that writes 롤백(rollback) or rollback (롤백) teaches that pair.
_IN_BRACKETS = re.compile(
    r"\(([A-Za-z][a-z]{2,20}(?:[ -][A-Za-z]{2,20}){0,2}|[A-Z]{2,8}|[가-힣]{2,12})\)"
)
_WORDS_BEFORE = re.compile(r"(?:[가-힣]+ ){0,2}[가-힣]{2,12} ?\Z|\b[A-Za-z]{3,20} ?\Z")


class Sense(NamedTuple):
    """The words for one meaning, commonest first. A Korean verb is given as its stem."""

    korean: tuple[str, ...]
    english: tuple[str, ...]


Taught: TypeAlias = tuple[str, str]
"""A Korean noun and an English one, which a page gives as translations of each other."""


class Glossary:
    """Senses by a Korean word without its spaces, or by an English word's stems."""

    def __init__(self, lines: Iterable[str]) -> None:
        """Each line is a sense as `glossary.txt` has it. Other lines are left out."""
        self._lines = [line for line in lines if " = " in line]

    @cached_property
    def syllables(self) -> frozenset[str]:
        return frozenset("".join(self._by_korean))

    def __contains__(self, key: str) -> bool:
        return bool(self._lines_of(key))

    def senses(self, key: str) -> list[Sense]:
        return [*map(_parsed, self._lines_of(key))]

    def korean_parts(self, word: str) -> list[str]:
        """The listed words that make up a compound, or that a word with an ending begins with."""
        parts: list[str] = []
        start = 0
        while start < len(word) and word not in self:
            ends = range(min(len(word), start + _LONGEST_KOREAN), start + 1, -1)
            if (end := next((e for e in ends if word[start:e] in self), None)) is None:
                return parts
            parts.append(word[start:end])
            start = end
        return parts or [word]

    def _lines_of(self, key: str) -> tuple[str, ...]:
        return (self._by_english if key < "가" else self._by_korean).get(key, ())

    @cached_property
    def _by_korean(self) -> dict[str, tuple[str, ...]]:
        return self._by_key(0, _korean_keys)

    @cached_property
    def _by_english(self) -> dict[str, tuple[str, ...]]:
        return self._by_key(1, lambda word: [_english_key(word)])

    def _by_key(self, side: int, keys_of: Callable[[str], list[str]]) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        for line in self._lines:
            for word in line.split(" = ")[side].split(", "):
                for key in keys_of(word):
                    if line not in (known := found.get(key, ())):
                        found[key] = (*known, line)
        return found


@cache
def shipped_glossary() -> Glossary:
    """Loaded by the first query that needs it."""
    text = Path(__file__).with_name("glossary.txt").read_text(encoding="utf-8")
    return Glossary(text.splitlines())


def taught_in(texts: Sequence[str]) -> list[Taught]:
    if all(map(str.isascii, texts)):
        return []
    text = "\n".join(texts)
    pairs: dict[Taught, None] = {}
    for inside in _IN_BRACKETS.finditer(text):
        before = _WORDS_BEFORE.search(text[max(inside.start() - 40, 0) : inside.start()])
        if before and before[0].isascii() != inside[1].isascii():
            english, korean = sorted((before[0].strip(), inside[1]))
            words = korean.split()[-len(re.split("[ -]", english)) :]
            pairs[" ".join(words), english] = None
    return [*pairs]


def keys_of_taught(pair: Taught) -> tuple[str, str]:
    korean, english = pair
    return korean.replace(" ", ""), _english_key(english)


def _parsed(line: str) -> Sense:
    korean, english = line.split(" = ")
    return Sense(tuple(_VERB_MARK.sub("", korean).split(", ")), tuple(english.split(", ")))


def _english_key(word: str) -> str:
    return " ".join(map(own_analyzer().english.stem, word.lower().replace("-", " ").split()))


def _korean_keys(word: str) -> list[str]:
    if word[-1] == "다":
        return _conjugated(word[:-1])
    return [word.removesuffix("*").replace(" ", "")]


def _conjugated(stem: str) -> list[str]:
    """A verb's stem, and what its last syllable becomes when an ending merges with it."""
    stem = stem.replace(" ", "")
    if not stem or not "가" <= stem[-1] <= "힣":
        return [stem]
    initial, vowel, final = letters(stem[-1])
    if FINALS[final] not in " ㄹ" or len(stem) == 1:
        return [stem]
    forms = [syllable(initial, vowel, FINALS.index(letter)) for letter in " ㄴㄹㅁㅂㅆ"]
    for merged in _CONTRACTIONS.get(VOWELS[vowel], ""):
        forms += [syllable(initial, VOWELS.index(merged), FINALS.index(f)) for f in " ㅆ"]
    return [stem[:-1] + form for form in forms]
