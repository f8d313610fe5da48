"""What one typed word may stand for: a translation, a loanword, or what was meant by a slip."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from okf_client.search.index.index import Index
from okf_client.search.index.vocabulary import language_of_word
from okf_client.search.text import sounds
from okf_client.search.text.english import English
from okf_client.search.text.everyday import SPECIAL, grade_of
from okf_client.search.text.glossary import shipped_glossary
from okf_client.search.text.hangul import as_hangul_keys, as_latin_keys, is_hangul
from okf_client.search.text.slips import english_slips, korean_slips
from okf_client.search.text.terms import CHARACTER, PAIR, terms_of
from okf_client.search.text.words import Role, Word
from okf_client.search.weights import WEIGHTS

_LONGEST_WORD = 30
_SHORTEST_TO_CORRECT = 5
_VARIANT_LIKENESS = 0.8
# The consonants of the suffixes that the stemmer takes off, as from "component" or "container".
_SUFFIX_KEYS = ("", "s", "t", "n", "l", "k", "p", "nt", "sn", "ns", "tp", "pl", "mnt", "nsn", "ts")


class Candidate(NamedTuple):
    """`prior` is how likely the word is to mean this, before the bundle is asked."""

    text: str
    prior: float = 1.0


class Choice(NamedTuple):
    """Candidates that share `weight`. `reason` is what a hit that has one of them says."""

    reason: str
    candidates: list[Candidate]
    weight: float


def choices_for(word: Word, typed: str, index: Index) -> Iterator[Choice]:
    """`typed` is the word as it was written, and empty for two neighbours taken as one phrase."""
    (stem, role), vocabulary = word, index.vocabulary
    language, known = language_of_word(stem), stem in vocabulary.stems
    if longer := longer_reading(stem, typed, vocabulary.stems):
        yield Choice("", [Candidate(longer)], 1 / WEIGHTS.roles[role])
        stem, known = longer, True
    elif role == Role.VERB and typed[: len(stem) + 1] in shipped_glossary():
        stem = typed[: len(stem) + 1]
    if index.languages - {language}:
        at_home = known and language in index.languages
        weight = WEIGHTS.translation_of_known if at_home else WEIGHTS.translation
        for options in _translations(stem, typed if role != Role.LIGHT else "", index):
            yield Choice("translation", options, weight)
    if known or not typed or role == Role.LIGHT:
        return
    if language == "korean" and all(index.lookup.holders(terms_of(stem)[0])):
        return  # The bundle has it inside a longer word.
    if grade_of(stem) == SPECIAL and stem not in shipped_glossary():
        options = _corrections(typed, stem, index) + _other_keyboard_mode(typed)
        yield Choice("correction", options, WEIGHTS.correction)
    elif language in index.languages:
        yield Choice("synonym", _listed(stem, index, translated=False), WEIGHTS.listed_synonym)


def longer_reading(stem: str, typed: str, words: Container[str]) -> str | None:
    """A Korean stem with the first syllable of its ending, if the bundle uses that as a word."""
    longer = typed[: len(stem) + 1]
    return longer if stem >= "가" and longer[:-1] == stem and longer in words else None


def _translations(stem: str, typed: str, index: Index) -> list[list[Candidate]]:
    """The candidates for each part of the word."""
    whole = _listed(stem, index, translated=True)
    if not typed or len(stem) > _LONGEST_WORD:
        return [whole]
    if stem.isascii():
        return [whole + _by_sound(_korean_like(typed.lower() if typed.isalpha() else stem, index))]
    if whole or not is_hangul(stem):
        return [whole]
    heard = _by_sound(_english_like(stem, index)) if grade_of(stem) == SPECIAL else []
    parts = [
        _listed(part, index, translated=True) for part in shipped_glossary().korean_parts(stem)
    ]
    return [heard + parts[0], *parts[1:]] if parts else [heard]


def _listed(key: str, index: Index, *, translated: bool) -> list[Candidate]:
    """The words of the senses that have this one: in the other language, or else in its own."""
    korean = (language_of_word(key) == "korean") != translated
    return [
        Candidate(word, WEIGHTS.later_in_sense**place)
        for glossary in (index.vocabulary, shipped_glossary())
        for sense in glossary.senses(key)
        for place, word in enumerate(sense.korean if korean else sense.english)
    ]


def _by_sound(found: Iterator[tuple[str, float, int]]) -> list[Candidate]:
    """Few consonants fit many words, so the fewer there are, the better the vowels must agree."""
    return [
        Candidate(stem, likeness**4)
        for stem, likeness, consonants in found
        if consonants > 1 and likeness >= WEIGHTS.least_likeness * (1 + 0.7 / consonants)
    ]


def _corrections(typed: str, stem: str, index: Index) -> list[Candidate]:
    """What a word that neither the bundle nor any word list has may have been meant as."""
    if len(typed) > _LONGEST_WORD:
        return []
    if is_hangul(stem):
        found = [*_korean_corrections(stem, index)]
    elif typed.isascii() and typed.isalpha() and typed[1:].islower():
        found = [*_english_corrections(typed.lower(), index)]
    else:
        return []  # A number or an identifier means just what it says.
    return [Candidate(word) for word in dict.fromkeys(found)]


def _other_keyboard_mode(typed: str) -> list[Candidate]:
    """The same keys in the other mode. One syllable, or three letters, could be an accident."""
    if len(typed) > _LONGEST_WORD:
        return []
    if typed.isascii():
        other = as_hangul_keys(typed) or ""
        return [Candidate(other)] if len(other) > 1 else []
    other = as_latin_keys(typed)
    return [Candidate(other)] if len(other) > 3 and other.isalpha() else []


def _english_like(word: str, index: Index) -> Iterator[tuple[str, float, int]]:
    spoken = sounds.sound_of_korean(word)
    key = sounds.sound_key(spoken)
    for suffix in filter(key.endswith, _SUFFIX_KEYS):
        start = key[: len(key) - len(suffix)]
        if suffix and len(start) < 3:
            continue
        for stem, sound in index.vocabulary.by_sound(start, "english"):
            same_part = spoken[: len(sound) + 1] if suffix else spoken
            yield stem, sounds.likeness(same_part, sound) - 0.03 * len(suffix), len(start)


def _korean_like(word: str, index: Index) -> Iterator[tuple[str, float, int]]:
    # Korean borrows a word without its plural or its tense.
    spellings = {word, word.removesuffix("s"), English().stem(word)}
    for spelling in sorted(spellings | {*map(sounds.read_otherwise, spellings)}):
        key = sounds.sound_key(spoken := sounds.sound_of_english(spelling))
        for stem, sound in index.vocabulary.by_sound(key, "korean"):
            if grade_of(stem) == SPECIAL:
                yield stem, sounds.likeness(spoken, sound), len(key)


def _english_corrections(word: str, index: Index) -> Iterator[str]:
    stem, stems = English().stem, index.vocabulary.stems
    # The stemmer leaves the plural of a short word alone.
    yield from (
        other for other in (word.removesuffix("s"), f"{word}s") if other in stems and len(other) > 2
    )
    if len(word) < _SHORTEST_TO_CORRECT:
        return
    for other in english_slips(word):
        if (its_stem := stem(other)) in stems:
            # A slip in the suffix may make no word, though its stem is right.
            yield its_stem if word.startswith(its_stem) else other
    for cut in range(2, len(word) - 1):
        left, right = stem(word[:cut]), stem(word[cut:])
        if left in stems and right in stems:
            pair = PAIR | terms_of(left)[3] ^ terms_of(right)[2]
            yield from [f"{word[:cut]} {word[cut:]}"] * bool(index.lookup.holders([pair])[0])


def _korean_corrections(word: str, index: Index) -> Iterator[str]:
    stems = index.vocabulary.stems
    used = index.lookup.holders([CHARACTER | ord(syllable) for syllable in word])
    for place in range(len(word)):
        # Most words of two syllables are one letter away from another real word.
        if len(word) > 2 or (len(word) == 2 and not used[place] and _is_odd(word[place])):
            yield from (other for other in korean_slips(word, place) if other in stems)
    if len(word) > 2 and (spoken := sounds.sound_of_korean(word)):
        # Loanwords are spelled in several ways, such as 컨텐츠 and 콘텐츠.
        for stem, sound in index.vocabulary.by_sound(sounds.sound_key(spoken), "korean"):
            if len(stem) > 2 and sounds.likeness(spoken, sound) >= _VARIANT_LIKENESS:
                yield stem


def _is_odd(syllable: str) -> bool:
    return syllable not in shipped_glossary().syllables
