"""Why a query does or does not find a document."""

import re
from typing import NamedTuple

from okf_client.retrieval.index import Index
from okf_client.retrieval.lookup import Lookup
from okf_client.retrieval.phrases import negative_query
from okf_client.retrieval.query import MAX_WORDS, Query
from okf_client.retrieval.terms import main_terms

_TYPED_WORD = re.compile(r"\w(?:\S*[\w+#])?")


class Diagnosis(NamedTuple):
    """Words are as they were typed, without stop words. `copy_of` is a better-ranked one's id."""

    shared_words: tuple[str, ...]
    missing_words: tuple[str, ...]
    negative_query: str | None
    copy_of: str | None


def diagnose(index: Index, query: str, number: int) -> Diagnosis:
    scores = index.score(query)
    asked, scorer = scores.findings.query, index.scorer
    shared, missing = [], []
    for typed in [*dict.fromkeys(_TYPED_WORD.findall(asked.text))][:MAX_WORDS]:
        stems = [stem for stem in Query(typed).words if stem in asked.words]
        if terms := {term: 1.0 for stem in stems for term in main_terms(stem)}:
            holders = Lookup(scorer.postings, scorer.rarities, terms, {}).matches().numbers
            (shared if number in holders else missing).append(typed)
    close = scorer.phrasebook.close_phrases(asked.topic).get(number, [])
    original = index.ordering.original_of(scores, number)
    copy_of = None if original is None else index.entries[original].document.id
    return Diagnosis(tuple(shared), tuple(missing), negative_query(close), copy_of)
