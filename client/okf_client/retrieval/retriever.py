"""Ranks with the best profile that works at this moment."""

from collections.abc import Sequence
from typing import NamedTuple

from okf_client.retrieval.index import Hit, Index

from okf_client.concurrency.steps import Steps
from okf_client.concurrency.worker import Worker
from okf_client.retrieval.config import RetrievalConfig


class Ranking(NamedTuple):
    """`profile` is the one that produced these hits, which may be less than the one configured."""

    hits: list[Hit]
    profile: str


class Retriever:
    def __init__(self, config: RetrievalConfig, worker: Worker, *, min_score: float = 0) -> None:
        self._legacy = config.mode == "legacy"
        self._min_score = min_score

    @property
    def profile(self) -> str:
        return "sparse"

    def activate(self, index: Index) -> None:
        """Call, from any thread, each time that a new index is swapped in. Returns at once."""

    def search(
        self, index: Index, query: str, *, limit: int, hints: Sequence[str] = ()
    ) -> Steps[Ranking]:
        scores = index.score(query, hints=hints, legacy=self._legacy, min_score=self._min_score)
        yield from ()
        return Ranking(index.hits(scores, limit), "sparse")
