"""Lets an agent tell which of two replicas' answers is newer, without comparing their clocks.

A replica knows that the commit it serves was the head at some moment during its last successful
look upstream. It sends that span as ages, and the agent places it on its own monotonic clock.
"""

import math
import re
from typing import Self

import msgspec

HEADER = "okf-head"

_HEADER = re.compile(
    r"(?P<head>\w{1,128});replica=(?P<replica>\w{1,64})"
    r"(?:;began=(?P<began>-?\d{1,12}\.\d{1,9});ended=(?P<ended>-?\d{1,12}\.\d{1,9}))?",
    re.ASCII,
)


class Sighting(msgspec.Struct, frozen=True):
    """`head` was upstream's newest content at some moment from `began` to `ended`.

    `head` is a commit, or the whole bundle's revision where there are no commits. `replica` is
    random for each syncer process. Times are on the holder's monotonic clock, and `began` is
    minus infinity for content that was read back from disk and not confirmed since.
    """

    head: str
    replica: str
    began: float = -math.inf
    ended: float = -math.inf

    @property
    def confirmed(self) -> bool:
        return self.began > -math.inf

    def to_header(self, *, arrived: float, now: float) -> str:
        """`began` counts back from the request's arrival and `ended` from the answer.

        Time spent in transit, or holding the request, then only ever widens the span.
        """
        name = f"{self.head};replica={self.replica}"
        if not self.confirmed:
            return name
        return f"{name};began={arrived - self.began:.4f};ended={now - self.ended:.4f}"

    @classmethod
    def from_header(cls, header: str | None, *, sent: float, received: float) -> Self | None:
        match = _HEADER.fullmatch(header or "")
        if match is None:
            return None
        if match["began"] is None:
            return cls(match["head"], match["replica"], ended=received)
        ended = min(received - float(match["ended"]), received)
        return cls(match["head"], match["replica"], sent - float(match["began"]), ended)


def may_be_older(offered: Sighting | None, held: Sighting | None) -> bool:
    """Whether taking `offered` could be a step back from `held`."""
    if offered is None or held is None or offered.head == held.head:
        return False
    # One process never goes back, so its order needs no clock.
    return offered.replica != held.replica and offered.began <= held.ended


def latest_sighting(offered: Sighting | None, held: Sighting | None) -> Sighting | None:
    """What to remember once the answer that came with `offered` is accepted."""
    if offered is None or held is None or offered.head != held.head:
        return offered
    return offered if offered.confirmed and offered.ended > held.ended else held
