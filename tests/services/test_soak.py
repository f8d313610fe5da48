"""Two replicas behind nginx, with steady pushes and real agents, through one fault after another.

One round of the faults takes about 40 s. For more: OKF_SOAK_SECONDS=240 pytest -s THIS_FILE
"""

import contextlib
import itertools
import os
import time
from collections import Counter

import pytest

from tests.support.fake_gitlab import FakeGitLab
from tests.support.service_tools import nginx
from tests.support.soak import WEBHOOK_SECRET, Agent, Author
from tests.support.syncer_process import SyncerProcess
from tests.support.waiting import eventually

SECONDS = float(os.environ.get("OKF_SOAK_SECONDS") or 0)

AGENT_TOKEN = "soak-agent-token"
HOLD_SECONDS = 1.0
RECOVERY_SECONDS = 90

THROTTLED = {"refresh_interval_seconds": 0.5}
# The interval also caps the pause between retries, which would otherwise set a round's length.
BACKGROUND = THROTTLED | {"background_refresh_enabled": True}
AGENTS = {
    "background": BACKGROUND,
    "background-prefetch": BACKGROUND | {"prefetch_schemas": ["orders.v1"]},
    "background-rebooting": BACKGROUND | {"reboot_every": 50},
    "throttled": THROTTLED,
    "throttled-prefetch": THROTTLED | {"prefetch_schemas": ["refunds.v1"]},
    "throttled-rebooting": THROTTLED | {"prefetch_schemas": ["orders.v1"], "reboot_every": 40},
}
if SECONDS:
    AGENTS["background-default-pauses"] = {"background_refresh_enabled": True}
# These stay with one replica for as long as their connection lasts.
STICKY_AGENTS = {
    "sticky-background": BACKGROUND,
    "sticky-throttled": THROTTLED,
}


class Faults:
    """Each fault lasts until its effect has been seen, and then ends."""

    def __init__(self, gitlab, author, replicas, agents):
        self.gitlab, self.author, self.replicas, self.agents = gitlab, author, replicas, agents

    def all(self):
        return [
            self.one_replica_killed,
            self.one_replica_cut_off,
            self.gitlab_rate_limits,
            self.gitlab_fails,
            self.gitlab_is_slow,
            self.restart_from_an_old_disk_copy,
            self.restart_with_no_disk_copy,
            self.only_the_lagging_replica_is_left,
            self.both_replicas_killed,
        ]

    def one_replica_killed(self, victim, other):
        victim.kill()
        self.agents_catch_up()
        victim.start()

    def one_replica_cut_off(self, victim, other):
        with self.cut_off(victim):
            self.agents_catch_up()

    def gitlab_rate_limits(self, *_):
        self.gitlab.fail(429, retry_after=1)
        self.until_reported("gitlab_rate_limited")

    def gitlab_fails(self, *_):
        # After the head is known, so that syncs break off half-way.
        self.gitlab.fail(500, route="blob")
        self.until_reported("gitlab_error")

    def gitlab_is_slow(self, victim, other):
        # One replica's answers are stale by the time they arrive.
        self.gitlab.slow(0.1)
        self.gitlab.slow(0.6, token=victim.variables["GITLAB_TOKEN"])
        served = victim.status()["commit"]
        self.agents_catch_up()
        eventually(lambda: victim.status()["commit"] != served)
        self.gitlab.heal()

    def restart_from_an_old_disk_copy(self, victim, other):
        with self.unwritable(victim):
            self.agents_catch_up()
            victim.kill()
        with self.cut_off(victim):
            victim.start()
            time.sleep(HOLD_SECONDS)

    def restart_with_no_disk_copy(self, victim, other):
        with self.unwritable(victim), self.cut_off(victim):
            victim.kill()
            victim.start(wait_for="/healthz")
            assert victim.get("/readyz").status_code == 503
            self.agents_catch_up()

    def only_the_lagging_replica_is_left(self, victim, other):
        with self.cut_off(victim):
            self.agents_catch_up()
            other.kill()
            other.start()

    def both_replicas_killed(self, victim, other):
        victim.kill()
        other.kill()
        time.sleep(HOLD_SECONDS)
        victim.start()
        other.start()

    def agents_catch_up(self):
        """Until every agent has a push that was made after this call."""
        pushed = self.author.generation
        eventually(lambda: self.lowest_generation() > pushed, RECOVERY_SECONDS)

    def lowest_generation(self):
        """Fails at once if a search has gone wrong."""
        failures = {agent.name: agent.failures[:3] for agent in self.agents if agent.failures}
        assert not failures, failures
        return min(agent.generation for agent in self.agents)

    def until_reported(self, code):
        for replica in self.replicas:
            eventually(lambda r=replica: (r.status()["last_error"] or {}).get("code") == code)
        time.sleep(HOLD_SECONDS)
        self.gitlab.heal()

    def replicas_recover(self):
        for replica in self.replicas:
            eventually(lambda r=replica: r.status()["state"] == "current")

    @contextlib.contextmanager
    def cut_off(self, replica):
        self.gitlab.fail(502, token=replica.variables["GITLAB_TOKEN"])
        yield
        eventually(lambda: replica.status()["state"] != "current")
        self.gitlab.heal()

    @contextlib.contextmanager
    def unwritable(self, replica):
        """The folder's path leads to a device meanwhile, since permissions would not stop root."""
        point_state_at(replica, os.devnull)
        eventually(lambda: replica.metric("bundle_state_unwritable") == 1)
        yield
        point_state_at(replica, "volume")


def point_state_at(replica, target):
    link = replica.folder / "link"
    link.symlink_to(target)
    link.replace(replica.state_dir)


def new_replica(folder, gitlab):
    variables = gitlab.variables(
        GITLAB_TOKEN=gitlab.add_token(f"glpat-{folder.name}-0123456789"),
        SYNCER_AGENT_TOKENS=AGENT_TOKEN,
        SYNCER_WEBHOOK_SECRET=WEBHOOK_SECRET,
        SYNCER_POLL_SECONDS=0.3,
    )
    replica = SyncerProcess(folder, variables)
    (folder / "volume").mkdir()
    point_state_at(replica, "volume")
    return replica


def report(seconds, author, agents, faults):
    print(f"\n{seconds:.0f} s, {author.generation} pushes, {len(faults)} faults")
    print("| Agent | Searches | Failed | Updates | Slowest search | Refresh errors |")
    print("|---|---|---|---|---|---|")
    for agent in agents:
        errors = ", ".join(f"{code} {n}" for code, n in agent.refresh_errors.most_common())
        cells = (agent.name, agent.searches, len(agent.failures), agent.updates)
        print("|", *(f"{cell} |" for cell in (*cells, f"{agent.slowest:.2f} s", errors)))


@pytest.mark.timeout(SECONDS + 400)
def test_agents_only_ever_move_forward_through_faults(tmp_path):
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        gitlab = enter(FakeGitLab(tmp_path / "gitlab"))
        author = Author(gitlab.project)
        replicas = [enter(new_replica(tmp_path / f"replica-{n}", gitlab)) for n in range(2)]
        urls = enter(nginx(tmp_path / "nginx", [replica.port for replica in replicas]))
        author.webhook_url = urls[0]
        agents = [
            enter(Agent(name, tmp_path, url=url, token=AGENT_TOKEN, **settings))
            for url, group in zip(urls, (AGENTS, STICKY_AGENTS), strict=True)
            for name, settings in group.items()
        ]
        enter(author)

        faults, done, began = Faults(gitlab, author, replicas, agents), [], time.monotonic()
        stack.callback(lambda: report(time.monotonic() - began, author, agents, done))
        victims = itertools.cycle([replicas, replicas[::-1]])
        while not done or time.monotonic() - began < SECONDS:
            for fault in faults.all():
                started = time.monotonic()
                fault(*next(victims))
                faults.replicas_recover()
                print(f"{time.monotonic() - started:5.1f} s  {fault.__name__}")
                done.append(fault)

        author.stop()
        for replica in replicas:
            replica.wait_for_commit(author.commit)
            eventually(lambda r=replica: r.metric("bundle_state_unwritable") == 0)
            assert not replica.events("sync.crashed")
            assert "Traceback" not in replica.log()
        eventually(lambda: faults.lowest_generation() == author.generation, RECOVERY_SECONDS)
        eventually(lambda: not any(a.knowledge.status().last_error for a in agents), 60)

    assert not author.failures
    assert faults.lowest_generation() == author.generation
    errors = sum((agent.refresh_errors for agent in agents), Counter())
    # The agents were offered old content, and did meet an outage.
    assert errors["replica_behind"] and errors["http_502"]
    assert errors.keys() <= {"replica_behind", "http_502", "not_ready", "unreachable"}
