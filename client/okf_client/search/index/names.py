"""The paths, symbols and schemas that documents declare, which a query may quote exactly."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from okf_client.search.index import fields
from okf_client.search.index.phrase_table import Phrase, PhraseTable
from okf_client.search.text import terms
from okf_client.search.text.hangul import is_hangul
from okf_schemas.okf.document import Document
from okf_schemas.okf.unicode import normalized

_NAME_FIELDS = (fields.KEY_FILE, fields.SYMBOL, fields.SCHEMA)
_MOST_FORMS = 4
_TOKEN = re.compile(r"[가-힣]+|[^\W가-힣]+")
# A name ends where no letter follows, directly or after a joiner. A Korean particle may follow.
_GOES_ON = re.compile(r"[-.]?[a-z0-9_]")
_WENT_BEFORE = re.compile(r"[a-z0-9_]-?\Z")


class Name(NamedTuple):
    """A path, symbol or schema in lower case. `terms` are of the words to look it up by."""

    field: fields.Field
    text: str
    terms: frozenset[int]
    partial: bool


def name_phrases_in(document: Document) -> list[Phrase]:
    return [
        Phrase(entry * _MOST_FORMS + form, name.terms)
        for entry, declared in enumerate(_declared_names(document))
        for form, name in enumerate(_names(*declared))
    ]


def names_quoted(
    query: str, table: PhraseTable, documents: Sequence[Document]
) -> Iterator[tuple[int, Name]]:
    """Each name that stands in the query, after its document's number."""
    query = _folded(query)
    rows, _ = table.held_by({*map(terms.exact_term, _TOKEN.findall(query))}, 1)
    found = zip(rows["document"].tolist(), rows["place"].tolist(), strict=True)
    for number, own in groupby(sorted({*found}), key=itemgetter(0)):
        declared = _declared_names(documents[number])
        for entry, form in (divmod(place, _MOST_FORMS) for _, place in own):
            name = [*_names(*declared[entry])][form]
            # A dot after a symbol starts its member; after a file it continues the name.
            dotted = name.field != fields.SYMBOL
            if stands_in(name.text, query, partial=name.partial, dotted=dotted):
                yield number, name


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


def _declared_names(document: Document) -> list[tuple[fields.Field, str]]:
    return [(f, written) for f in _NAME_FIELDS for written in fields.FRONTMATTER[f](document)]


def _names(field: fields.Field, written: str) -> Iterator[Name]:
    """A file is also known by the end of its path, and a method by its own name."""
    text = _folded(written).removeprefix("./").removesuffix("()").strip("/*")
    forms = [text]
    if field is fields.KEY_FILE:
        steps = text.split("/")
        tails = ["/".join(steps[start:]) for start in range(1, len(steps))[1 - _MOST_FORMS :]]
        forms += [tail for tail in tails if "." in tail or "/" in tail]
    elif field is fields.SYMBOL and "_" in (member := re.split(r"[.:#]", text)[-1]):
        forms.append(member)
    for form in dict.fromkeys(forms):
        if tokens := _TOKEN.findall(form):
            # In a query, a Korean word may have a particle joined to it.
            sure = [token for token in tokens if not is_hangul(token)] or [max(tokens, key=len)]
            yield Name(field, form, frozenset(map(terms.exact_term, sure)), partial=form != text)


def _folded(text: str) -> str:
    return normalized("NFKC", text).lower().replace("\\", "/")
