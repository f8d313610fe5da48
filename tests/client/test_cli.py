import json
import os
import subprocess
import sys

import pytest

from tests.support.files import page, write_files
from tests.support.scripted_syncer import ScriptedSyncer

FILES = {"ops/롤백.md": page("Rollback [bold]now", "Redeploy \x1b[2J it.")}


@pytest.fixture
def client(tmp_path):
    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, "-m", "okf_client", *map(str, arguments)],
            env={**os.environ, "PYTHONIOENCODING": "cp1252"}
            | {f"KNOWLEDGE_{name}": v for name, v in variables.items()},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    return run


def test_the_commands_read_any_folder(client, tmp_path):
    folder = write_files(tmp_path / "wiki", FILES)
    (hit,) = json.loads(client("search", "rollback", "--path", folder, "--json").stdout)
    assert (hit["source"], hit["id"]) == ("project", "ops/롤백")
    assert "Rollback [bold]now" in client("search", "rollback", "--path", folder).stdout
    block = client("context", "rollback", "--path", folder).stdout
    assert "<knowledge>" in block
    assert "\x1b" not in block
    assert "query_examples" in client("explain", "lunch", "ops/롤백", "--path", folder).stdout
    assert client("search", "x", "--path", tmp_path / "missing").returncode == 2


def test_status_exits_1_when_the_refresh_fails_and_search_still_answers(client):
    with ScriptedSyncer(FILES) as syncer:
        done = client("status", "--json", SNAPSHOT_URL=syncer.url)
    assert (done.returncode, json.loads(done.stdout)["origin"]) == (0, "snapshot")
    done = client("status", SNAPSHOT_URL=syncer.url)
    assert done.returncode == 1
    assert "unreachable" in done.stdout
    done = client("search", "rollback", "--json", SNAPSHOT_URL=syncer.url)
    assert (done.returncode, len(json.loads(done.stdout))) == (0, 1)
    assert "unreachable" in done.stderr


def test_a_wrong_setting_is_one_line(client):
    done = client("status", TIMEOUT_SECONDS="soon")
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "KNOWLEDGE_TIMEOUT_SECONDS" in done.stderr


def test_pull_mirrors_the_snapshot_and_harms_nothing_else(client, tmp_path):
    def held():
        return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.md")}

    folder = write_files(tmp_path / "okf", {"mine.md": "mine"})
    with ScriptedSyncer({"a/one.md": "\ufeffone\r\n", "two.md": "two"}) as syncer:
        assert client("pull", folder, SNAPSHOT_URL=syncer.url).returncode == 0
        assert held()["a/one.md"] == b"\xef\xbb\xbfone\r\n"

        syncer.files = {"two.md": "new", "mine.md": "theirs"}
        before = held()
        refused = client("pull", folder, SNAPSHOT_URL=syncer.url)
        assert (refused.returncode, held()) == (1, before)
        assert "mine.md" in refused.stderr

        del syncer.files["mine.md"]
        assert client("pull", folder, SNAPSHOT_URL=syncer.url).returncode == 0
    assert client("pull", folder, SNAPSHOT_URL=syncer.url).returncode == 1
    assert held() == {"mine.md": b"mine", "two.md": b"new"}
