"""From scores to an order.

Exact matches come first, replacements before what they replace, copies and other versions after
the originals, and linked documents in the places that are left.
"""

from collections import Counter
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from okf_client.search.index.index import Index
from okf_client.search.index.postings import Array
from okf_client.search.index.versions import versions_named
from okf_client.search.rank.scores import Scores
from okf_client.search.weights import WEIGHTS

Ranked: TypeAlias = list[tuple[int, float]]

_DISTINCT_PLACES = 4
# A version that matches far less has lost the part that is asked about.
_SAME_ANSWER_SHARE = 0.35
_LINK_SHARE = 0.1
_LINKING_HITS = 2

_value = itemgetter(1)


class Ordering:
    def __init__(self, index: Index) -> None:
        deprecated = [d.status == "deprecated" or bool(d.superseded_by) for d in index.documents]
        self._deprecated = frozenset(np.flatnonzero(deprecated).tolist())
        self._shares = np.where(deprecated, WEIGHTS.deprecated, 1)
        self._sketches = index.sketches
        self._links = index.links
        self._versions = index.versions

    def place(self, scores: Scores, limit: int) -> Ranked:
        """Adds a reason to each document that stands where it does because of another one."""
        count = max(limit, 1)
        ranked = self._ranked(scores, count)
        originals = self._originals(ranked, scores)
        if moved := originals != ranked[:_DISTINCT_PLACES]:
            # Sorting everything would cost more than the search, so look further only as needed.
            while len(originals) < _DISTINCT_PLACES and len(ranked) >= count:
                count *= 8
                ranked = self._ranked(scores, count)
                originals = self._originals(ranked, scores)
            ranked = originals + [item for item in ranked if item not in originals]
        del ranked[limit:]
        if scores.legacy:
            ranked = [(number, int(scores.values[number])) for number, _ in ranked]
        elif 0 < len(ranked) < limit:
            self._fill(ranked, scores, limit)
        if moved or scores.legacy:
            # A document that was moved down never shows a higher score than those above it.
            for place in range(1, len(ranked)):
                ranked[place] = ranked[place][0], min(ranked[place][1], ranked[place - 1][1])
        return ranked

    def original_of(self, scores: Scores, number: int) -> int | None:
        """The leading document of which this one is a copy, if that cost it its place."""
        originals = self._originals(self._ranked(scores, len(scores.values)), scores)
        if number in dict(originals) or not scores.values[number]:
            return None
        original = self._sketches.originals([*dict(originals), number], len(originals) + 1)[number]
        return scores.other_versions.get(number, None if original == number else original)

    def _ranked(self, scores: Scores, count: int) -> Ranked:
        """At least the best `count`, where there are so many."""
        values = scores.values
        if self._deprecated or scores.blocked or scores.pinned:
            values = self._adjusted(scores)
        cut = 0.0
        if len(values) > count:
            parted = values.copy()
            parted.partition(-count)
            cut = parted.item(-count)
        numbers = (values >= cut if cut else values > 0).nonzero()[0]
        chosen = values.take(numbers).tolist()
        ranked = sorted(zip(numbers.tolist(), chosen), key=_value, reverse=True)  # noqa: B905
        if len(set(chosen)) < len(chosen):
            self._break_ties(ranked)
        if self._versions:
            ranked = self._with_right_versions(ranked, values, scores)
        return self._with_replacements(ranked, scores) if self._deprecated else ranked

    def _adjusted(self, scores: Scores) -> Array:
        values: Array = scores.values * self._shares
        if scores.blocked:
            values[[*scores.blocked]] = 0
        if pinned := [*scores.pinned]:
            own = values[pinned]
            values[pinned] = 0
            rest = values.max()
            values[pinned] = own if own.min() > rest else own + rest + 1
        return values

    def _break_ties(self, ranked: Ranked) -> None:
        """Among equals, those come first that the best documents link to."""
        first_tie = next(p for p in range(len(ranked)) if ranked[p][1] == ranked[p + 1][1])
        # Only those that any limit would have ranked may vote, so that the limit changes no order.
        voters = [item for item in ranked[:_DISTINCT_PLACES] if item[1] >= ranked[first_tie][1]]
        votes = Counter(target for number, _ in voters for target in self._links.targets(number))
        if votes:
            ranked.sort(key=lambda item: (item[1], votes.get(item[0], 0)), reverse=True)

    def _with_right_versions(self, ranked: Ranked, values: Array, scores: Scores) -> Ranked:
        """The best place that any version earns goes to the one asked for, or else the newest."""
        named = versions_named(scores.query.text)
        placed: dict[int, float] = {}
        scores.other_versions = {}
        for number, value in ranked:
            if number not in placed and number not in scores.other_versions:
                family, meant = self._versions.family_of(number, named)
                meant = [copy for copy in meant if values[copy]] or [
                    next((c for c in family if values[c] >= _SAME_ANSWER_SHARE * value), number)
                ]
                placed |= dict.fromkeys(meant, value)
                scores.other_versions |= {c: meant[0] for c in family if c not in meant}
            placed.setdefault(number, value)
        return [*placed.items()]

    def _with_replacements(self, ranked: Ranked, scores: Scores) -> Ranked:
        seen = set(scores.blocked)
        current: Ranked = []
        for number, value in ranked:
            # Breadth first along `superseded_by`, which may be a chain or even a circle.
            chain = [] if number in seen else [number]
            seen.add(number)
            for link in chain:
                for newer in self._links.replacements(link) if link in self._deprecated else ():
                    if newer not in seen and (scores.values[newer] or not scores.legacy):
                        seen.add(newer)
                        chain.append(newer)
                        scores.add_reasons(newer, "replacement")
            current += [(link, value) for link in reversed(chain)]
        return current

    def _originals(self, ranked: Ranked, scores: Scores) -> Ranked:
        """The first few that are not copies of one another."""
        if scores.other_versions:
            ranked = ranked[:1] + [i for i in ranked[1:] if i[0] not in scores.other_versions]
        values = dict(ranked)
        found = self._sketches.originals(values, _DISTINCT_PLACES)
        return [(number, values[number]) for number, one in found.items() if number == one]

    def _fill(self, ranked: Ranked, scores: Scores, limit: int) -> None:
        score = min(map(_value, ranked)) * _LINK_SHARE
        taken = [number for number, _ in ranked]
        for number in taken[:_LINKING_HITS]:
            for target in self._links.targets(number):
                unwanted = target in taken or target in scores.blocked or target in self._deprecated
                if not unwanted and len(ranked) < limit:
                    taken.append(target)
                    ranked.append((target, score))
                    scores.add_reasons(target, "link")
