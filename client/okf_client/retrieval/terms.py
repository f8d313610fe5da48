"""The terms that a word is indexed and searched by.

A term is a 40-bit number: three bits for its kind, then its characters or a hash of them. So there
is no vocabulary to keep, grow or clean, and indexes merge by sorting.
"""

from typing import Final

KIND_SHIFT: Final = 37
TERM_BITS: Final = 40

# Sharing one of the first two kinds is a real match. The next five only reorder real matches.
STEM: Final = 0 << KIND_SHIFT
BIGRAM: Final = 1 << KIND_SHIFT
PREFIX: Final = 2 << KIND_SHIFT
FIRST_SYLLABLE: Final = 3 << KIND_SHIFT
FIRST_BIGRAM: Final = 4 << KIND_SHIFT
CHARACTER: Final = 5 << KIND_SHIFT
PAIR: Final = 6 << KIND_SHIFT
EXACT: Final = 7 << KIND_SHIFT

KIND_WEIGHTS = [1.0, 0.45, 0.3, 0.3, 0.2, 0.3, 0.35, 0.0]

_PRIME = 2**37 - 25
_SCRAMBLE = 84_941_944_619
_CHARACTER_BITS = 18
_PREFIX_CHARS = 4


def main_terms(stem: str) -> list[int]:
    """The terms that make a real match."""
    if is_spelled(stem):
        return [_hashed(stem)]
    codes = [*map(ord, stem)]
    if len(codes) == 1:
        return [_hashed(stem) if _is_hangul(stem) else CHARACTER | codes[0]]
    return [BIGRAM | codes[i - 1] << _CHARACTER_BITS | codes[i] for i in range(1, len(codes))]


def side_terms(stem: str) -> list[int]:
    """The terms that related words share."""
    if is_spelled(stem):
        related = len(stem) >= _PREFIX_CHARS and stem.isalpha()
        return [PREFIX | _hashed(stem[:_PREFIX_CHARS])] if related else []
    terms = [CHARACTER | ord(character) for character in stem]
    if not _is_hangul(stem):
        return terms if len(stem) > 1 else []
    terms.append(FIRST_SYLLABLE | ord(stem[0]))
    if len(stem) > 1:
        terms.append(FIRST_BIGRAM | ord(stem[0]) << _CHARACTER_BITS | ord(stem[1]))
    return terms


def ends(stem: str, terms: list[int]) -> tuple[int, int]:
    """A pair's term is `PAIR | (one word's end ^ the next one's start)`.

    English pairs match in either order. Korean ones join two syllables, whatever the spacing
    around them. A pair with a 0 in it is left out: Chinese and Japanese bigrams overlap already.
    """
    if is_spelled(stem):
        return terms[0], terms[0]
    if _is_hangul(stem):
        return ord(stem[0]), ord(stem[-1]) << _CHARACTER_BITS
    return 0, 0


def exact_term(form: str) -> int:
    return EXACT | _hashed(form)


def is_spelled(stem: str) -> bool:
    """Whether the stem is matched whole, as in English, and not by its pairs of characters."""
    first = stem[0]
    return first < "\u0e00" or not (first >= "\u3005" or first < "\u10a0" or "ក" <= first <= "៿")


def _is_hangul(stem: str) -> bool:
    return "가" <= stem[0] <= "힣"


def _hashed(text: str) -> int:
    # Python's own hash differs between processes, and two agents must rank alike.
    return int.from_bytes(text.encode(errors="replace")) * _SCRAMBLE % _PRIME
