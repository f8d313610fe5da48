"""When the next request may go. Times come from a monotonic clock that the caller reads."""

import math

from okf_schemas.backoff import retry_delay

FIRST_RETRY_SECONDS = 5.0
_RECHECK_BURST = 10
_RECHECK_SECONDS = 1.0


class Schedule:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._bucket_full_at = -math.inf
        self.failures = 0
        self.due_at = -math.inf

    def succeeded(self, now: float) -> None:
        self.failures = 0
        self.due_at = now + self._interval

    def failed(self, now: float, *, first: float, retry_after: float) -> None:
        self.failures += 1
        self.due_at = now + retry_delay(
            self.failures, first=first, longest=self._interval, retry_after=retry_after
        )

    def recheck_delay(self, now: float) -> float:
        """How long until a recheck is allowed: a burst of ten, then one a second."""
        return max(self._bucket_full_at - (_RECHECK_BURST - 1) * _RECHECK_SECONDS - now, 0)

    def recheck_sent(self, now: float) -> None:
        self._bucket_full_at = max(self._bucket_full_at, now) + _RECHECK_SECONDS
