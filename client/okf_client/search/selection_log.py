"""The event that says what a question got, without query or document text."""

from okf_client.search.searcher import Searcher, Selection
from okf_schemas.runtime.logs import EventLogger

_log = EventLogger("okf_client")


def log_selection(selection: Selection, searcher: Searcher) -> None:
    excerpts, chars = selection.fitted.excerpts, len(selection.fitted.text)
    if not excerpts:
        _log.info("knowledge.skipped", reason="no_match")
        return
    documents = (selection.offered[place].document for place in selection.fitted.chosen)
    raw_chars = sum(len(document.text) - document.body_start for document in documents)
    revisions = {excerpt.source: searcher.sources[excerpt.source].revision for excerpt in excerpts}
    _log.info(
        "knowledge.injected",
        sources=sorted(revisions),
        hit_ids=[excerpt.id for excerpt in excerpts],
        raw_chars=raw_chars,
        prompt_chars=chars,
        saved_chars=max(raw_chars - chars, 0),
        revision=revisions[excerpts[0].source],
        revisions=revisions,
        confidence=round(excerpts[0].confidence, 2),
        profile=selection.ranking.profile,
    )
