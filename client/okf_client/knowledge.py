"""The object that an agent holds."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

# Reached first through five nested imports, NumPy takes nearly twice as long to load.
import numpy  # noqa: F401

from okf_client.config.knowledge import MAX_SEARCH_LIMIT, KnowledgeConfig
from okf_client.config.snapshot import SnapshotConfig
from okf_client.contracts.a2a_parts import schema_of
from okf_client.prompt.renderers import Renderer, knowledge_block
from okf_client.search.dense.models import Models
from okf_client.search.explanation import Explanation, explain
from okf_client.search.hit import Hit
from okf_client.search.rank.ranker import Question
from okf_client.search.reading import Page
from okf_client.search.retrieval import Retrieval
from okf_client.search.searcher import Searcher, SourceContent
from okf_client.search.selection_log import log_selection
from okf_client.sync.current_searcher import CurrentSearcher
from okf_client.sync.lifecycle import Lifecycle
from okf_client.sync.refresher import Refresher
from okf_client.sync.snapshot_cache import SnapshotCache
from okf_client.sync.sources import PROJECT, resolve_sources
from okf_client.sync.status import Status, status_of
from okf_client.sync.vector_origins import vector_origin
from okf_schemas.okf.document import Document
from okf_schemas.okf.skipped import Skipped, in_order
from okf_schemas.runtime.logs import EventLogger, describe_fault
from okf_schemas.runtime.steps import Steps, run_async, run_sync
from okf_schemas.runtime.validation import check_range
from okf_schemas.wire.snapshot import Snapshot

_log = EventLogger("okf_client")


class Knowledge(Lifecycle):
    """Team knowledge, kept current and searched in this process.

    `root` is the project folder, by default the working directory. One object serves any number
    of threads and event loops, and survives a fork. A wrong configuration raises `ValueError`
    here; after that, no outage makes a method raise.
    """

    def __init__(
        self, config: KnowledgeConfig | None = None, *, root: str | os.PathLike[str] | None = None
    ) -> None:
        super().__init__()
        self.config = config = config or KnowledgeConfig()
        sources = resolve_sources(config.sources, Path(root or Path.cwd()))
        sources = sources if config.enabled else []
        retrieval, snapshot = config.retrieval, config.snapshot
        self._models = None
        if retrieval and (retrieval.embedding or retrieval.reranker):
            origins = {source.name: vector_origin(source, snapshot) for source in sources}
            self._models = Models(retrieval, self._worker, origins)
        self._current = CurrentSearcher(sources, self._models, synced=bool(snapshot.url))
        self._fixed: Searcher | None = None
        self._original: Knowledge | None = None
        self._caches = {
            source.name: SnapshotCache(
                snapshot,
                self._worker,
                partial(_activate, self._current, source.name, snapshot),
                forget=partial(self._current.forget, source.name),
                url=snapshot.url,
                bundle=source.bundle,
            )
            for source in sources
            if source.replaceable and snapshot.url
        }
        self._refresher = Refresher(snapshot, [*self._caches.values()], self._current.load_local)
        if config.enabled and snapshot.url and not self._caches:
            fix = 'Add "project" to sources, or unset KNOWLEDGE_SNAPSHOT_URL.'
            _log.warning("knowledge.snapshot_url_unused", fix=fix)
        if config.min_score and not config.legacy:
            _log.warning("knowledge.min_score_ignored", cause="only the legacy mode uses it")

    @classmethod
    def from_documents(
        cls, documents: Iterable[Document], config: KnowledgeConfig | None = None
    ) -> Self:
        """Search these documents alone, labelled `project`, with no folder and no syncer."""
        offline = SnapshotConfig()
        config = config or KnowledgeConfig(snapshot=offline)
        sources = [{"name": PROJECT, "bundle": PROJECT}]
        knowledge = cls(replace(config, sources=sources, snapshot=offline))
        if config.enabled:
            knowledge._current.replace(SourceContent(PROJECT, tuple(documents)))
        return knowledge

    @classmethod
    def from_searcher(cls, searcher: Searcher) -> Self:
        """Search one unchanging `Searcher`, for a server that keeps its own documents current."""
        knowledge = cls(KnowledgeConfig(sources=[], retrieval=None, snapshot=SnapshotConfig()))
        knowledge._fixed = searcher
        return knowledge

    def with_limits(self, *, max_hits: int | None = None, budget_chars: int | None = None) -> Self:
        """A view with other limits. It shares everything else, so close only the original."""
        given: dict[str, Any] = {"max_hits": max_hits, "budget_chars": budget_chars}
        if not (changes := {name: value for name, value in given.items() if value is not None}):
            return self
        view = copy.copy(self)
        view.config = replace(self.config, **changes)
        view._original = self  # Dropping the original would close both.
        return view

    def search(
        self,
        query: str,
        *,
        limit: int | None = None,
        hints: Iterable[str] = (),
        history: Iterable[str] = (),
    ) -> list[Hit]:
        """Ranked hits. `limit` (up to 100) overrides `max_hits`; `hints` count at half weight.

        `history` is the texts of the conversation's earlier messages, oldest first.
        """
        return run_sync(self._search(_question(query, hints, history), self._limit(limit)))

    async def asearch(
        self,
        query: str,
        *,
        limit: int | None = None,
        hints: Iterable[str] = (),
        history: Iterable[str] = (),
    ) -> list[Hit]:
        return await run_async(self._search(_question(query, hints, history), self._limit(limit)))

    def context(self, query: str, *, hints: Iterable[str] = (), history: Iterable[str] = ()) -> str:
        """The `<knowledge>` block, or "" when nothing matches or delivery is by tool."""
        return run_sync(self.inject(_question(query, hints, history), knowledge_block)).block

    async def acontext(
        self, query: str, *, hints: Iterable[str] = (), history: Iterable[str] = ()
    ) -> str:
        question = _question(query, hints, history)
        return (await run_async(self.inject(question, knowledge_block))).block

    def retrieve(self, query: str, *, history: Iterable[str] = ()) -> Retrieval:
        """The block with its hits, confidence and revisions, whatever the delivery."""
        return run_sync(self.select(_question(query, (), history), knowledge_block))

    async def aretrieve(self, query: str, *, history: Iterable[str] = ()) -> Retrieval:
        return await run_async(self.select(_question(query, (), history), knowledge_block))

    def read(self, id: str, *, section: str | None = None, offset: int = 0) -> Page | None:
        """Up to `budget_chars` of a page or one section, or None. `id` may be `source/id`."""
        return run_sync(self.reading(id, section, offset))

    async def aread(self, id: str, *, section: str | None = None, offset: int = 0) -> Page | None:
        return await run_async(self.reading(id, section, offset))

    def explain(self, query: str, id: str) -> Explanation:
        """Why that document is, or is not, in the block for `query`."""
        return run_sync(self._explain(query, id))

    async def aexplain(self, query: str, id: str) -> Explanation:
        return await run_async(self._explain(query, id))

    def observe_schemas(self, names: Iterable[str]) -> None:
        """Report schemas seen in a request. A new one is fetched before this returns."""
        run_sync(self._observe(names))

    async def aobserve_schemas(self, names: Iterable[str]) -> None:
        await run_async(self._observe(names))

    def observe(self, parts: Iterable[object]) -> None:
        """Report the `data.schema` of each A2A data part."""
        run_sync(self._observe(map(schema_of, parts)))

    async def aobserve(self, parts: Iterable[object]) -> None:
        await run_async(self._observe(map(schema_of, parts)))

    def refresh(self) -> None:
        """Ask the syncer now, and wait. `status()` tells how it went."""
        run_sync(self._refresher.refresh())

    async def arefresh(self) -> None:
        await run_async(self._refresher.refresh())

    def status(self) -> Status:
        """What is held and how the last refresh went. It waits only if it is the first use."""
        run_sync(self._refresher.ensure_running())
        snapshots = {name: cache.status() for name, cache in self._caches.items()}
        searcher = self._fixed or self._current.searcher
        return status_of(
            snapshots,
            documents=len(searcher.index.documents),
            profile=self._models.profile if self._models else "sparse",
            problems=searcher.problems,
            skipped=self._skipped_files(searcher),
        )

    # The next four are for this package's delivery, which runs them with either driver.

    def searcher(self) -> Steps[Searcher]:
        """The current state of the knowledge, once any refresh that is due has had its chance."""
        if self._fixed:
            return self._fixed
        yield from self._refresher.keep_fresh()
        return self._current.searcher

    def reading(self, id: str, section: str | None, offset: int) -> Steps[Page | None]:
        check_range("offset", offset, 0, math.inf, whole=True)
        searcher = yield from self.searcher()
        return searcher.read(id, section, offset, self.config.budget_chars)

    def inject(self, question: Question, render: Renderer) -> Steps[Retrieval]:
        """What goes into a prompt unasked, which is nothing when delivery is by tool."""
        if self.config.enabled and self.config.delivery == "tool":
            return _skipped("tool_delivery", question)
        return (yield from self.select(question, render))

    def select(self, question: Question, render: Renderer) -> Steps[Retrieval]:
        """The excerpts for a question. Logs one event, without query or document text."""
        if not self.config.enabled:
            return _skipped("disabled", question)
        if not (question.text.strip() or question.history):
            return _skipped("no_query", question)
        retrieval = yield from self._retrieve(question, render)
        if self.config.on_retrieval:
            try:
                self.config.on_retrieval(retrieval)
            except Exception as error:
                _log.warning("knowledge.on_retrieval_failed", error=describe_fault(error))
        return retrieval

    def _retrieve(self, question: Question, render: Renderer) -> Steps[Retrieval]:
        try:
            searcher = yield from self.searcher()
            revisions = {name: source.revision for name, source in searcher.sources.items()}
            if not searcher.index.documents:
                return replace(_skipped("no_sources_resolved", question), revisions=revisions)
            selection = yield from searcher.select(question, self.config, render)
        except Exception as error:
            if self._fixed:  # A server must not report its own fault as no match.
                raise
            _log.warning("knowledge.skipped", reason="error", error=describe_fault(error))
            return Retrieval(query=question.text)
        fitted = selection.fitted
        # A server's searches would flood its log, and tell what its callers are looking for.
        if not self._fixed:
            log_selection(selection, searcher)
        return Retrieval(
            query=question.text,
            hits=tuple(selection.offered[place] for place in sorted(fitted.chosen)),
            confidence=float(selection.ranking.evidence.confidence),
            revisions=revisions,
            block=fitted.text,
            excerpts=fitted.excerpts,
        )

    def wait_for_vectors(self, report: Callable[[str], object]) -> None:
        """For this package's commands. An agent searches without them meanwhile."""
        if self._models:
            self._models.wait_for_vectors(report)

    def _start(self) -> Steps[None]:
        return self._refresher.keep_fresh()

    def _search(self, question: Question, limit: int) -> Steps[list[Hit]]:
        try:
            searcher = yield from self.searcher()
            return (yield from searcher.rank(question, self.config, limit)).hits
        except Exception as error:
            _log.error("knowledge.search_failed", error=describe_fault(error))
            return []

    def _explain(self, query: str, wanted: str) -> Steps[Explanation]:
        searcher = yield from self.searcher()
        question, skipped = _question(query, (), ()), self._skipped_files(searcher)
        return (yield from explain(searcher, question, wanted, self.config, skipped))

    def _skipped_files(self, searcher: Searcher) -> tuple[Skipped, ...]:
        # A snapshot's can change while its revision, and so the searcher, stays.
        snapshots = filter(None, (cache.held for cache in self._caches.values()))
        local = [item for source in searcher.sources.values() for item in source.skipped]
        return in_order([*local, *(item for held in snapshots for item in held.skipped)])

    def _observe(self, names: Iterable[object]) -> Steps[None]:
        return self._refresher.observe([names] if isinstance(names, str) else names)

    def _limit(self, limit: int | None) -> int:
        if limit is None:
            return self.config.max_hits
        check_range("limit", limit, 1, MAX_SEARCH_LIMIT, whole=True)
        return limit


def _activate(
    current: CurrentSearcher,
    source: str,
    config: SnapshotConfig,
    snapshot: Snapshot,
    documents: Sequence[Document],
    copy: Path | None,
) -> None:
    content = SourceContent(
        source,
        documents,
        revision=snapshot.revision,
        page_urls=snapshot.page_urls or None,
        copy=copy,
    )
    current.replace(
        content._replace(coverage="some_schemas") if config.prefetch_schemas else content
    )


def _question(query: str, hints: Iterable[str], history: Iterable[str]) -> Question:
    return Question(query if isinstance(query, str) else "", _texts(hints), _texts(history))


def _texts(given: Iterable[str]) -> Sequence[str]:
    if not given:
        return ()
    return [given] if isinstance(given, str) else [text for text in given if isinstance(text, str)]


def _skipped(reason: str, question: Question) -> Retrieval:
    _log.info("knowledge.skipped", reason=reason)
    return Retrieval(query=question.text)
