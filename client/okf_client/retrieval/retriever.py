"""Ranks with the best profile that works at this moment."""

import time
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from okf_client.concurrency.steps import Steps
from okf_client.concurrency.worker import Worker
from okf_client.retrieval.analysis import content_words
from okf_client.retrieval.config import RetrievalConfig
from okf_client.retrieval.hit import Hit
from okf_client.retrieval.index import Index, Scores
from okf_client.retrieval.models import fusion
from okf_client.retrieval.models.embedder import Embedder
from okf_client.retrieval.models.nearest import NearestPassage
from okf_client.retrieval.models.reranker import Reranker

# More than any model is sent, so that a pasted log is not analysed whole.
_MAX_QUERY_CHARS = 2000


class Ranking(NamedTuple):
    """`profile` is the one that produced these hits, which may be less than the one configured."""

    hits: list[Hit]
    profile: str


class Retriever:
    """Its background work runs on `worker`, and ends when that is closed."""

    def __init__(self, config: RetrievalConfig, worker: Worker, *, min_score: float = 0) -> None:
        self._legacy = config.mode == "legacy"
        self._min_score = min_score
        self._seconds = config.timeout_seconds
        # With both, a hung embedding server must leave the reranker time to work.
        self._share = self._seconds / (2 if config.embedding and config.reranker else 1)
        self._embedder = self._reranker = None
        if config.embedding:
            self._embedder = Embedder(
                config.embedding,
                worker,
                query_seconds=self._share,
                max_bytes=config.max_dense_bytes,
            )
        if config.reranker:
            self._reranker = Reranker(config.reranker, worker, query_seconds=self._seconds)

    @property
    def profile(self) -> str:
        return _profile(
            dense=bool(self._embedder and self._embedder.usable),
            rerank=bool(self._reranker and self._reranker.usable),
        )

    def activate(self, index: Index) -> None:
        """Call, from any thread, each time that a new index is swapped in. Returns at once."""
        if self._embedder:
            self._embedder.activate(index)

    def search(
        self, index: Index, query: str, *, limit: int, hints: Sequence[str] = ()
    ) -> Steps[Ranking]:
        scores = index.score(query, hints=hints, legacy=self._legacy, min_score=self._min_score)
        if self._embedder is None and self._reranker is None:
            return Ranking(index.hits(scores, limit), "sparse")
        query, hint = _topic(query), _topic("\n".join(hints))
        if not (query or hint):
            return Ranking(index.hits(scores, limit), self.profile)
        return (yield from self._with_models(index, scores, query, hint, limit))

    def _with_models(
        self, index: Index, lexical: Scores, query: str, hint: str, limit: int
    ) -> Steps[Ranking]:
        embedder, reranker = self._embedder, self._reranker
        deadline = time.monotonic() + self._seconds
        scores, similarity = lexical, None
        if embedder:
            similarity = yield from embedder.similarity(index, query, hint, self._share)
            if similarity:
                scores = fusion.with_similarity(scores, similarity, embedder.family.min_similarity)

        def best(scores: Scores, count: int) -> list[Hit]:
            hits = index.hits(scores, count)
            for place, hit in enumerate(hits):
                if embedder and similarity and lexical.values[hit.number] <= 0:
                    position = similarity.nearest_passage(hit.number)
                    led = NearestPassage(scores, hit.document, position, embedder.family.max_bytes)
                    hits[place] = Hit(hit.source, hit.document, hit.score, led, hit.number)
            return hits

        reranked = False
        if reranker and reranker.usable:
            candidates = best(scores, reranker.candidates)
            reranked = len(candidates) < 2
            if not reranked:
                question = f"{query}\n{hint}".strip()
                relevance = yield from reranker.relevance(question, candidates, deadline)
                if reranked := relevance is not None:
                    numbers = [hit.number for hit in candidates]
                    scores = fusion.with_relevance(scores, numbers, relevance)
        return Ranking(best(scores, limit), _profile(dense=bool(similarity), rerank=reranked))


def _topic(text: str) -> str:
    """What a model is asked: nothing for small talk, which always has some nearest neighbour."""
    text = text.strip()[:_MAX_QUERY_CHARS]
    return unicodedata.normalize("NFC", text) if content_words(text) else ""


def _profile(*, dense: bool, rerank: bool) -> str:
    return ("dense" if dense else "sparse") + ("_rerank" if rerank else "")
