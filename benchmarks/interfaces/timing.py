"""Wall-clock medians, in milliseconds, of an operation and its peer taking turns."""

import statistics
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    ours: float
    peer: float


def compare(
    ours: Callable[[Any], Any], peer: Callable[[Any], Any], inputs: Iterable[Any]
) -> Timing:
    rounds = [(_elapsed(ours, item), _elapsed(peer, item)) for item in inputs]
    return Timing(*map(statistics.median, zip(*rounds, strict=True)))


async def acompare(
    ours: Callable[[Any], Awaitable[Any]], peer: Callable[[Any], Any], inputs: Iterable[Any]
) -> Timing:
    """`peer` may be synchronous or not."""

    async def elapsed(function: Callable[[Any], Any], item: Any) -> float:
        start = time.perf_counter()
        if isinstance(result := function(item), Awaitable):
            await result
        return 1000 * (time.perf_counter() - start)

    rounds = [(await elapsed(ours, item), await elapsed(peer, item)) for item in inputs]
    return Timing(*map(statistics.median, zip(*rounds, strict=True)))


def _elapsed(function: Callable[[Any], Any], item: Any) -> float:
    start = time.perf_counter()
    function(item)
    return 1000 * (time.perf_counter() - start)
