"""Why a document is, or is not, in the block for a query, and what to add to it."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from okf_client.config.knowledge import MAX_SEARCH_LIMIT, KnowledgeConfig
from okf_client.prompt.excerpt import shortened
from okf_client.prompt.renderers import knowledge_block
from okf_client.search.hit import Hit
from okf_client.search.index.index import Index
from okf_client.search.rank.query import MAX_WORDS, Form, Query, readings_of
from okf_client.search.rank.ranker import Question
from okf_client.search.searcher import Searcher, Selection
from okf_client.search.text.analysis import own_analyzer
from okf_schemas.okf.document import Document
from okf_schemas.okf.paths import document_id
from okf_schemas.okf.skipped import Skipped, tally, why_skipped
from okf_schemas.okf.unicode import normalized
from okf_schemas.runtime.steps import Steps

Verdict: TypeAlias = Literal[
    "included",
    "not_in_snapshot",
    "negative_query",
    "no_shared_words",
    "weak_match",
    "copy",
    "outranked",
    "out_of_budget",
]

_QUOTED_QUERY_CHARS = 200
_TYPED_WORD = re.compile(r"\w(?:\S*[\w+#])?")
_PASSAGES_LISTED = 5


@dataclass(frozen=True)
class LeftOut:
    """One of a document's best passages that is not in the block, and why."""

    headings: tuple[str, ...]
    text: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """`outranked_by` names documents as `source/id`. `rank` starts at 1."""

    id: str
    verdict: Verdict
    message: str
    advice: str = ""
    source: str | None = None
    rank: int | None = None
    score: float | None = None
    reasons: tuple[str, ...] = ()
    outranked_by: tuple[str, ...] = ()
    shared_words: tuple[str, ...] = ()
    missing_words: tuple[str, ...] = ()
    other_forms: tuple[str, ...] = ()
    confidence: float | None = None
    left_out: tuple[LeftOut, ...] = ()

    @property
    def included(self) -> bool:
        return self.verdict == "included"

    def __str__(self) -> str:
        forms = f"Matched as {', '.join(self.other_forms)}." if self.other_forms else ""
        return " ".join(filter(None, (self.message, forms, self.advice)))


def explain(
    searcher: Searcher,
    question: Question,
    wanted: str,
    config: KnowledgeConfig,
    skipped: Sequence[Skipped] = (),
) -> Steps[Explanation]:
    selection = yield from searcher.select(question, config, knowledge_block)
    deep = yield from searcher.rank(question, replace(config, min_confidence=0), MAX_SEARCH_LIMIT)
    index, scores = searcher.index, deep.evidence.scores
    if (key := _find(index, wanted, deep.hits)) is None:
        return _absent(searcher, wanted, skipped)
    (source, id_), number = key, index.numbers[key]
    place = next((n for n, hit in enumerate(deep.hits) if hit.number == number), None)
    hit = None if place is None else deep.hits[place]
    in_block = [(excerpt.source, excerpt.id) for excerpt in selection.fitted.excerpts]
    rivals = [other for other in deep.hits if (other.source, other.id) in in_block]
    rivals = rivals[: in_block.index(key)] if key in in_block else rivals
    above = tuple(f"{rival.source}/{rival.id}" for rival in rivals)
    forms = [form for form in scores.query.forms if _has_any(index, number, form.terms)]
    shared, missing = _words(index, scores.query, number, forms)
    result = partial(
        Explanation,
        id=id_,
        source=source,
        rank=None if place is None else place + 1,
        score=hit.score if hit else None,
        confidence=hit.confidence if hit else None,
        reasons=hit.reasons if hit else (),
        outranked_by=above,
        shared_words=shared,
        missing_words=missing,
        other_forms=tuple(dict.fromkeys(_described(form, index, number) for form in forms)),
        advice=_how_to_move_up(index.documents[number], question.text, above),
    )

    if hit and key in in_block:
        message = f"{id_} is in the block, at rank {in_block.index(key) + 1}"
        result = partial(result, verdict="included", left_out=_left_out(hit, selection, config))
        if above:
            return result(message=f"{message}, outranked by {_compare(rivals, hit)}")
        return result(message=f"{message}.", advice="")
    if number in scores.blocked:
        return result(
            verdict="negative_query",
            message=f"{id_} is pushed out by its negative query {scores.blocked[number]!r}.",
            advice="Reword or remove that entry of `negative_queries`.",
        )
    if (original := searcher.ranker.ordering.original_of(scores, number)) is not None:
        other = index.documents[original].id
        if number in scores.other_versions:
            message = f"{id_} is another version of {other}, which takes its place."
            return result(verdict="copy", message=message, advice="Name its version in the query.")
        return result(
            verdict="copy",
            message=f"{id_} is nearly the same as {other}, which ranks above it.",
            advice="Merge the two, or mark one `status: deprecated`.",
        )
    if hit is None and not shared:
        return result(
            verdict="no_shared_words", message=f"{id_} has no shared words with the query."
        )
    if len(in_block) == config.max_hits:
        message = f"The block holds {config.max_hits}, and {id_} is outranked by "
        return result(verdict="outranked", message=message + _compare(rivals, hit))
    if any(other.number == number for other in selection.offered) and selection.fitted.full:
        return result(
            verdict="out_of_budget",
            message=f"{id_} is out of budget: better passages fill the "
            f"{config.budget_chars} characters.",
            advice=f"Raise `budget_chars`, or move it up. {result.keywords['advice']}",
        )
    message = f"{id_} shares too little with the query to be worth its characters"
    sure = f" (confidence {hit.confidence:.2f})." if hit else "."
    return result(verdict="weak_match", message=message + sure)


def _words(
    index: Index, query: Query, number: int, forms: Sequence[Form]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The query's words that the document has and lacks, as typed and without stop words."""
    shared: list[str] = []
    missing: list[str] = []
    typed_words = _TYPED_WORD.findall(query.text) if query.own else []
    for typed in [*dict.fromkeys(typed_words)][:MAX_WORDS]:
        if terms := Query.of([(readings_of(own_analyzer().words_in(typed)), 1)]).main:
            in_other_form = any(form.typed_terms & terms.keys() for form in forms)
            (shared if in_other_form or _has_any(index, number, terms) else missing).append(typed)
    return tuple(shared), tuple(missing)


def _has_any(index: Index, number: int, terms: Iterable[int]) -> bool:
    return number in index.lookup.matches(dict.fromkeys(terms, 1.0), {}).numbers


def _described(form: Form, index: Index, number: int) -> str:
    """An English form may be a bare stem, so it is given as the document spells it."""
    word = re.compile(rf"\b{re.escape(form.found)}[a-z]*", re.IGNORECASE)
    written = word.search(index.documents[number].text)
    return f"{form.typed} → {written[0] if written else form.found} ({form.reason})"


def _left_out(hit: Hit, selection: Selection, config: KnowledgeConfig) -> tuple[LeftOut, ...]:
    chosen = selection.fitted.chosen[
        [other.number for other in selection.offered].index(hit.number)
    ]
    if not config.include_content:
        cause = "`include_content` is off"
    elif selection.fitted.full:
        cause = "better passages fill `budget_chars`"
    else:
        cause = "it has too few of the query's words in or near it"
    passages = hit.page.passages
    absent = [passages[n] for n in dict.fromkeys(hit.chances(hit.page).queue) if n not in chosen]
    return tuple(LeftOut(p.headings, shortened(p.text), cause) for p in absent[:_PASSAGES_LISTED])


def _how_to_move_up(document: Document, query: str, above: Sequence[str]) -> str:
    example = " ".join(query.split())[:_QUOTED_QUERY_CHARS]
    quoted = json.dumps(example, ensure_ascii=False)
    steps = []
    if "query_examples" not in document.key_lines:
        steps.append(f"Add to its frontmatter: query_examples: [{quoted}]")
    elif example not in document.query_examples:
        steps.append(f"Add {quoted} to its `query_examples`.")
    if above:
        steps.append(f"If {above[0]} is no answer to this, add {quoted} to its `negative_queries`.")
    return "\n".join(steps)


def _compare(rivals: Sequence[Hit], own: Hit | None) -> str:
    def evidence(hit: Hit) -> str:
        return f"{hit.score:.1f} from {', '.join(hit.reasons)}"

    listed = ", ".join(f"{hit.source}/{hit.id} ({evidence(hit)})" for hit in rivals)
    return f"{listed}. It scores {evidence(own)}." if own else f"{listed}."


def _find(index: Index, wanted: str, ranked: Sequence[Hit]) -> tuple[str, str] | None:
    """Takes an id, a path or `source/id`. Of several documents with that id, the best ranked."""
    name = normalized("NFC", wanted.strip()).removeprefix("./")
    names = {name, document_id(name)}
    keys = [*((hit.source, hit.id) for hit in ranked), *index.numbers]
    return next((key for key in keys if key[1] in names or "/".join(key) in names), None)


def _absent(searcher: Searcher, wanted: str, skipped: Sequence[Skipped]) -> Explanation:
    left_out = [
        problem
        for problem in searcher.problems
        if wanted in (problem.path, document_id(problem.path))
    ]
    if left_out:
        advice = f"{left_out[0].message} {left_out[0].fix}"
    elif reason := why_skipped(skipped, normalized("NFC", wanted.strip()).removeprefix("./")):
        advice = reason
    elif close := difflib.get_close_matches(
        wanted[:200], [id_ for _, id_ in searcher.index.numbers], n=1
    ):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = (
            "Check that it is pushed, and that any `schemas` it has are prefetched or observed."
        )
        if skipped:
            advice += f" It is not among the {tally(skipped)}."
    message = f"{wanted} is not in the snapshot or any other source."
    return Explanation(id=wanted, verdict="not_in_snapshot", message=message, advice=advice)
