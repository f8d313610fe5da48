"""Why a query does or does not find a document."""

from typing import NamedTuple

from okf_client.retrieval.analysis import content_words
from okf_client.retrieval.index import Index


class Diagnosis(NamedTuple):
    """`copy_of` is the id of a better-ranked document with nearly the same text."""

    shared_words: tuple[str, ...]
    missing_words: tuple[str, ...]
    negative_query: str | None
    copy_of: str | None


def diagnose(index: Index, query: str, number: int) -> Diagnosis:
    held = set(content_words(index.entries[number].document.text))
    typed = [word for word in query.split() if content_words(word)]
    shared = tuple(word for word in typed if held.intersection(content_words(word)))
    return Diagnosis(shared, tuple(word for word in typed if word not in shared), None, None)
