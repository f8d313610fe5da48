"""One unchanging state of all the knowledge, and what can be asked of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from okf_client.config.knowledge import KnowledgeConfig
from okf_client.prompt.excerpt import Excerpt, notes_on, shortened
from okf_client.prompt.fitter import Fitted, Fitter, Offer, fit_labels
from okf_client.prompt.renderers import Renderer
from okf_client.search.dense.models import Models
from okf_client.search.hit import Hit
from okf_client.search.index.index import Index
from okf_client.search.index.saved_index import SavedIndex
from okf_client.search.rank.passages import Contender, passage_chances
from okf_client.search.rank.ranker import Evidence, Question, Ranker
from okf_client.search.reading import Page, read_page
from okf_client.search.weights import WEIGHTS
from okf_schemas.errors import Problem
from okf_schemas.okf.document import Document
from okf_schemas.okf.paths import document_id
from okf_schemas.okf.skipped import Skipped
from okf_schemas.okf.unicode import normalized
from okf_schemas.runtime.steps import Steps
from okf_schemas.wire.page_url import PageUrls

# Pages beyond `max_hits` whose passages may still win a place.
_SPARE_PAGES = 3


class SourceContent(NamedTuple):
    """One source's documents, and the files that it left out. `revision` is a snapshot's.

    `coverage` says what a document's absence means: nothing while a baseline only stands in for a
    snapshot, and nothing for a scoped document while only some schemas are fetched. `copy` is
    where a snapshot's last good copy is kept.
    """

    name: str
    documents: Sequence[Document]
    left_out: tuple[Problem, ...] = ()
    revision: str | None = None
    coverage: Literal["whole", "some_schemas", "stand_in"] = "whole"
    skipped: tuple[Skipped, ...] = ()
    page_urls: PageUrls | None = None
    copy: Path | None = None


class Ranking(msgspec.Struct, frozen=True, gc=False):
    """Hits, best first, with the evidence and the profile that ranked them."""

    hits: list[Hit]
    evidence: Evidence
    profile: str


class Selection(NamedTuple):
    """What goes into a prompt, and the ranking that it was chosen from."""

    fitted: Fitted
    offered: list[Hit]
    ranking: Ranking


class Searcher:
    """Whoever holds one sees the same documents and revisions, whatever is refreshed meanwhile.

    It reuses the work that `previous` did on the documents that they share.
    """

    def __init__(
        self,
        sources: Sequence[SourceContent],
        *,
        previous: "Searcher | None" = None,
        models: Models | None = None,
    ) -> None:
        self.sources = {source.name: source for source in sources}
        self.index: Index = Index(
            {source.name: source.documents for source in sources},
            previous.index if previous else None,
            _saved_index(sources),
        )
        self.problems = (
            *(problem for source in sources for problem in source.left_out),
            *(problem for document in self.index.documents for problem in document.problems),
        )
        self.ranker = Ranker(self.index)
        self._models = models
        if models:
            models.activate(self.index)

    def document(self, source: str, id: str) -> Document | None:
        number = self.index.numbers.get((source, id))
        return None if number is None else self.index.documents[number]

    def url(self, source: str, document: Document) -> str | None:
        urls = self.sources[source].page_urls
        return urls.of(document.path) if urls else None

    def read(self, id: str, section: str | None, offset: int, budget: int) -> Page | None:
        """`source/id` is tried first, so that every page has a name that no other can take."""
        id = normalized("NFC", id.strip()).removeprefix("./").removeprefix("/")
        named = [(name, id[len(name) + 1 :]) for name in self.sources if id.startswith(f"{name}/")]
        for source, path in (*named, *((name, id) for name in self.sources)):
            if document := self.document(source, path) or self.document(source, document_id(path)):
                passages = self.index.pages[self.index.numbers[source, document.id]].passages
                url = self.url(source, document)
                return read_page(
                    source,
                    document,
                    passages,
                    url=url,
                    section=section,
                    offset=offset,
                    budget=budget,
                )
        return None

    def change_in(self, source: str, id: str, sha256: str, *, scoped: bool) -> str | None:
        """Whether the document that had this hash is known to be "changed" or "removed"."""
        content = self.sources.get(source)
        if content is None or content.coverage == "stand_in":
            return None
        if document := self.document(source, id):
            return None if document.sha256 == sha256 else "changed"
        return None if scoped and content.coverage == "some_schemas" else "removed"

    def rank(self, question: Question, config: KnowledgeConfig, limit: int) -> Steps[Ranking]:
        evidence, profile = self.ranker.weigh(question, config), "sparse"
        if self._models:
            evidence, profile = yield from self._models.refine(
                self.index, question, evidence, lambda found, count: self._hits(found, count, 0)
            )
        least = _cut(config, WEIGHTS.least_for_hit)
        return Ranking(self._hits(evidence, limit, least), evidence, profile)

    def select(
        self, question: Question, config: KnowledgeConfig, render: Renderer
    ) -> Steps[Selection]:
        """The best passages of up to `max_hits` pages, rendered within `budget_chars`."""
        ranking = yield from self.rank(question, config, config.max_hits + _SPARE_PAGES)
        other_versions = ranking.evidence.scores.other_versions
        hits = [hit for hit in ranking.hits if hit.number not in other_versions]
        if not hits or hits[0].confidence < _cut(config, WEIGHTS.least_for_prompt):
            return Selection(Fitted(), hits, ranking)
        labels = [_label(hit, config) for hit in hits]
        if not config.include_content:
            fitted = fit_labels(labels[: config.max_hits], render, config.budget_chars)
            return Selection(fitted, hits, ranking)

        contenders = [self._contender(hit, hits[0], config) for hit in hits]
        budget = _budget(hits[0].confidence, config)
        fitter = Fitter(
            [Offer(label, own.page) for label, own in zip(labels, contenders, strict=True)],
            passage_chances(contenders, ranking.evidence.terms, config.max_hits),
            tight_chars=WEIGHTS.tight_span_share * budget,
            loose_chars=min(budget, WEIGHTS.short_page_chars),
        )
        return Selection(fitter.fit(render, budget), hits, ranking)

    def _contender(self, hit: Hit, best: Hit, config: KnowledgeConfig) -> Contender:
        leads = "replacement" in hit.reasons or ("exact" in hit.reasons and hit is best)
        required = leads or hit is best or "hint" in hit.reasons or config.legacy
        language = self.index.language_of(hit.number)
        return Contender(hit.page, hit.score / best.score, leads, required, hit.meaning, language)

    def _hits(self, evidence: Evidence, limit: int, least: float) -> list[Hit]:
        """The first `limit` hits that have the `least` confidence."""
        scores, index = evidence.scores, self.index
        if evidence.confidence < least or not (placed := self.ranker.ordering.place(scores, limit)):
            return []
        scale = evidence.confidence / placed[0][1]
        placed = [item for item in placed if item[1] * scale >= least] or placed[:1]
        sources, documents, pages = index.sources, index.documents, index.pages.while_held
        each_reasons = scores.reasons([number for number, _ in placed])
        return [
            Hit(
                sources[number],
                documents[number],
                score,
                min(score * scale, 1.0),
                reasons,
                pages,
                number,
                evidence.terms,
                scores.meaning(number) if scores.meaning else None,
                self.sources[sources[number]].page_urls,
            )
            for (number, score), reasons in zip(placed, each_reasons, strict=True)
        ]


def _saved_index(sources: Sequence[SourceContent]) -> SavedIndex | None:
    """The index holds the documents' text, so it is saved only where all the snapshots are."""
    snapshots = [(source.copy, source.revision) for source in sources if source.revision]
    copies = {copy: revision for copy, revision in snapshots if copy}
    return SavedIndex(copies) if copies and all(copy for copy, _ in snapshots) else None


def _cut(config: KnowledgeConfig, default: float) -> float:
    """The legacy mode has `min_score` in place of a least confidence."""
    if config.legacy:
        return 0
    return default if config.min_confidence is None else config.min_confidence


def _label(hit: Hit, config: KnowledgeConfig) -> Excerpt:
    document = hit.document
    return Excerpt(
        source=hit.source,
        id=document.id,
        title=shortened(document.title),
        sha256=document.sha256,
        url=hit.url,
        scoped=bool(document.schemas),
        notes=notes_on(document),
        reasons=hit.reasons if config.include_reasons else (),
        score=hit.score,
        confidence=hit.confidence,
    )


def _budget(confidence: float, config: KnowledgeConfig) -> int:
    """A doubtful match gets a few sentences."""
    if config.legacy or confidence >= WEIGHTS.sure:
        return config.budget_chars
    least, most = WEIGHTS.doubtful_chars
    odds, sure_odds = (chance / (1 - chance) for chance in (confidence, WEIGHTS.sure))
    earned = most * (odds / sure_odds) ** WEIGHTS.doubt
    return min(config.budget_chars, round(max(least, earned)))
