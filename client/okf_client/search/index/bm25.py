"""BM25F in two factors, both worked out ahead of any query: a row's weight and its term's scale.

A row's weight depends on other documents only through their rounded mean length, so most edits
leave it as it is. Both factors are short binary fractions, so sums are exact in any order.
"""

import math

import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.postings import Array
from okf_client.search.text.terms import KIND_SHIFT, PREFIX
from okf_client.search.weights import WEIGHTS

WEIGHT_UNIT = 1 / 1024

_COMMON_SHARE = 0.4
_SMALL_BUNDLE = 50
_MEAN_STEPS_PER_DOUBLING = 64


def rarity(holders: Array, documents: int) -> Array:
    """Inverse document frequency. In a bundle of two pages, a word on both must still count."""
    return np.asarray(np.log1p((documents - holders + 0.5) / (holders + 0.5))).clip(0.05)


def scales_of(terms: Array, holders: Array, documents: int) -> Array:
    """0 for a fragment that many documents have, which costs much and says little."""
    scales = rarity(holders, documents) * np.take(WEIGHTS.term_kinds, terms >> KIND_SHIFT)
    scales[(holders > max(documents * _COMMON_SHARE, _SMALL_BUNDLE)) & (terms >= PREFIX)] = 0
    return np.asarray(np.ceil(scales / WEIGHT_UNIT) * WEIGHT_UNIT, np.float32)


def mean_length(lengths: Array) -> float:
    """In steps of about 1%."""
    mean = max(lengths.mean(), 1) if len(lengths) else 1
    return 2 ** (round(math.log2(mean) * _MEAN_STEPS_PER_DOUBLING) / _MEAN_STEPS_PER_DOUBLING)


class RowWeigher:
    """`lengths` has each document's number of words."""

    def __init__(self, lengths: Array) -> None:
        relative = lengths / mean_length(lengths)
        norms = np.minimum(
            1 - WEIGHTS.length_effect + WEIGHTS.length_effect * relative, WEIGHTS.max_length_norm
        )
        self._per_mention = (1 / norms).astype(np.float32).repeat(2)
        self._per_bigram = (norms**-WEIGHTS.korean_length_power).astype(np.float32).repeat(2)
        in_body = np.arange(2 * fields.OPENING)
        self._mentions = fields.COUNTS[in_body & fields.COUNT_MASK]
        self._mentions[fields.OPENING :] += WEIGHTS.opening_words
        flags = np.arange(0, 1 << 16, fields.HEADING.flag)
        boosts = [(flags & field.flag > 0) * field.boost for field in fields.FIELDS]
        self._boosts = np.sum(boosts, axis=0, dtype=np.float32)

    def weights(self, marks: Array, cells: Array, *, bigrams: bool) -> Array:
        """In units of `WEIGHT_UNIT`. `bigrams` says whether the rows' terms are of that kind."""
        mentions = self._mentions.take(marks & (len(self._mentions) - 1))
        mentions *= (self._per_bigram if bigrams else self._per_mention).take(cells)
        mentions += self._boosts.take(marks // fields.HEADING.flag)
        saturated = (WEIGHTS.saturation + 1) * mentions / (mentions + WEIGHTS.saturation)
        return np.asarray(np.ceil((saturated + WEIGHTS.presence) / WEIGHT_UNIT))
