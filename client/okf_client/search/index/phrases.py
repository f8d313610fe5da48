"""Frontmatter that is matched as a whole: examples, aliases, negative queries and names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.postings import Array
from okf_client.search.text import terms
from okf_client.search.text.analysis import Analyzer
from okf_client.search.text.english import DIRECTIONS, English
from okf_client.search.text.words import Role, Word
from okf_schemas.okf.document import Document
from okf_schemas.okf.unicode import normalized

_WHOLE_FIELDS = (fields.KEY_FILE, fields.QUERY_EXAMPLE, fields.SYMBOL, fields.SCHEMA, fields.ALIAS)
_NAME_FIELDS = (fields.KEY_FILE, fields.SYMBOL, fields.SCHEMA)
_LEAST_COVER = 0.5
_NEGATIVE_COVER = 0.75
_DIRECTIONS = frozenset(map(English().stem, DIRECTIONS))
_TOKEN = re.compile(r"[가-힣]+|[^\W가-힣]+")
# A name ends where no letter follows, directly or after a joiner. A Korean particle may follow.
_GOES_ON = re.compile(r"[-.]?[a-z0-9_]")
_WENT_BEFORE = re.compile(r"[a-z0-9_]-?\Z")


class Phrase(NamedTuple):
    """`field` is None for a negative query."""

    field: fields.Field | None
    text: str
    terms: tuple[int, ...]


class Name(NamedTuple):
    """A path, symbol or schema in lower case. `token` is its longest word, to look it up by."""

    field: fields.Field
    text: str
    token: str
    partial: bool


class Declared(NamedTuple):
    """What one document's frontmatter declares."""

    phrases: list[Phrase]
    names: list[Name]


class Closeness(NamedTuple):
    """The share of a phrase that the query holds, and of the query that the phrase holds."""

    phrase: Phrase
    of_phrase: float
    of_query: float

    @property
    def overall(self) -> float:
        return self.of_phrase * self.of_query


def declared(document: Document, analyzer: Analyzer) -> Declared | None:
    texts: list[tuple[fields.Field | None, str]] = [
        (field, text) for field in _WHOLE_FIELDS for text in fields.FRONTMATTER[field](document)
    ]
    if document.negative_queries:
        texts += [(fields.TITLE, document.title), *((None, t) for t in document.negative_queries)]
    if not texts:
        return None
    phrases = [Phrase(field, text, topic_terms(analyzer.words_in(text))) for field, text in texts]
    names = [name for field, text in texts if field in _NAME_FIELDS for name in _names(field, text)]
    return Declared([phrase for phrase in phrases if phrase.terms], names)


def topic_terms(words: Sequence[Word]) -> tuple[int, ...]:
    """The main terms of the parts. Light words count only where there is nothing else."""
    parts = [word for word in words if word[1] != Role.WHOLE] or words
    stems = [stem for stem, role in parts if role != Role.LIGHT or stem in _DIRECTIONS]
    stems = stems or [stem for stem, _ in parts]
    return tuple({term: None for stem in stems for term in terms.main_terms(stem)})


class Phrasebook:
    """Looks up what all the documents of an index declare."""

    def __init__(self, declarations: Mapping[int, Declared], documents: int) -> None:
        self._phrases: list[tuple[int, Phrase]] = []
        holders: defaultdict[int, list[int]] = defaultdict(list)
        self._names: defaultdict[str, list[tuple[int, Name]]] = defaultdict(list)
        for number, declaration in declarations.items():
            for phrase in declaration.phrases:
                place = len(self._phrases)
                self._phrases.append((number, phrase))
                for term in phrase.terms:
                    holders[term].append(place)
            for name in declaration.names:
                self._names[name.token].append((number, name))
        self.has_phrases = bool(self._phrases or self._names)
        self._documents = documents
        self._holders = {term: np.array(places) for term, places in holders.items()}
        phrases = [phrase for _, phrase in self._phrases]
        self._owners = np.array([number for number, _ in self._phrases], np.intp)
        self._sizes = np.array([len(phrase.terms) for phrase in phrases])
        self._needed = self._sizes * _LEAST_COVER
        self._negative = np.array([phrase.field is None for phrase in phrases], bool)
        # A title is here only to be compared with negatives.
        self._points = np.array(
            [p.field.points if p.field and p.field != fields.TITLE else 0 for p in phrases]
        )

    def judge(self, asked: Collection[int]) -> tuple[Array | None, dict[int, str]]:
        """What each document's closest phrase is worth, in the legacy mode's points, and the
        documents that a negative query pushes out, each with that query.

        Examples are often worded alike, so thousands may be close. They are weighed as arrays.
        """
        held = [self._holders[term] for term in asked if term in self._holders]
        if not held:
            return None, {}
        counts = np.bincount(np.concatenate(held), minlength=len(self._phrases))
        close = (counts >= self._needed).nonzero()[0]
        if not len(close):
            return None, {}
        owners, shared = self._owners[close], counts[close]
        of_phrase, of_query = shared / self._sizes[close], shared / len(asked)
        worths = np.zeros(self._documents)
        np.maximum.at(worths, owners, self._points[close] * (1 + of_query) / 2 * of_phrase**2)

        blocked = {}
        for number in set(owners[self._negative[close] & (of_phrase >= _NEGATIVE_COVER)].tolist()):
            own = range(*owners.searchsorted([number, number + 1]))
            found = [Closeness(self._phrases[close[i]][1], of_phrase[i], of_query[i]) for i in own]
            if text := negative_query(found):
                blocked[number] = text
        return worths, blocked

    def named(self, query: str) -> Iterator[tuple[int, Name]]:
        """Each path, symbol and schema that stands in the query, with its document."""
        if self._names:
            query = _folded(query)
            for token in dict.fromkeys(_TOKEN.findall(query)):
                for number, name in self._names.get(token, ()):
                    # A dot after a symbol starts its member; after a file it continues the name.
                    dotted = name.field != fields.SYMBOL
                    if stands_in(name.text, query, partial=name.partial, dotted=dotted):
                        yield number, name


def negative_query(close: Sequence[Closeness]) -> str | None:
    """The negative query that pushes a document out, unless one of its own names is closer."""
    wanted = max((c.overall for c in close if c.phrase.field), default=0)
    for phrase, of_phrase, of_query in close:
        contained = of_phrase == 1 and (of_query >= 0.25 or len(phrase.terms) > 1)
        # A word left out is still close. Another in its place may be the whole difference.
        alike = of_phrase >= _NEGATIVE_COVER and of_query > _NEGATIVE_COVER
        if phrase.field is None and (contained or alike) and of_phrase * of_query > wanted:
            return phrase.text
    return None


def stands_in(name: str, text: str, *, partial: bool = False, dotted: bool = True) -> bool:
    """Whether `name` is in `text` and not just part of a longer name. Both are in lower case."""
    start = text.find(name)
    while start >= 0:
        before = text[max(start - 2, 0) : start]
        inside = _WENT_BEFORE.search(before) or (partial and before[-1:] == "/" and before != "./")
        end = start + len(name)
        goes_on = _GOES_ON.match(text, end) and (dotted or text[end] != ".")
        if not ((inside and name[0].isalnum()) or (goes_on and name[-1].isalnum())):
            return True
        start = text.find(name, start + 1)
    return False


def _names(field: fields.Field, written: str) -> Iterator[Name]:
    """A file is also known by the end of its path, and a method by its own name."""
    text = _folded(written).removeprefix("./").removesuffix("()").strip("/*")
    forms = [text]
    if field is fields.KEY_FILE:
        steps = text.split("/")
        tails = ["/".join(steps[start:]) for start in range(1, len(steps))[-3:]]
        forms += [tail for tail in tails if "." in tail or "/" in tail]
    elif field is fields.SYMBOL and "_" in (member := re.split(r"[.:#]", text)[-1]):
        forms.append(member)
    for form in dict.fromkeys(forms):
        if tokens := _TOKEN.findall(form):
            yield Name(field, form, max(tokens, key=len), partial=form != text)


def _folded(text: str) -> str:
    return normalized("NFKC", text).lower().replace("\\", "/")
