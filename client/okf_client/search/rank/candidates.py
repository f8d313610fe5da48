"""What one typed word may stand for: a translation, a loanword, or what was meant by a slip."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import msgspec

from okf_client.search.index.count_table import CountTable
from okf_client.search.index.index import Index
from okf_client.search.index.vocabulary import Language, language_of_word
from okf_client.search.text import sounds
from okf_client.search.text.analysis import own_analyzer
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
_FEWEST_CONSONANTS = 2
# The consonants of the suffixes that the stemmer takes off, as from "component" or "container".
_SUFFIX_KEYS = ("", "s", "t", "n", "l", "k", "p", "nt", "sn", "ns", "tp", "pl", "mnt", "nsn", "ts")


Candidates: TypeAlias = dict[str, float]
"""Each text with how likely the word is to mean it, before the bundle is asked."""


class Choice(msgspec.Struct, gc=False):
    """Candidates that share `weight`. `reason` is what a hit that has one of them says."""

    reason: str
    candidates: Candidates
    weight: float


def choices_for(word: Word, typed: str, index: Index) -> list[Choice] | None:
    """None if the word needs no other form, as when the bundle has it and has no other language.

    `typed` is the word as it was written.
    """
    (stem, role), stems = word, index.vocabulary.stems
    if role == Role.WHOLE or not ((known := stem in stems) or stem.isalpha()):
        return None
    language, choices = language_of_word(stem), []
    if longer := _longer_reading(stem, typed, stems):
        choices.append(Choice("", {longer: 1}, 1 / WEIGHTS.roles[role]))
        stem, known = longer, True
    elif known and not _has_other_language(index, language):
        return None
    elif role == Role.VERB and typed[: len(stem) + 1] in shipped_glossary():
        stem = typed[: len(stem) + 1]
    if _has_other_language(index, language):
        at_home = known and language in index.pages_in
        for options in _translations(stem, typed if role != Role.LIGHT else "", index, at_home):
            choices.append(_translation(options, at_home))
    if known or role == Role.LIGHT:
        return choices
    if language == "korean" and index.lookup.fewest_holders(terms_of(stem)[0]):
        return choices  # The bundle has it inside a longer word.
    if grade_of(stem) == SPECIAL and stem not in shipped_glossary():
        meant = [*_corrections(typed, stem, index), *_other_keyboard_mode(typed)]
        choices.append(Choice("correction", dict.fromkeys(meant, 1), WEIGHTS.correction))
    elif language in index.pages_in:
        alike = _listed(stem, index, translated=False)
        choices.append(Choice("synonym", alike, WEIGHTS.listed_synonym))
    return choices


def choices_for_phrase(phrase: str, index: Index) -> Choice | None:
    """`phrase` is the stems of two neighbours, as the glossary would list them."""
    language = language_of_word(phrase)
    is_listed = phrase in shipped_glossary() or phrase in index.vocabulary.taught
    if not (is_listed and _has_other_language(index, language)):
        return None
    at_home = phrase in index.vocabulary.stems and language in index.pages_in
    return _translation(_listed(phrase, index, translated=True), at_home)


def _translation(candidates: Candidates, at_home: bool) -> Choice:
    """A word is `at_home` if the bundle has it, and has pages in its language."""
    weight = WEIGHTS.translation_of_known if at_home else WEIGHTS.translation
    return Choice("translation", candidates, weight)


def _longer_reading(stem: str, typed: str, words: CountTable) -> str | None:
    """A Korean stem with the first syllable of its ending, if the bundle uses that as a word."""
    longer = typed[: len(stem) + 1]
    return longer if stem >= "가" and longer[:-1] == stem and longer in words else None


def _has_other_language(index: Index, language: Language) -> bool:
    return len(index.pages_in) > (language in index.pages_in)


def _translations(stem: str, typed: str, index: Index, at_home: bool) -> list[Candidates]:
    """The candidates for each part of the word.

    Korean also borrows words that it can translate, as in 뮤직. Looking for those is slow, and
    pays only where no English page has the word.
    """
    whole = _listed(stem, index, translated=True)
    if not typed or len(stem) > _LONGEST_WORD or (whole and (at_home or not stem.isascii())):
        return [whole]
    if stem.isascii():
        heard = _by_sound(_korean_like(typed.lower() if typed.isalpha() else stem, index))
        return [_likeliest([*whole.items(), *heard.items()])]
    if not is_hangul(stem):
        return []
    heard = _by_sound(_english_like(stem, index)) if grade_of(stem) == SPECIAL else {}
    parts = [
        _listed(part, index, translated=True) for part in shipped_glossary().korean_parts(stem)
    ]
    return [_likeliest([*heard.items(), *parts[0].items()]), *parts[1:]] if parts else [heard]


def _listed(key: str, index: Index, *, translated: bool) -> Candidates:
    """The words of the senses that have this one: in the other language, or else in its own."""
    korean = (language_of_word(key) == "korean") != translated
    return _likeliest(
        (word, WEIGHTS.later_in_sense**place)
        for sense in (*index.vocabulary.senses(key), *shipped_glossary().senses(key))
        for place, word in enumerate(sense.korean if korean else sense.english)
    )


def _by_sound(found: Iterator[tuple[str, float, int]]) -> Candidates:
    """Few consonants fit many words, so the fewer there are, the better the vowels must agree."""
    return _likeliest(
        (stem, likeness**4)
        for stem, likeness, consonants in found
        if likeness >= WEIGHTS.least_likeness * (1 + 0.7 / consonants)
    )


def _likeliest(found: Iterable[tuple[str, float]]) -> Candidates:
    candidates: Candidates = {}
    for text, prior in found:
        if prior > candidates.get(text, 0):
            candidates[text] = prior
    return candidates


def _corrections(typed: str, stem: str, index: Index) -> Iterable[str]:
    """What a word that neither the bundle nor any word list has may have been meant as."""
    if len(typed) > _LONGEST_WORD:
        return []
    if is_hangul(stem):
        return _korean_corrections(stem, index)
    if typed.isascii() and typed.isalpha() and typed[1:].islower():
        return _english_corrections(typed.lower(), index)
    return []  # A number or an identifier means just what it says.


def _other_keyboard_mode(typed: str) -> list[str]:
    """The same keys in the other mode. One syllable, or three letters, could be an accident."""
    if len(typed) > _LONGEST_WORD:
        return []
    if typed.isascii():
        other = as_hangul_keys(typed) or ""
        return [other] if len(other) > 1 else []
    other = as_latin_keys(typed)
    return [other] if len(other) > 3 and other.isalpha() else []


def _english_like(word: str, index: Index) -> Iterator[tuple[str, float, int]]:
    spoken = sounds.sound_of_korean(word)
    key = sounds.sound_key(spoken)
    for suffix in filter(key.endswith, _SUFFIX_KEYS):
        start = key[: len(key) - len(suffix)]
        if len(start) < _FEWEST_CONSONANTS + bool(suffix):
            continue
        for stem, sound in index.vocabulary.by_sound(start, "english"):
            same_part = spoken[: len(sound) + 1] if suffix else spoken
            yield stem, sounds.likeness(same_part, sound) - 0.03 * len(suffix), len(start)


def _korean_like(word: str, index: Index) -> Iterator[tuple[str, float, int]]:
    # Korean borrows a word without its plural or its tense.
    spellings = {word, word.removesuffix("s"), own_analyzer().english.stem(word)}
    _, each_spoken = sounds.readings_of_english(sorted(spellings))
    for spoken in dict.fromkeys(each_spoken.split("\n")):
        if len(key := sounds.sound_key(spoken)) >= _FEWEST_CONSONANTS:
            for stem, sound in index.vocabulary.by_sound(key, "korean"):
                if grade_of(stem) == SPECIAL:
                    yield stem, sounds.likeness(spoken, sound), len(key)


def _english_corrections(word: str, index: Index) -> Iterator[str]:
    stem, stems = own_analyzer().english.stem, index.vocabulary.stems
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
            yield from [f"{word[:cut]} {word[cut:]}"] * bool(index.lookup.fewest_holders([pair]))


def _korean_corrections(word: str, index: Index) -> Iterator[str]:
    stems = index.vocabulary.stems
    for place, syllable in enumerate(word):
        # Most words of two syllables are one letter away from another real word.
        if len(word) > 2 or (len(word) == 2 and _is_odd(syllable, index)):
            yield from (other for other in korean_slips(word, place) if other in stems)
    if len(word) > 2 and (spoken := sounds.sound_of_korean(word)):
        # Loanwords are spelled in several ways, such as 컨텐츠 and 콘텐츠.
        for stem, sound in index.vocabulary.by_sound(sounds.sound_key(spoken), "korean"):
            if len(stem) > 2 and sounds.likeness(spoken, sound) >= _VARIANT_LIKENESS:
                yield stem


def _is_odd(syllable: str, index: Index) -> bool:
    is_used = index.lookup.fewest_holders([CHARACTER | ord(syllable)])
    return not is_used and syllable not in shipped_glossary().syllables
