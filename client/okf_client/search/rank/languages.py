"""Puts Korean and English pages on one scale.

Scores compare pages of one language only. A Korean word has several terms where an English one has
one, and every word of the language with fewer pages looks rare. Confidence does compare across
them, so each language's best page is placed by its confidence, and the rest follow their own best.
"""

import math
from collections.abc import Mapping

from okf_client.search.index.postings import Array
from okf_client.search.index.vocabulary import Language
from okf_client.search.rank.confidence import Verdict
from okf_client.search.weights import WEIGHTS

# The surer language keeps the first place, and the other's pages stay matches.
_LEAST_GAP, _MOST_GAP = 1, 14


def level(
    values: Array, pages_in: Mapping[Language, Array], verdicts: Mapping[Language, Verdict]
) -> None:
    """Rescale `values` in place. The surer language's scores stay as they are."""
    if len(verdicts) < 2:
        return
    surer, other = sorted(verdicts, key=verdicts.__getitem__, reverse=True)
    gap = verdicts[surer].merit - verdicts[other].merit
    gap = max(gap, _LEAST_GAP) * (1 if verdicts[other].confidence else WEIGHTS.language_doubt)
    share = math.exp(-((min(gap, _MOST_GAP) / WEIGHTS.language_gap) ** 2))
    its_values = values * pages_in[other]
    values -= its_values
    best, its_best = values.item(values.argmax()), its_values.item(its_values.argmax())
    if best and its_best:
        its_values *= share * best / its_best
    values += its_values
