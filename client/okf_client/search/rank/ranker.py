"""From a question to ordered pages, with no model."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from okf_client.config.knowledge import KnowledgeConfig
from okf_client.search.index.index import Index
from okf_client.search.rank.confidence import confidence_in
from okf_client.search.rank.forms import FormFinder
from okf_client.search.rank.history import MessageReader, continuity, stands_alone
from okf_client.search.rank.languages import level
from okf_client.search.rank.ordering import Ordering
from okf_client.search.rank.passages import QueryTerms
from okf_client.search.rank.query import MAX_HINTS, Query, QueryReader
from okf_client.search.rank.scorer import Scorer
from okf_client.search.rank.scores import Scores
from okf_client.search.text.cues import points_back
from okf_client.search.weights import WEIGHTS


class Question(NamedTuple):
    """`hints` are further texts to search. `history` is the earlier messages, oldest first."""

    text: str
    hints: Sequence[str] = ()
    history: Sequence[str] = ()


class Evidence(msgspec.Struct, frozen=True, gc=False):
    """The pages' scores, the confidence in the best of them, and the terms to find passages by.

    `follows_up` says that the question leans on the conversation.
    """

    scores: Scores
    confidence: float
    terms: QueryTerms
    follows_up: bool = False


class Ranker:
    def __init__(self, index: Index) -> None:
        self.ordering = Ordering(index)
        self._pages_in = index.pages_in
        self._scorer = Scorer(index)
        # Not methods: a cycle would keep an old index in memory until the next collection.
        self._read = partial(_read, QueryReader(), FormFinder(index))
        self._messages = MessageReader(self._read, self._scorer)

    def weigh(self, question: Question, config: KnowledgeConfig) -> Evidence:
        legacy = config.legacy
        query = self._read(question.text, question.hints if legacy else (), legacy=legacy)
        scores = self._scorer.score(query, legacy=legacy, min_score=config.min_score)
        if question.hints and not legacy:
            self._scorer.add_hints(scores, self._read(question.text, question.hints))
        confidence = 1.0 if scores.pinned else confidence_in(scores.verdicts)
        evidence = Evidence(scores, confidence, _terms(scores))
        for hint in question.hints[:MAX_HINTS]:
            evidence = self._with_hint(evidence, hint)
        if question.history and not stands_alone(query, evidence.confidence):
            return self._with_history(evidence, question.history)
        return evidence

    def _with_history(self, own: Evidence, history: Sequence[str]) -> Evidence:
        topic, scores = self._messages.topic_of(history), own.scores
        past = self._scorer.score_words(topic.query)
        if not past.values.any():
            return own
        verdicts = self._messages.verdicts_on(topic)
        level(past.values, self._pages_in, verdicts)
        if not (stays := continuity(scores, past)):
            return own
        lent = stays * confidence_in(verdicts)
        # The surer the message is by itself, the less the conversation may change its order.
        if_sure, if_unsure = WEIGHTS.history
        weight = lent * (if_unsure + (if_sure - if_unsure) * own.confidence)
        best = past.values.max()
        added = past.values * (weight * (scores.values.max() or best) / best)
        if not points_back(scores.query.text):
            added[scores.values == 0] *= 1 - own.confidence
        added[[*scores.blocked]] = 0
        scores.values += np.ceil(added) if scores.legacy else added
        scores.lent["history"] = added > 0

        scale = WEIGHTS.history_for_passages * weight
        shares = {term: scale * share for term, share in past.matches.shares.items()}
        holders = dict(zip(shares, past.matches.sizes, strict=True))
        holders.update(zip(own.terms.shares, own.terms.holders, strict=True))
        terms = replace(
            own.terms, shares={**shares, **own.terms.shares}, holders=[*holders.values()]
        )
        return Evidence(scores, max(own.confidence, lent), terms, lent > own.confidence)

    def _with_hint(self, own: Evidence, hint: str) -> Evidence:
        """A hint that is sure of a page vouches for it, whatever the message says."""
        alone = self._scorer.score_and_judge(self._read(hint))
        if (confidence := confidence_in(alone.verdicts)) >= WEIGHTS.sure:
            number, scores = int(alone.values.argmax()), own.scores
            scores.add_reasons(number, "hint")
            if scores.values[number] and not scores.legacy:
                # Its words alone may be on another language's scale.
                least = WEIGHTS.hint * scores.values.max()
                scores.values[number] = max(scores.values[number], least)
        return replace(own, confidence=max(own.confidence, WEIGHTS.hint * confidence))


def _read(
    reader: QueryReader,
    forms: FormFinder,
    text: str,
    hints: Sequence[str] = (),
    *,
    legacy: bool = False,
) -> Query:
    query = reader.read(text, hints)
    forms.add_forms(query, only_declared=legacy)
    return query


def _terms(scores: Scores) -> QueryTerms:
    matches = scores.matches
    return QueryTerms(matches.shares, matches.sizes, len(scores.values), scores.query.text)
