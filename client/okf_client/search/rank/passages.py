"""Scores the passages of the leading pages against each other."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import msgspec
import numpy as np

from okf_client.prompt.fitter import Chances
from okf_client.search.index.bm25 import rarity
from okf_client.search.index.page_index import PADDING, PASSAGE_BITS, PASSAGE_MASK, PageIndex
from okf_client.search.index.postings import Array
from okf_client.search.index.vocabulary import Language
from okf_client.search.text.cues import wants_figure
from okf_client.search.text.terms import KIND_SHIFT
from okf_client.search.weights import WEIGHTS

# Bounds the work on a pasted log.
_MOST_TERMS = 64
_KIND_WEIGHTS = np.array(WEIGHTS.term_kinds)
# What a word lends is kept in bytes, which makes the table of terms by passages quick to fill.
_IN_FULL = 240
_LENT = np.round(_IN_FULL * np.array(WEIGHTS.neighbours[::-1])).astype(np.uint8)[:, None]
_TINY = 1e-9


class QueryTerms(msgspec.Struct, frozen=True, gc=False):
    """Each term's share of the query, and in the same order how many of `documents` hold it."""

    shares: Mapping[int, float]
    holders: Sequence[int]
    documents: int
    text: str = ""


class Contender(msgspec.Struct, frozen=True, gc=False):
    """A page, and its score as a share of the best. `meaning` is a model's, for each passage.

    A page that `leads` by a rule, not by its words, is taken to have as good a passage as any.
    One that is `required` gets its best passage before the others get any.
    """

    page: PageIndex
    share: float
    leads: bool = False
    required: bool = False
    meaning: Array | None = None
    language: Language | None = None


def passage_chances(contenders: Sequence[Contender], query: QueryTerms, most_pages: int) -> Chances:
    """Which passages of up to `most_pages` pages are worth sending, and in what order."""
    features = [contender.page.features for contender in contenders]
    prior, costs, back, context_scale, has_figure = np.concatenate(features, axis=1)
    starts = [0, *accumulate(own.shape[1] for own in features)]
    context = np.arange(len(prior)) - back.astype(np.intp)

    odds = _word_odds(contenders, np.array(starts), context, context_scale, query)
    odds += prior
    if wants_figure(query.text):
        odds += WEIGHTS.figures * has_figure
    by_page = [odds[start:end] for start, end in pairwise(starts)]
    for contender, own in zip(contenders, by_page, strict=True):
        own += WEIGHTS.page * contender.share
        if contender.meaning is not None:
            own[: len(contender.meaning)] += WEIGHTS.meaning * contender.meaning
    odds -= _greatest(odds)
    for contender, own in zip(contenders, by_page, strict=True):
        if contender.leads:
            own -= _greatest(own)
    sums = np.zeros(len(odds) + 1)
    np.exp(odds, out=odds)
    odds /= np.add.reduce(odds)
    np.add.accumulate(odds, out=sums[1:])
    return Chances(_queue(contenders, odds, costs, starts, most_pages), sums.data, starts)


def _queue(
    contenders: Sequence[Contender], chances: Array, costs: Array, starts: list[int], most: int
) -> list[int]:
    masses = np.add.reduceat(chances**WEIGHTS.page_choice_power, starts[:-1]).tolist()
    places = sorted(
        range(len(contenders)), key=lambda p: -math.inf if contenders[p].required else -masses[p]
    )
    value = chances / costs
    for place in places[most:]:
        value[starts[place] : starts[place + 1]] = 0
    required = [
        starts[place] + int(chances[starts[place] : starts[place + 1]].argmax())
        for place in places[:most]
        if contenders[place].required
    ]
    worthwhile = (value >= 1 / WEIGHTS.passage_chars).nonzero()[0]
    best_first = worthwhile.take((-value.take(worthwhile)).argsort(kind="stable"))
    return [*required, *best_first.tolist()]


def _word_odds(
    contenders: Sequence[Contender], starts: Array, context: Array, scale: Array, query: QueryTerms
) -> Array:
    width, pages = len(context), [contender.page for contender in contenders]
    terms, weights = _weighted(query)
    term, passage = _mentions(pages, starts, terms) if len(terms) else (terms, terms)
    if not len(term):
        return np.zeros(width)
    # A word that runs through these pages says little about where in them to look.
    weights *= np.log1p(width / (np.bincount(term, minlength=len(terms)) + 1)) ** 0.5
    weights **= WEIGHTS.rarity_power

    reach = _reach(term, passage, len(terms), starts, context)
    # Not `@`: BLAS would start threads, which spin on the cores that the agent needs.
    nearby = np.einsum("t,tp->p", (weights / _IN_FULL).astype(np.float32), reach.astype(np.float32))

    own = np.bincount(passage, weights.take(term), width)
    share_of_heading = np.bincount(passage, None, width).take(context) * scale
    heading = own.take(context) * np.minimum(share_of_heading, 1)
    own[starts[:-1]] = 0
    odds: Array = WEIGHTS.nearby * nearby + WEIGHTS.heading * heading
    odds /= _best_in_language(nearby, contenders, starts)
    odds += WEIGHTS.own_words / _best_in_language(own, contenders, starts) * own
    # A page that was found by its frontmatter or its meaning has no place that is far from words.
    in_its_page = np.maximum.reduceat(nearby, starts[:-1]).repeat(starts[1:] - starts[:-1])
    odds += WEIGHTS.far_from_words * ((nearby == 0) & (in_its_page > 0))
    return odds


def _best_in_language(
    values: Array, contenders: Sequence[Contender], starts: Array
) -> Array | float:
    """For each passage, the greatest value in its language, since Korean words have more terms."""
    languages = [contender.language for contender in contenders]
    if len(set(languages)) == 1:
        return _greatest(values) + _TINY
    by_page = np.maximum.reduceat(values, starts[:-1]).tolist()
    best = {language: value for value, language in sorted(zip(by_page, languages, strict=True))}
    return np.repeat([best[language] + _TINY for language in languages], starts[1:] - starts[:-1])


def _reach(term: Array, passage: Array, terms: int, starts: Array, context: Array) -> Array:
    """For each term and passage, the most that a mention in it, near it or above it lends."""
    width = len(context)
    padded = np.zeros(terms * width + 2 * PADDING, np.uint8)
    holds = padded[PADDING:-PADDING].reshape(terms, width)
    holds.put(term * width + passage, 1)
    # The table once for each distance, as views. Each page ends in padding, so no word leaves it.
    shifted: Array = np.ndarray((len(_LENT), holds.size), np.uint8, padded, strides=(1, 1))
    reach: Array = np.maximum.reduce(shifted * _LENT).reshape(terms, width)
    above = holds.take(context, axis=1)
    above |= holds.take(starts[:-1], axis=1).repeat(starts[1:] - starts[:-1], axis=1)
    above *= _IN_FULL
    return np.maximum(reach, above, out=reach)


def _greatest(values: Array) -> float:
    """As `max`, which takes several times as long on a short array."""
    return float(values.item(values.argmax()))


def _weighted(query: QueryTerms) -> tuple[Array, Array]:
    holders = np.array(query.holders, np.intp)
    terms = np.fromiter(query.shares, np.int64, len(holders))
    weights = np.fromiter(query.shares.values(), np.float64, len(holders))
    weights *= rarity(holders, query.documents) * _KIND_WEIGHTS.take(terms >> KIND_SHIFT)
    kept = holders.nonzero()[0]
    if len(kept) > _MOST_TERMS:
        kept = kept.take(np.argsort(-weights.take(kept), kind="stable")[:_MOST_TERMS])
    return terms.take(kept), weights.take(kept)


def _mentions(pages: Sequence[PageIndex], starts: Array, terms: Array) -> tuple[Array, Array]:
    """For each passage that holds a term: the term's place in `terms`, and the passage's."""
    bounds = np.add.outer(terms, (0, 1)).ravel() << PASSAGE_BITS
    places = np.concatenate([page.keys.searchsorted(bounds) for page in pages])
    lows, counts = places[::2], places[1::2] - places[::2]
    # Counted through all mentions: where each term's end, page after page.
    ends = np.add.accumulate(counts)
    wanted = np.arange(ends.item(-1)) + (lows + counts - ends).repeat(counts)
    by_page = pairwise([0, *ends[len(terms) - 1 :: len(terms)].tolist()])
    passage = np.concatenate(
        [page.keys.take(wanted[low:high]) for page, (low, high) in zip(pages, by_page, strict=True)]
    )
    passage &= PASSAGE_MASK
    passage += starts[:-1].repeat(len(terms)).repeat(counts)
    return (np.arange(len(counts)) % len(terms)).repeat(counts), passage
