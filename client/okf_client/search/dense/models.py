"""Refines a ranking with whichever configured models work at this moment."""

import math
import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

from okf_client.config.retrieval import RetrievalConfig
from okf_client.search.dense import fusion
from okf_client.search.dense.embedder import Embedder, VectorOrigin
from okf_client.search.dense.model_api import Endpoint
from okf_client.search.dense.model_text import abridged
from okf_client.search.dense.reranker import Reranker
from okf_client.search.hit import Hit
from okf_client.search.index.index import Index
from okf_client.search.rank.query import MAX_HINTS
from okf_client.search.rank.ranker import Evidence, Question
from okf_client.search.text.analysis import own_analyzer
from okf_client.search.text.cues import is_small_talk
from okf_schemas.okf.unicode import normalized
from okf_schemas.runtime.logs import EventLogger, describe_fault
from okf_schemas.runtime.steps import Steps
from okf_schemas.runtime.threads import Worker

BestHits: TypeAlias = Callable[[Evidence, int], list[Hit]]

# More than any model is sent, so that a pasted log is not analysed whole.
_MAX_QUERY_BYTES = 4000
_POLL_SECONDS = 0.01
_PROGRESS_SECONDS = 5

_log = EventLogger("okf_client.models")


class Models:
    """The embedder and the reranker. Their background work runs on `worker`, and ends with it.

    `origins` go by source. `embedding_endpoint` lets several of these share their connections.
    """

    def __init__(
        self,
        config: RetrievalConfig,
        worker: Worker,
        origins: Mapping[str, VectorOrigin],
        embedding_endpoint: Endpoint | None = None,
    ) -> None:
        self._seconds = config.timeout_seconds
        # With both, a hung embedding server must leave the reranker time to work.
        self._share = self._seconds / (2 if config.embedding and config.reranker else 1)
        self.embedder = self._reranker = None
        if config.embedding:
            self.embedder = Embedder(
                config.embedding,
                embedding_endpoint or Endpoint(config.embedding.local),
                worker,
                origins,
                query_seconds=self._share,
                max_bytes=config.max_dense_bytes,
            )
        if config.reranker:
            self._reranker = Reranker(config.reranker, worker, query_seconds=self._seconds)

    @property
    def profile(self) -> str:
        return _profile(
            dense=bool(self.embedder and self.embedder.usable),
            rerank=bool(self._reranker and self._reranker.usable),
        )

    @property
    def configured_profile(self) -> str:
        return _profile(dense=bool(self.embedder), rerank=bool(self._reranker))

    def wait_for_vectors(self, report: Callable[[str], object], seconds: float = math.inf) -> None:
        """For commands, which have one chance to use them. Ends too if the endpoint fails."""
        began = reported = time.monotonic()
        while self.embedder and self.embedder.working and time.monotonic() < began + seconds:
            time.sleep(_POLL_SECONDS)
            if (now := time.monotonic()) - reported >= _PROGRESS_SECONDS:
                reported = now
                report(f"Still embedding the documents ({now - began:.0f} s).")

    def activate(self, index: Index) -> None:
        """Starts embedding a new index. Returns at once, on any thread."""
        if self.embedder:
            self.embedder.activate(index)

    def refine(
        self, index: Index, question: Question, evidence: Evidence, best: BestHits
    ) -> Steps[tuple[Evidence, str]]:
        """The evidence with the models' added, and the profile that could be used."""
        earlier = question.history[-2:] if evidence.follows_up else ()
        query = _model_query(question.text)
        hint = _model_query("\n".join((*question.hints[:MAX_HINTS], *earlier)))
        if not (query or hint):
            return evidence, self.profile
        try:
            return (yield from self._refine(index, query, hint, evidence, best))
        except Exception as error:
            _log.error("knowledge.models_skipped", error=describe_fault(error))
            return evidence, "sparse"

    def _refine(
        self, index: Index, query: str, hint: str, evidence: Evidence, best: BestHits
    ) -> Steps[tuple[Evidence, str]]:
        embedder, reranker = self.embedder, self._reranker
        deadline = time.monotonic() + self._seconds
        dense = reranked = False
        if embedder and (near := (yield from embedder.similarity(index, query, hint, self._share))):
            evidence = fusion.with_similarity(evidence, near, embedder.family.min_similarity)
            dense = True
        if reranker and reranker.usable:
            # A document that is only linked to has no score, and may not displace a match.
            found = best(evidence, reranker.candidates)
            hits = {hit.number: hit for hit in found if evidence.scores.values[hit.number]}
            asked = f"{query}\n{hint}".strip()
            relevance = yield from reranker.relevance(asked, [*hits.values()], deadline)
            if relevance is not None:
                evidence = fusion.with_relevance(evidence, [*hits], relevance)
                reranked = True
        return evidence, _profile(dense=dense, rerank=reranked)


def _model_query(text: str) -> str:
    """What a model is asked: nothing for small talk, which always has some nearest neighbour."""
    text = abridged(text.strip(), _MAX_QUERY_BYTES)
    return (
        "" if is_small_talk(text) or not own_analyzer().words_in(text) else normalized("NFC", text)
    )


def _profile(*, dense: bool, rerank: bool) -> str:
    return ("dense" if dense else "sparse") + ("_rerank" if rerank else "")
