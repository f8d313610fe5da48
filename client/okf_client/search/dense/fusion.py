"""Combines the lexical scores with a model's. Fused scores run from 0 to 100."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from okf_client.search.dense.vectors import Similarity
from okf_client.search.rank.ranker import Evidence
from okf_client.search.weights import WEIGHTS

Values = NDArray[np.float64]

_TOP = 100
# Models differ in their range of cosines, so these are in units of the way from the gate to 1.
_UNRELATED = -0.4
_CERTAIN = 0.67
_LUCK = 0.06
# The log odds that a page is on the subject: at the gate with no word in common, and what is added
# if the model is certain, and if the words rank the page first too. Some passages, such as lists of
# names, are near any idle remark, so a model that stands alone earns only a few sentences.
_AT_THE_GATE = -2.0
_FOR_CERTAINTY = 2.0
_FOR_AGREEMENT = 2.0


def with_similarity(evidence: Evidence, similarity: Similarity, min_similarity: float) -> Evidence:
    """Applies the evidence gate: without lexical evidence, a passage has to be truly near."""
    scores = evidence.scores
    near = similarity.best >= min_similarity
    unit = max(1 - min_similarity, 0.01)
    nearness = (similarity.best.astype(np.float64) - min_similarity) / unit
    # Among a long document's many passages, one is fairly near by chance.
    nearness -= _LUCK * np.log(np.diff(similarity.searched.starts))
    # Not plain min-max, which would give a doubtful best match the model's whole share.
    low, high = min(np.median(nearness), _UNRELATED), max(nearness.max(), _CERTAIN)
    dense = np.maximum(nearness - low, 0) / (high - low)
    lexical = _share_of_best(scores.values)
    values = _TOP * (WEIGHTS.dense_share * dense + (1 - WEIGHTS.dense_share) * lexical)
    values[~near & (scores.values <= 0)] = 0

    def meaning(number: int) -> Values:
        of_passages = (similarity.by_passage(number).astype(np.float64) - min_similarity) / unit
        shares = np.maximum(of_passages - low, 0) / (high - low)
        # The page's score has its nearest passage already, which must not count a second time.
        return np.asarray(1 + shares - shares.max(initial=0))

    certainty = np.clip(nearness[near] / _CERTAIN, 0, 1)
    odds = np.exp(_AT_THE_GATE + _FOR_CERTAINTY * certainty + _FOR_AGREEMENT * lexical[near])
    sure = float((odds / (1 + odds)).max(initial=0))
    scores = replace(scores, values=values, lent={**scores.lent, "dense": near}, meaning=meaning)
    return replace(evidence, scores=scores, confidence=max(evidence.confidence, sure))


def with_relevance(evidence: Evidence, numbers: Sequence[int], relevance: Values) -> Evidence:
    """Reorders the documents `numbers`. None is dropped, and all stay above the rest."""
    if len(numbers) < 2:
        return evidence
    scores = evidence.scores
    if relevance.min() >= 0 and relevance.max() <= 1:
        # TEI and vLLM give probabilities, and llama.cpp the logits that those are made from.
        chances = np.clip(relevance, 1e-9, 1 - 1e-9)
        relevance = np.log(chances / (1 - chances))
    # The first ranking keeps a share: it knows frontmatter that the reranker is not shown.
    values = _TOP * (1 - WEIGHTS.rerank_share) * _share_of_best(scores.values)
    values[numbers] += _TOP * WEIGHTS.rerank_share * _share_of_best(relevance - relevance.min())
    lent = {**scores.lent, "rerank": np.isin(np.arange(len(values)), numbers)}
    return replace(evidence, scores=replace(scores, values=values, lent=lent))


def _share_of_best(values: Values) -> Values:
    return values / (values.max() or 1)
