"""Combines the lexical scores with a model's. Fused scores run from 0 to 100."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from okf_client.retrieval.index import Scores
from okf_client.retrieval.models.vectors import Similarity

Values = NDArray[np.float64]

_TOP = 100
_DENSE_SHARE = 0.5
# Just over half, so that the reranker's first choice always passes its last.
_RERANK_SHARE = 0.55
# How far below the gate a similarity starts to count, as a share of the way from the gate to 1.
_MARGIN = 0.4


def with_similarity(scores: Scores, similarity: Similarity, min_similarity: float) -> Scores:
    """Applies the evidence gate: without lexical evidence, a passage has to be truly near."""
    cosines = similarity.best.astype(np.float64)
    near = cosines >= min_similarity
    # Each model has its own range of cosines, so the typical document sets the zero. The gate
    # bounds both ends, or noise among a few documents would be stretched over the whole scale.
    low = min(float(np.median(cosines)), min_similarity - _MARGIN * (1 - min_similarity))
    high = max(float(cosines.max()), min_similarity)
    dense = np.maximum(cosines - low, 0) / max(high - low, 1e-6)
    values = _TOP * (_DENSE_SHARE * dense + (1 - _DENSE_SHARE) * _share_of_best(scores.values))
    values[~near & (scores.values <= 0)] = 0
    return _rescored(scores, values, np.flatnonzero(near).tolist(), "dense")


def with_relevance(scores: Scores, numbers: Sequence[int], relevance: Values) -> Scores:
    """Reorders the entries `numbers`. None is dropped, and all stay above the rest."""
    if len(numbers) < 2:
        return scores
    if relevance.min() >= 0 and relevance.max() <= 1:
        # TEI and vLLM give probabilities, and llama.cpp the logits that those are made from.
        chances = np.clip(relevance, 1e-9, 1 - 1e-9)
        relevance = np.log(chances / (1 - chances))
    # The first ranking keeps a share: it knows frontmatter that the reranker is not shown.
    values = _TOP * (1 - _RERANK_SHARE) * _share_of_best(scores.values)
    values[numbers] += _TOP * _RERANK_SHARE * _share_of_best(relevance - relevance.min())
    return _rescored(scores, values, numbers, "rerank")


def _share_of_best(values: Values) -> Values:
    return values / (values.max() or 1)


def _rescored(scores: Scores, values: Values, numbers: Sequence[int], reason: str) -> Scores:
    earlier = scores.extra_reasons
    added = {number: (*earlier.get(number, ()), reason) for number in numbers}
    return replace(scores, values=values, extra_reasons={**earlier, **added})
