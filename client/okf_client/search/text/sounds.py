"""Spells English words and Korean loanwords alike: 컨테이너 and "container" both by their sound."""

import re
from functools import cache

from okf_client.search.text.hangul import FINALS, INITIALS, VOWELS, letters

# Korean has one letter for r and l, for p and f and for b and v. It adds ㅡ between consonants.
_INITIAL_SOUNDS = "g k n d t l m b p s s - j j c k t p h".split()  # noqa: SIM905
_VOWEL_SOUNDS = "a a ia ie e e ie ie o ua ue ue io u ue ue ui u - ui i".split()  # noqa: SIM905
_FINAL_SOUNDS = dict(zip(" ㄱㄴㄹㅁㅂㅅㅇ", "-knlmptn", strict=True))
# The spelling rules for loanwords use no other final, and none of these letters.
_NATIVE_LETTERS = frozenset("ㄲㄸㅃㅆㅉㅢㅒ")

# Applied in order. A pattern that begins with a plain character is found ten times as fast.
_SPELLINGS = [
    (r"[ts]+ion", "sien"),
    (r"ture?\b", "ce"),
    (r"ph", "p"),
    (r"f", "p"),
    (r"igh", "ai"),
    (r"\nkn", "\nn"),
    (r"\nwr", "\nr"),
    (r"\nwh", "\nw"),
    (r"sch", "sk"),
    (r"che\b|sh|th|c(?=[eiy])", "s"),
    (r"ch(?=[rnl])|ck|c(?!h)|q", "k"),
    (r"tch", "c"),
    (r"ch", "c"),
    (r"ts\b", "c"),
    (r"dge\b", "j"),
    (r"ge\b", "j"),
    (r"z", "j"),
    (r"x", "ks"),
    (r"ng\b", "n"),
    (r"e\b(?<=[^aeiou\n]e)", ""),
    (r"ow", "o"),
    (r"r(?<=[aeiou]r)(?![aeiouyr])", ""),
    (r"r", "l"),
    (r"v", "b"),
    (r"y", "i"),
    (r"e[ea]", "i"),
    (r"w", "u"),
    (r"oo", "u"),
]
_DOUBLED = re.compile(r"([a-z])(?=\1)")
# Voicing and the hissing sounds vary between spellings, so they do not count for a key.
_CLASSES = str.maketrans("gdbjc", "ktpss", "aeiouh")
_SOFT_G = re.compile(r"g(?=[eiy])")


def sound_of_english(words: str) -> str:
    """Also takes many lower-case words, one to a line, which is much faster than one by one."""
    words = f"\n{words}"
    for pattern, sound in _spellings():
        words = pattern.sub(sound, words)
    return _DOUBLED.sub("", words[1:])


def readings_of_english(words: list[str]) -> tuple[list[str], str]:
    """Each word once for every way to read it, and those sounds, one to a line."""
    others = read_otherwise("\n".join(words)).split("\n")
    differing = {word: other for word, other in zip(words, others, strict=False) if other != word}
    return [*words, *differing], sound_of_english("\n".join([*words, *differing.values()]))


def sound_of_korean(word: str) -> str:
    """Empty for a word that cannot be a loanword."""
    sounds = [*map(_syllable_sound, word)]
    return "" if "" in sounds else _DOUBLED.sub("", "".join(sounds).replace("-", ""))


def read_otherwise(words: str) -> str:
    """Spelling does not tell the g of "engine" from that of "login", and th may be s or t."""
    return _SOFT_G.sub("j", words).replace("th", "t")


def sound_key(sounds: str) -> str:
    """The consonants, which a loanword keeps more faithfully than its vowels."""
    return _DOUBLED.sub("", sounds.translate(_CLASSES))


def likeness(one: str, other: str) -> float:
    """The share of their letters that is in their longest common subsequence.

    The method is Allison and Dix's, with one bit for each letter of `one`.
    """
    places: dict[str, int] = {}
    for place, letter in enumerate(one):
        places[letter] = places.get(letter, 0) | 1 << place
    matched = 0
    for letter in other:
        either = places.get(letter, 0) | matched
        matched = either & ~(either - (matched << 1 | 1))
    return 2 * matched.bit_count() / (len(one) + len(other) or 1)


@cache
def _spellings() -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern), sound) for pattern, sound in _SPELLINGS]


@cache
def _syllable_sound(syllable: str) -> str:
    initial, vowel, final = letters(syllable)
    if FINALS[final] not in _FINAL_SOUNDS or {INITIALS[initial], VOWELS[vowel]} & _NATIVE_LETTERS:
        return ""
    return _INITIAL_SOUNDS[initial] + _VOWEL_SOUNDS[vowel] + _FINAL_SOUNDS[FINALS[final]]
