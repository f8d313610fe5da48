"""Excerpts for hits that were found by meaning alone, and share no word with the query."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from okf_client.retrieval.hit import Evidence
from okf_client.retrieval.models.passages import passages
from okf_schemas.document import Document

_WORD = re.compile(r"\w{2,}")
_NEEDLES = 40


class NearestPassage(NamedTuple):
    """Evidence that leads the excerpt to passage `position`, by that passage's own words."""

    found: Evidence
    document: Document
    position: int
    passage_bytes: int

    def reasons(self, number: int) -> tuple[str, ...]:
        return self.found.reasons(number)

    def needles(self, number: int) -> Mapping[str, float]:
        text = passages(self.document, self.passage_bytes)[self.position]
        words = dict.fromkeys(_WORD.findall(text.lower()))
        return dict.fromkeys(sorted(words, key=len, reverse=True)[:_NEEDLES], 1.0)
