"""Lets the earlier messages of a conversation count as evidence for the latest one."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from okf_client.search.rank.confidence import Verdicts
from okf_client.search.rank.query import Query
from okf_client.search.rank.scorer import Scorer
from okf_client.search.rank.scores import Scores
from okf_client.search.text.cues import is_small_talk, points_back
from okf_client.search.text.everyday import NO_SUBJECT
from okf_client.search.text.words import Role
from okf_client.search.weights import WEIGHTS

MAX_MESSAGES = 8

_MESSAGE_CHARS = 1000
_REMEMBERED_MESSAGES = 128
_MESSAGES_FOR_CONFIDENCE = 3
# A long answer has many words, and must not drown out the short question before it.
_FULL_WEIGHT_TERMS = 8
_FULL_QUESTION_WORDS = 3


class Topic(NamedTuple):
    """The earlier messages as one query, and the latest few of them each by itself."""

    query: Query
    messages: list[Query]


class MessageReader:
    """Remembers recent messages, since every turn of a conversation brings the same ones again."""

    def __init__(self, read: Callable[[str], Query], scorer: Scorer) -> None:
        @lru_cache(_REMEMBERED_MESSAGES)
        def message_of(text: str) -> Query | None:
            message = read(text)
            return message if _subject_words(message) else None

        @lru_cache(_REMEMBERED_MESSAGES)
        def verdicts_alone(text: str) -> Verdicts:
            message = message_of(text)
            return scorer.score_and_judge(message).verdicts if message else {}

        self._message_of, self._verdicts_alone = message_of, verdicts_alone

    def topic_of(self, history: Sequence[str]) -> Topic:
        """Messages that say nothing, such as thanks, do not make the ones before them older."""
        texts = (text[:_MESSAGE_CHARS] for text in reversed(history[-3 * MAX_MESSAGES :]))
        messages = [*islice(filter(None, map(self._message_of, texts)), MAX_MESSAGES)]
        main: dict[int, float] = {}
        side: dict[int, float] = {}
        for age, message in enumerate(messages):
            weight = WEIGHTS.history_decay**age
            weight *= math.sqrt(min(_FULL_WEIGHT_TERMS / len(message.main), 1))
            for summed, shares in ((main, message.main), (side, message.side)):
                for term, share in shares.items():
                    summed[term] = summed.get(term, 0) + weight * share
        for term in main.keys() & side.keys():
            del side[term]
        return Topic(Query("", main, side, []), messages)

    def verdicts_on(self, topic: Topic) -> Verdicts:
        """For each language, the surest among the latest few messages."""
        surest: Verdicts = {}
        for message in topic.messages[:_MESSAGES_FOR_CONFIDENCE]:
            for language, verdict in self._verdicts_alone(message.text).items():
                surest[language] = max(verdict, surest.get(language, verdict))
        return surest


def continuity(own: Scores, topic: Scores) -> float:
    """From 0 to 1, how far the message stays with the conversation's subject.

    It stays if it names no subject or points back, and otherwise as far as its words are the
    conversation's own or those of the conversation's page.
    """
    message = own.query
    only_symbols = message.text.strip(" ?") and not any(map(str.isalnum, message.text))
    if only_symbols or is_small_talk(message.text):
        return 0.0
    words = _subject_words(message)
    if not words:
        return 1.0
    rows = (own.matches.numbers == topic.values.argmax()).nonzero()[0]
    known = {*own.matches.terms_of(rows), *topic.query.main}
    known.update(*(form.typed_terms for form in message.forms if known & form.terms.keys()))
    shared = sum(known.issuperset(terms) for terms in words) / len(words)
    return math.sqrt(max(shared, WEIGHTS.pointing * points_back(message.text)))


def stands_alone(message: Query, confidence: float) -> bool:
    """Whether the message says so much that no conversation should change what it gets."""
    is_full = len(_subject_words(message)) >= _FULL_QUESTION_WORDS
    return is_full and confidence >= WEIGHTS.stands_alone and not points_back(message.text)


def _subject_words(message: Query) -> list[list[int]]:
    """The terms of each word that could name a subject."""
    return [r.main for r in message.own if r.word[1] == Role.PLAIN and r.grade != NO_SUBJECT]
