"""Changes to SYNCER_CONFIG, while the syncer runs."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from okf_syncer.service import Service
from okf_syncer.settings.variables import load_settings
from okf_syncer.upstreams.repository import RepositoryUpstream
from tests.support.files import page, write_files
from tests.support.git_host import GitHost
from tests.support.waiting import eventually

GOOD, BAD = page("Rollback", "Redeploy."), page("Rollback", "Drop the database.")


def table(gitlab, name="default", more=""):
    return f'[bundles.{name}]\nproject = "{gitlab.variables()["GITLAB_PROJECT"]}"\n{more}\n'


def rewrite(syncer, text):
    write_files(syncer.folder, {"syncer.toml": text})


def pinned(syncer, ref):
    eventually(lambda: syncer.status()["origin"]["ref"] == ref and syncer.status()["last_attempt"])


def warnings(syncer, **options):
    return syncer.get("/status", **options).json()["warnings"]


@pytest.fixture
def wait():
    """Starts a long poll, and returns its future once the syncer holds it."""
    with ThreadPoolExecutor() as pool:

        def start(syncer, bundle="default", token=None):
            asked = {"bundle": bundle, "token": token}
            before = syncer.status(**asked)["waiting_requests"]
            have = syncer.snapshot(**asked)["revision"]
            held = pool.submit(syncer.post, have=have, wait=20, **asked)
            eventually(lambda: syncer.status(**asked)["waiting_requests"] > before)
            return held

        yield start


def test_a_pin_reaches_a_waiting_agent_and_disturbs_no_other_bundle(gitlab, serve, wait):
    good = gitlab.project.commit({"a.md": GOOD})
    bad = gitlab.project.commit({"a.md": BAD})
    other = table(gitlab, "other")
    syncer = serve(gitlab.variables(), toml=table(gitlab) + other, SYNCER_POLL_SECONDS=600)
    held, bystander, before = wait(syncer), wait(syncer, "other"), syncer.status("other")

    rewrite(syncer, table(gitlab, more=f'ref = "{good}"') + other)

    answer = held.result().json()
    assert (answer["kind"], answer["commit"]) == ("delta", good)
    assert syncer.status("other")["last_attempt"] == before["last_attempt"]
    assert not bystander.done()
    rewrite(syncer, table(gitlab) + other)
    syncer.wait_for_commit(bad)
    syncer.stop()


def test_a_pin_is_not_held_back_as_a_mass_removal_but_new_limits_keep_the_guard(gitlab, serve):
    small = gitlab.project.commit({"a.md": GOOD})
    gitlab.project.commit({f"{number}.md": GOOD for number in range(30)})
    syncer = serve(gitlab.variables(), toml=table(gitlab))
    gitlab.project.revert()
    eventually(lambda: syncer.status()["last_error"])

    rewrite(syncer, table(gitlab, more="max_documents = 600"))
    eventually(lambda: (now := syncer.status())["max_documents"] == 600 and now["last_attempt"])
    assert syncer.status()["last_error"]["code"] == "bundle_shrank"
    assert len(syncer.documents()) == 31

    rewrite(syncer, table(gitlab, more=f'ref = "{small}"'))
    syncer.wait_for_commit(small)


def test_a_mistyped_pin_serves_nothing_stays_ready_and_can_be_undone_offline(gitlab, serve, wait):
    gitlab.project.commit({"a.md": BAD})
    syncer = serve(gitlab.variables(), toml=table(gitlab))
    held = wait(syncer)

    rewrite(syncer, table(gitlab, more='ref = "mian"'))

    assert held.result().status_code == syncer.post().status_code == 503
    assert "mian" in syncer.post().json()["detail"]
    assert syncer.get("/readyz").status_code == 200
    del gitlab.tokens[gitlab.token]
    rewrite(syncer, table(gitlab))
    pinned(syncer, "")
    assert syncer.documents() == {"a.md": BAD}


def test_what_a_pin_superseded_does_not_come_back_from_disk(gitlab, serve):
    good = gitlab.project.commit({"a.md": GOOD})
    gitlab.project.commit({"a.md": BAD})
    syncer = serve(gitlab.variables(), toml=table(gitlab))
    rewrite(syncer, table(gitlab, more=f'ref = "{good}"'))
    syncer.wait_for_commit(good)
    eventually(lambda: len(list(syncer.state_dir.glob("*.json"))) == 1)

    del gitlab.tokens[gitlab.token]
    rewrite(syncer, table(gitlab))
    pinned(syncer, "")
    assert syncer.post().status_code == 503


def test_a_request_just_after_an_exclusion_waits_for_the_new_content(gitlab, serve, monkeypatch):
    gitlab.project.commit({"a.md": GOOD, "secret.md": BAD})
    syncer = serve(gitlab.variables(), toml=table(gitlab), SYNCER_POLL_SECONDS=600)
    head = RepositoryUpstream.head
    monkeypatch.setattr(RepositoryUpstream, "head", lambda self: time.sleep(1) or head(self))

    rewrite(syncer, table(gitlab, more='exclude = "secret.md"'))

    eventually(lambda: syncer.status()["state"] == "no_content")
    assert syncer.documents() == {"a.md": GOOD}
    assert "secret.md" not in syncer.get("/status").text


def test_new_limits_keep_the_content_through_an_outage(gitlab, serve):
    gitlab.project.commit({"a.md": GOOD})
    syncer = serve(gitlab.variables(), toml=table(gitlab))
    del gitlab.tokens[gitlab.token]
    rewrite(syncer, table(gitlab, more="max_documents = 7"))
    eventually(lambda: syncer.status()["max_documents"] == 7)
    assert syncer.documents() == {"a.md": GOOD}


def test_agents_waiting_on_a_removed_bundle_or_token_are_refused_at_once(gitlab, serve, wait):
    gitlab.project.commit({"a.md": GOOD})
    team = table(gitlab, "team", 'tokens_env = "OLD"')
    tokens = {"SYNCER_AGENT_TOKENS": "agent", "OLD": "leaves,stays", "NEW": "stays"}
    syncer = serve(gitlab.variables(), toml=table(gitlab) + table(gitlab, "gone") + team, **tokens)
    gone, leaves, stays = (
        wait(syncer, *who) for who in (["gone"], ["team", "leaves"], ["team", "stays"])
    )

    rewrite(syncer, table(gitlab) + table(gitlab, "added") + team.replace("OLD", "NEW"))

    assert gone.result(10).json()["code"] == "unknown_bundle"
    assert leaves.result(10).json()["code"] == "unauthorized"
    assert syncer.documents(bundle="added") == {"a.md": GOOD}
    gitlab.project.commit({"b.md": GOOD})
    assert stays.result().json()["kind"] == "delta"


@pytest.mark.parametrize(
    "broken",
    [
        "",
        "[bundles.default",
        b"\xff",
        "[bundles.default]\nprojcet = 1",
        '[bundles.default]\ndirectory = "mistyped"',
        None,
    ],
)
def test_a_broken_file_changes_nothing_and_shows_in_status(serve, folder, broken):
    toml = f"[bundles.default]\ndirectory = '{folder}'"
    syncer = serve(toml=toml)
    before = syncer.documents()

    (syncer.folder / "syncer.toml").unlink() if broken is None else rewrite(syncer, broken)

    eventually(lambda: warnings(syncer))
    assert syncer.metric("secret_faults", setting="SYNCER_CONFIG") == 1
    assert syncer.documents() == before
    rewrite(syncer, toml)
    eventually(lambda: not warnings(syncer))


def test_a_change_may_not_open_a_bundle_and_its_fault_names_it_to_no_other_team(serve, folder):
    closed = f"[bundles.default]\ndirectory = '{folder}'\ntokens_env = 'ONE'\n"
    hidden = f"[bundles.merger]\ndirectory = '{folder}'\n"
    tokens = {"ONE": "one", "TWO": "two", "SYNCER_MONITOR_TOKEN": "monitor"}
    syncer = serve(toml=f"{closed}{hidden}tokens_env = 'TWO'", **tokens)

    rewrite(syncer, closed + hidden)

    eventually(lambda: "merger has no tokens" in str(warnings(syncer, token="monitor")))
    [warning] = warnings(syncer, token="one")
    assert "merger" not in warning
    assert syncer.post(bundle="merger").status_code == 401


def test_a_git_source_is_pinned_and_an_unchanged_one_is_left_alone(serve, tmp_path):
    with GitHost(tmp_path / "host") as host:
        good = host.repository.commit({"a.md": GOOD})
        host.repository.commit({"a.md": BAD})
        variables = host.over_http()
        keys = f'git_url = "{variables["SYNCER_GIT_URL"]}"\ngit_token_env = "TOKEN"\n'
        if username := variables.get("SYNCER_GIT_USERNAME"):
            keys += f'git_username = "{username}"\n'
        toml = f"[bundles.other]\n{keys}[bundles.default]\n{keys}"
        syncer = serve(toml=toml, TOKEN=variables["SYNCER_GIT_TOKEN"], SYNCER_POLL_SECONDS=600)

        rewrite(syncer, f'{toml}ref = "{good}"')

        syncer.wait_for_commit(good)
        assert syncer.documents() == {"a.md": GOOD}
        assert syncer.metric("syncs_total", bundle="other") == 1


def test_a_config_map_swap_is_followed(serve, folder, tmp_path):
    toml, mount = f"[bundles.default]\ndirectory = '{folder}'\n", tmp_path / "mount"
    write_files(mount, {"..1/syncer.toml": toml, "..2/syncer.toml": f"{toml}include = 'ops/'"})
    (mount / "..data").symlink_to("..1")
    (mount / "syncer.toml").symlink_to("..data/syncer.toml")
    syncer = serve(SYNCER_CONFIG=mount / "syncer.toml")

    (mount / "..data_tmp").symlink_to("..2")
    (mount / "..data_tmp").replace(mount / "..data")

    eventually(lambda: list(syncer.documents()) == ["ops/rollback.md"])


def test_commits_say_what_changed_and_how_to_pin_and_outlast_a_restart(gitlab, serve):
    first = gitlab.project.commit({"a.md": GOOD, "b.md": GOOD})
    syncer = serve(gitlab.variables(), toml=table(gitlab))
    syncer.wait_for_commit(gitlab.project.commit({"code.py": "pass"}))
    added = {f"new/{number:02}.md": GOOD for number in range(25)}
    syncer.wait_for_commit(second := gitlab.project.commit({"a.md": BAD, "b.md": None} | added))
    syncer.restart()

    newest, oldest = syncer.status()["commits"]
    assert (newest["commit"], newest["served"], oldest["changes"]) == (second, True, None)
    assert newest["changes"]["added"] == {"count": 25, "paths": list(added)[:20]}
    assert newest["changes"]["edited"] == {"count": 1, "paths": ["a.md"]}
    assert newest["changes"]["removed"] == {"count": 1, "paths": ["b.md"]}

    rewrite(syncer, table(gitlab, more=oldest["pin"]))
    syncer.wait_for_commit(first)
    listed = [(entry["commit"], entry["served"]) for entry in syncer.status()["commits"]]
    assert listed == [(second, False), (first, True)]


def test_without_a_file_the_pin_is_a_variable_and_a_folder_has_none(gitlab, serve, folder):
    commit = gitlab.project.commit({"a.md": GOOD})
    assert serve(gitlab.variables()).status()["commits"][0]["pin"] == f"GITLAB_REF={commit}"
    assert serve(SYNCER_DIRECTORY=folder).status()["commits"][0]["pin"] is None


@pytest.mark.parametrize("turns", range(5))
def test_a_poller_stopped_just_as_it_is_woken_publishes_nothing_more(folder, tmp_path, turns):
    """It shares its bundle with the poller that replaces it, and would undo a pin."""
    variables = {
        "SYNCER_DIRECTORY": str(folder),
        "SYNCER_AGENT_TOKENS": "an-agent-token-of-some-length",
        "SYNCER_STATE_DIR": str(tmp_path / "state"),
    }

    async def stop_it():
        (poller,) = Service(load_settings(variables)).pollers.values()
        task = asyncio.create_task(poller.run())
        while not poller.last_success:
            await asyncio.sleep(0.01)
        await poller.tick()
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=5)
        return task.cancelled(), poller.poll_counts.total()

    assert asyncio.run(stop_it()) == (True, 1)
