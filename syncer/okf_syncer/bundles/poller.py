"""Polls one bundle's upstream, and publishes what may be served."""

import asyncio
import contextlib
import time
from collections import Counter
from typing import NamedTuple

from okf_schemas.errors import OkfError
from okf_schemas.runtime.logs import EventLogger, describe_fault
from okf_schemas.runtime.threads import in_thread
from okf_syncer.bundles import commit_log
from okf_syncer.bundles.health import warnings_for
from okf_syncer.bundles.last_good_copy import LastGoodCopy
from okf_syncer.bundles.schedule import PollSchedule, Reason
from okf_syncer.bundles.served_bundle import ServedBundle
from okf_syncer.bundles.version import BundleVersion, accept
from okf_syncer.settings.model import BundleSettings
from okf_syncer.upstreams.base import Upstream, UpstreamError

RECHECK_SECONDS = 4.0

_SAVE_WAIT_SECONDS = 0.25
_LOGGED_PROBLEMS = 20

_log = EventLogger("okf_syncer.poller")


class _Verdict(NamedTuple):
    """What became of a head. It is remembered, so a head is read and judged only once."""

    head: str
    page_url: str | None
    outcome: BundleVersion | OkfError


class Poller:
    """One task per bundle, with a thread for each poll, so no bundle waits for another.

    A poller has one set of settings. When they change, a new one takes over its `bundle`.
    """

    def __init__(
        self,
        settings: BundleSettings,
        bundle: ServedBundle,
        upstream: Upstream,
        last_good: LastGoodCopy,
        poll_seconds: float,
    ) -> None:
        self.settings = settings
        self.bundle = bundle
        self.upstream = upstream
        self.last_good = last_good
        self.last_attempt: float | None = None
        self.last_success: float | None = None
        self.last_webhook: float | None = None
        self.poll_counts = Counter[str]()
        self.seconds_polling = 0.0
        self._name = settings.name
        self._schedule = PollSchedule(poll_seconds)
        self._asked = asyncio.Event()
        self._next_poll: asyncio.Future[bool] = asyncio.Future()
        self._verdict: _Verdict | None = None
        self._warned: list[str] = []
        self._taken_over = False
        self._withdrawn: BundleVersion | None = None

    @property
    def warnings(self) -> list[str]:
        expires = self.upstream.token_expires
        return warnings_for(
            self.bundle.settings, self.bundle.version, expires, self.last_good.failing
        )

    def take_over(self, old: "Poller | None") -> None:
        """Put this poller's settings in force, in place of those of one that has been stopped."""
        version = self.bundle.version or (old._withdrawn if old else None)
        # What was read under another ref, folder or patterns is not served for a moment longer.
        # It is not compared with either, so the guard against mass removal never blocks a pin.
        same = bool(old and self.last_good.is_same(old.last_good))
        same = same and self.settings.kind == self.bundle.settings.kind
        if old and _apart_from_ref(old.settings) != _apart_from_ref(self.settings):
            version, self.bundle.commits = None, ()
        self.bundle.reconfigure(self.settings, keep_content=same)
        self._taken_over, kept = True, self.bundle.served is not None
        self._withdrawn = None if kept else version
        if old:
            self.last_webhook = old.last_webhook
            self.last_success = old.last_success if kept else None
            self.poll_counts, self.seconds_polling = old.poll_counts, old.seconds_polling

    async def restore(self) -> None:
        """Serve the last good copy, if there is one for these settings."""
        if version := await asyncio.wrap_future(in_thread(self._load)):
            known = self.bundle.commits or self.last_good.loaded_commits
            self.bundle.commits = commit_log.extended(known, None, version)
            await self.bundle.publish(version, None)
            _log.info("bundle.restored", **self._describe(version))

    async def run(self) -> None:
        if self._taken_over:
            # New settings then download only the files that are new.
            known = self.bundle.version or self._withdrawn
            await asyncio.wrap_future(in_thread(self._remember, known))
            if not self.bundle.served:
                await self.restore()
        while True:
            while (delay := self._schedule.due() - time.monotonic()) > 0:
                self._asked.clear()
                # Not `wait_for`, which in Python 3.11 can swallow a cancellation.
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._asked.wait()
            poll, self._next_poll = self._next_poll, asyncio.Future()
            poll.set_result(await self._sync())

    async def tick(self) -> None:
        self._ask(Reason.POLL)

    def hurry(self) -> None:
        self.last_webhook = time.time()
        self._ask(Reason.WEBHOOK)

    async def recheck(self) -> bool:
        """Whether a poll that began after this call got through to the upstream in time."""
        if self._schedule.earliest(Reason.RECHECK) > time.monotonic() + RECHECK_SECONDS:
            return False
        self._ask(Reason.RECHECK)
        done, _ = await asyncio.wait([self._next_poll], timeout=RECHECK_SECONDS)
        return bool(done) and done.pop().result()

    def _ask(self, reason: Reason) -> None:
        self._schedule.wanted.add(reason)
        self._asked.set()

    async def _sync(self) -> bool:
        began = time.monotonic()
        self._schedule.begin(began)
        try:
            outcome, seen = await asyncio.wrap_future(in_thread(self._poll))
            if isinstance(outcome, OkfError):
                self._record("rejected", outcome, began)
            else:
                await self._publish(outcome, began, seen)
        except Exception as fault:
            error = fault if isinstance(fault, UpstreamError) else self._unexpected(fault)
            self._schedule.failed(time.monotonic(), error.retry_after)
            self._record("failed", error, began)
            return False
        self._schedule.succeeded(time.monotonic())
        return True

    async def _publish(self, version: BundleVersion, began: float, seen: float) -> None:
        previous = self.bundle.version
        commits = commit_log.extended(self.bundle.commits, previous or self._withdrawn, version)
        # On disk first, so that a crash does not take back what agents have already seen.
        self.last_good.save(version, commits)
        await self.last_good.settled(_SAVE_WAIT_SECONDS)
        await self.bundle.publish(version, (began, seen))
        self.bundle.commits, self._withdrawn, self.last_success = commits, None, time.time()
        self._record("unchanged" if version is previous else "updated", None, began)
        if version is not previous:
            _log.info("bundle.updated", **self._describe(version))
            known = set(previous.problems if previous else ())
            for problem in [p for p in version.problems if p not in known][:_LOGGED_PROBLEMS]:
                fields = {"path": problem.path, "code": problem.code, "cause": problem.message}
                _log.warning("document.problem", bundle=self._name, **fields)
        warnings = self.warnings
        for warning in warnings:
            if warning not in self._warned:
                _log.warning("bundle.warning", bundle=self._name, detail=warning)
        self._warned = warnings

    def _record(self, result: str, error: OkfError | None, began: float) -> None:
        before = self.bundle.error
        self.bundle.note_error(error)
        self.last_attempt = time.time()
        self.poll_counts[result] += 1
        self.seconds_polling += time.monotonic() - began
        if error and not (before and before.args == error.args):
            _log.warning(f"sync.{result}", bundle=self._name, code=error.code, detail=error.detail)
        elif before and not error:
            _log.info("sync.recovered", bundle=self._name)

    def _unexpected(self, fault: Exception) -> UpstreamError:
        _log.error("sync.crashed", bundle=self._name, error=describe_fault(fault))
        return UpstreamError("internal_error", "The sync failed unexpectedly. See the log.")

    def _describe(self, version: BundleVersion) -> dict[str, object]:
        return {
            "bundle": self._name,
            "commit": version.full.commit,
            "revision": version.full.revision,
            "documents": len(version.entries),
            "bytes": version.size,
            "problems": len(version.problems),
        }

    def _load(self) -> BundleVersion | None:
        self._remember(version := self.last_good.load())
        return version

    def _remember(self, version: BundleVersion | None) -> None:
        if version:
            self.upstream.remember(version.full.documents + version.listings)

    def _poll(self) -> tuple[BundleVersion | OkfError, float]:
        """Blocks. Returns what the head holds or why it is refused, and when it was the head."""
        head = self.upstream.head()
        seen = time.monotonic()
        page_url = None if self.settings.url else self.upstream.page_url(head)
        if self._verdict is None or self._verdict[:2] != (head, page_url):
            self._verdict = _Verdict(head, page_url, self._judge(head, page_url))
        return self._verdict.outcome, seen if self.upstream.has_commits else time.monotonic()

    def _judge(self, head: str, page_url: str | None) -> BundleVersion | OkfError:
        commit, served = head if self.upstream.has_commits else None, self.bundle.version
        try:
            version = accept(self.settings, self.upstream.read(head), commit, served, page_url)
        except UpstreamError:
            raise
        except OkfError as refusal:
            # Its traceback would keep the refused content in memory.
            refusal.__context__ = None
            return refusal.with_traceback(None)
        return served if served and served == version else version


def _apart_from_ref(settings: BundleSettings) -> tuple[object, ...]:
    """Where two settings agree in this, their commits are one history."""
    return {**settings.origin, "ref": ""}, settings.include, settings.exclude
