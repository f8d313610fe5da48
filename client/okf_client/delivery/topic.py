"""Decides what to search: the message itself, or the topic that it follows up on."""

from collections.abc import Sequence
from typing import NamedTuple

from okf_client.concurrency.steps import Steps
from okf_client.delivery.utterance import read_utterance
from okf_client.engine import Engine
from okf_client.retrieval.analysis import content_words
from okf_schemas.document import Document

# A follow-up may bring this many words of its own, as in "who approves it?".
_MAX_OWN_WORDS = 2
_MAX_TURNS_BACK = 8


class Search(NamedTuple):
    query: str
    hints: tuple[str, ...]
    topic: str
    """What a follow-up to this message would be about."""


def choose_search(
    engine: Engine, message: str, topic: str, earlier: Sequence[str]
) -> Steps[Search]:
    """`topic` is the previous turn's. Without it, it is worked out from the `earlier` questions."""
    said = read_utterance(message)
    if said is None or len(said.words) > _MAX_OWN_WORDS:
        return Search(message, (), message)
    if not topic and earlier:
        *before, previous = earlier[-_MAX_TURNS_BACK:]
        topic = (yield from choose_search(engine, previous, "", before)).topic
    if said.courtesy:
        return Search("", (), topic)
    if not topic:
        return Search(message, (), message)
    if not said.words:
        return Search(topic, (), topic)

    # A word or two of its own may be a new subject or a detail of the old one. The documents tell.
    previous_best = yield from engine.search(topic, 1)
    own_best = yield from engine.search(message, 1)
    if not previous_best:
        return Search(message, (), message)
    document = previous_best[0].document
    known = frozenset().union(*_names(document))
    rivals = _names(own_best[0].document) if own_best else []
    # A generic word is in many titles, so it names a document only if it is most of the name.
    names_another = any(
        (said.words & name) - known
        and (not said.generic or 2 * len(said.words & name) >= len(name))
        for name in rivals
    )
    leans = said.points_back or said.generic
    if names_another or not (leans or said.words <= set(content_words(document.body)) | known):
        return Search(message, (), message)
    return Search(topic, (message,), topic)


def _names(document: Document) -> list[frozenset[str]]:
    """The ways in which a document's author says what it is about, as stems."""
    names = (document.title, *document.aliases, *document.tags, *document.query_examples)
    return [frozenset(content_words(n)) for n in (*names, *document.symbols, *document.key_files)]
