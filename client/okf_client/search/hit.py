"""One search result."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import msgspec

from okf_client.prompt.excerpt import Excerpt
from okf_client.prompt.fitter import Chances, Fitter, Offer
from okf_client.search.index.page_index import PageIndex
from okf_client.search.index.pages import WeakPages
from okf_client.search.index.postings import Array
from okf_client.search.rank.passages import Contender, QueryTerms, passage_chances
from okf_client.search.weights import WEIGHTS
from okf_schemas.okf.document import Document
from okf_schemas.okf.passages import join_passages
from okf_schemas.wire.page_url import PageUrls

EXCERPT_CHARS = 1500

_NO_LABEL = Excerpt(source="", id="", title="", sha256="")


class Hit(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A document that answers a query. It does not keep the index in memory.

    `score` compares the hits of one search. `confidence`, from 0 to 1, compares across searches.
    The fields from `pages` on are internal: they are what excerpts are cut from.
    """

    source: str
    document: Document
    score: float
    confidence: float
    reasons: tuple[str, ...]
    pages: WeakPages
    number: int
    terms: QueryTerms
    meaning: Array | None = None
    page_urls: PageUrls | None = None

    @property
    def id(self) -> str:
        return self.document.id

    @property
    def title(self) -> str:
        return self.document.title

    @property
    def url(self) -> str | None:
        """Where a person reads the page, if the syncer knows."""
        return self.page_urls.of(self.document.path) if self.page_urls else None

    @property
    def page(self) -> PageIndex:
        """Internal. It is unpacked only for a caller that reads an excerpt."""
        return self.pages.get(self.number, self.document)

    @property
    def excerpt(self) -> str:
        return self.excerpt_within(EXCERPT_CHARS)

    def excerpt_within(self, chars: int, measure: Callable[[str], int] = len) -> str:
        """The whole page if `measure` of it is at most `chars`, and else its best passages."""
        page = self.page
        passages = page.passages
        # Stops early, so that a very long page is never measured to its end.
        if all(size <= chars for size in accumulate(measure(p.text) for p in passages[1:])):
            whole = join_passages(passages, range(1, len(passages)))
            if measure(whole) <= chars:
                return whole
        tight_chars = WEIGHTS.tight_span_share * chars
        offers = [Offer(_NO_LABEL, page)]
        fitter = Fitter(offers, self.chances(page), tight_chars=tight_chars, loose_chars=chars)
        return fitter.fit(_bare_text, chars, measure).text

    def chances(self, page: PageIndex) -> Chances:
        """Of the passages of `page`, which is this hit's, among themselves."""
        alone = Contender(page, 1, required=True, meaning=self.meaning)
        return passage_chances([alone], self.terms, 1)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Hit) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return (
            f"Hit(source={self.source!r}, id={self.id!r}, title={self.title!r}, "
            f"score={self.score!r}, confidence={self.confidence!r}, reasons={self.reasons!r})"
        )

    def _key(self) -> tuple[object, ...]:
        return self.source, self.id, self.document.sha256, self.score, self.reasons


def _bare_text(excerpts: Sequence[Excerpt]) -> str:
    return "".join(excerpt.text for excerpt in excerpts)
