"""The groups of words that the documents declare to mean the same."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from okf_client.search.index.phrases import topic_terms
from okf_client.search.text.analysis import own_analyzer
from okf_client.search.text.words import Word
from okf_schemas.okf.document import Document

_MAX_MEMBERS = 50
_MAX_MEMBER_CHARS = 200
# A Korean verb is listed as a noun, 되돌리기, and asked for in any form, such as 되돌리려면.
_VERBAL_NOUN = re.compile("(?<=[가-힣]{2}[리우추치꾸])기$")


class Member(NamedTuple):
    """One way to say a thing. A query says it if it has all of `terms`."""

    text: str
    words: tuple[Word, ...]
    terms: frozenset[int]


Group: TypeAlias = tuple[Member, ...]


def synonym_groups(document: Document) -> list[Group]:
    def members(group: tuple[str, ...]) -> Iterator[Member]:
        for text in group[:_MAX_MEMBERS]:
            if words := own_analyzer().words_in(_VERBAL_NOUN.sub("", text[:_MAX_MEMBER_CHARS])):
                yield Member(text, tuple(words), frozenset(topic_terms(words)))

    return [tuple(members(group)) for group in document.synonyms]


class Synonyms:
    """The groups of all sources, by a term of each member."""

    def __init__(self, groups: Iterable[Group]) -> None:
        self._by_term: defaultdict[int, list[tuple[Member, Group]]] = defaultdict(list)
        for group in dict.fromkeys(groups):
            for member in group:
                self._by_term[min(member.terms)].append((member, group))

    def __bool__(self) -> bool:
        return bool(self._by_term)

    def of(self, asked: Collection[int]) -> Iterator[tuple[Member, Member]]:
        """Each member that the query says, with each other member of its group."""
        for term in sorted(self._by_term.keys() & asked):
            for said, group in self._by_term[term]:
                if all(own in asked for own in said.terms):
                    yield from ((said, other) for other in group if other is not said)
