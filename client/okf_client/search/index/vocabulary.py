"""The words that a set of documents uses, to find what a typed word may stand for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from okf_client.search.index.count_table import Counts, CountTable
from okf_client.search.index.sections import Sections, SectionWriter
from okf_client.search.text import sounds
from okf_client.search.text.glossary import Sense, Taught, keys_of_taught
from okf_client.search.text.hangul import is_hangul

Language: TypeAlias = Literal["korean", "english"]

# A Korean page on software may be mostly code and English names.
_KOREAN_PAGE_SHARE = 0.15
_MOST_BY_SOUND = 12
_MOST_TAUGHT = 24
# Longer stems are identifiers in one piece, which nobody spells in Hangul.
_LONGEST_BORROWED = 14


class PageWords(NamedTuple):
    """What one page adds to the vocabulary: its stems, and the translations that it teaches."""

    stems: Sequence[str]
    taught: Sequence[Taught]


class WordChanges:
    """How many more documents have each word than had it before."""

    def __init__(self) -> None:
        self.stems: Counter[str] = Counter()
        self.taught: Counter[Taught] = Counter()

    def add(self, words: PageWords) -> None:
        self.stems.update(words.stems)
        self.taught.update(words.taught)

    def remove(self, words: PageWords) -> None:
        self.stems.subtract(words.stems)
        self.taught.subtract(words.taught)


class Vocabulary(NamedTuple):
    """Each table counts documents. `sounds` has the stems again, by language and sound key."""

    stems: CountTable = CountTable()
    sounds: CountTable = CountTable()
    taught: CountTable = CountTable()

    @classmethod
    def read(cls, sections: Sections) -> "Vocabulary":
        return cls(*(CountTable(sections[name]) for name in cls._fields))

    def write_with(self, changes: WordChanges, sections: SectionWriter) -> None:
        stems = {stem: change for stem, change in changes.stems.items() if change}
        taught = {
            (key, " = ".join(pair)): change
            for pair, change in changes.taught.items()
            for key in keys_of_taught(pair)
        }
        sections.add("stems", self.stems.packed_with({(s, ""): n for s, n in stems.items()}))
        sections.add("sounds", self.sounds.packed_with(_by_sound(stems)))
        sections.add("taught", self.taught.packed_with(taught))

    def senses(self, key: str) -> list[Sense]:
        """The commonest pairs that the documents teach for a word, given as in the glossary."""
        pairs = (text.split(" = ") for text in self.taught.most_common(key, _MOST_TAUGHT))
        return [Sense((korean,), (english,)) for korean, english in pairs]

    def by_sound(self, key: str, language: Language) -> list[list[str]]:
        """The commonest stems that have this sound key, each with its sound."""
        found = self.sounds.most_common(f"{language} {key}", _MOST_BY_SOUND)
        return [text.split(" ") for text in found]


def language_of_word(stem: str) -> Language:
    return "korean" if "가" <= stem < "\ud7a4" else "english"


def language_of(stems: Sequence[str]) -> Language:
    korean = sum(map("가".__le__, stems))
    return "korean" if korean > _KOREAN_PAGE_SHARE * len(stems) else "english"


def _by_sound(stems: Mapping[str, int]) -> Counts:
    korean = [*filter(is_hangul, stems)]
    english = [s for s in stems if len(s) <= _LONGEST_BORROWED and s.isascii() and s.isalpha()]
    readings = {
        "korean": (korean, "\n".join(map(sounds.sound_of_korean, korean))),
        "english": sounds.readings_of_english(english),
    }
    return {
        (f"{language} {key}", f"{stem} {sound}"): stems[stem]
        for language, (words, spoken) in readings.items()
        for stem, sound, key in zip(
            words, spoken.split("\n"), sounds.sound_key(spoken).split("\n"), strict=False
        )
        if sound
    }
