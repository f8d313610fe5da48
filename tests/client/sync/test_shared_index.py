"""The saved index lives and goes with the last good copy."""

import os
import stat
from unittest import mock

import pytest

from okf_client.search.index import building
from okf_schemas.runtime.store import LastGoodStore
from tests.support.files import page
from tests.support.scripted_syncer import answer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows keeps its index in memory.")

FILLER = {f"p{n}.md": page(f"Page {n}", f"Filler number {n} is here. " * 100) for n in range(40)}


@pytest.fixture(autouse=True)
def large_enough_to_save(syncer):
    syncer.files = FILLER | {"secret.md": page("Secret", "The walrus password.")}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def holding_the_secret(cache):
    files = (path for path in cache.rglob("*") if path.is_file())
    return {path.suffix or path.name for path in files if b"walrus" in path.read_bytes()}


def found(knowledge, query="walrus"):
    return [hit.id for hit in knowledge.search(query)]


def test_a_restart_in_an_outage_analyses_nothing(agent, syncer, cache):
    expected = agent().context("walrus")
    assert holding_the_secret(cache) == {".json", "pages", "tables"}
    for path in (cache, *cache.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
    syncer.stop()
    with mock.patch.object(building, "_entries", side_effect=AssertionError):
        assert agent().context("walrus") == expected != ""


@pytest.mark.parametrize("left", [FILLER, {"small.md": "Too little to save."}])
def test_a_removed_page_leaves_the_disk(agent, syncer, cache, left):
    knowledge = agent()
    assert found(knowledge) == ["secret"]
    syncer.files = left
    knowledge.refresh()
    assert (found(knowledge), holding_the_secret(cache)) == ([], set())
    assert len([*cache.iterdir()]) == 1 + (left is FILLER)


def test_it_goes_when_a_refusal_drops_the_copy(agent, syncer, cache):
    knowledge = agent(refusal_grace_seconds=0)
    assert found(knowledge) == ["secret"]
    syncer.script.append(answer({"code": "unauthorized"}, 401))
    knowledge.refresh()
    assert [path.suffix for path in cache.iterdir()] == [".refused"]


def test_it_goes_when_the_copy_cannot_be_replaced(agent, syncer, cache):
    knowledge = agent()
    assert found(knowledge) == ["secret"]
    with mock.patch.object(LastGoodStore, "_write", side_effect=OSError(28, "No space")):
        for word in ("otter", "badger"):
            syncer.files["new.md"] = page("New", word)
            knowledge.refresh()
            assert (found(knowledge), found(knowledge, word)) == (["secret"], ["new"])
            assert [*cache.iterdir()] == []


def test_it_does_not_take_the_room_that_the_copy_needs(agent, cache):
    with mock.patch("shutil.disk_usage", return_value=mock.Mock(free=50_000)):
        assert found(agent()) == ["secret"]
    assert [path.suffix for path in cache.iterdir()] == [".json"]


def test_it_goes_when_other_settings_supersede_the_copy(agent, syncer, cache):
    with agent(prefetch_schemas=["a.v1"]) as before:
        assert found(before) == ["secret"]
    syncer.files = FILLER
    syncer.script.append(answer(syncer.select({}) | {"commit": "c2"}))
    assert (found(agent()), holding_the_secret(cache)) == ([], set())


def test_an_index_of_two_bundles_goes_when_either_changes(agent, syncer, cache):
    syncer.bundles["other"] = {"other.md": page("Other", "An otter.")}
    with agent(sources=["project", {"name": "other", "bundle": "other"}]) as both:
        assert (found(both), found(both, "otter")) == (["secret"], ["other"])
    syncer.files = FILLER
    assert (found(agent()), holding_the_secret(cache)) == ([], set())


def test_nothing_is_saved_from_another_tokens_copy(agent, syncer, cache):
    assert found(agent(token="first")) == ["secret"]
    before = set(cache.iterdir())
    syncer.stop()
    assert found(agent(token="second")) == ["secret"]
    assert set(cache.iterdir()) == before


def test_an_index_whose_copy_was_deleted_is_cleared_away(agent, cache):
    with agent(token="first") as first:
        first.start()
    (copy,), (mark,) = cache.glob("*.json"), cache.glob("*/*@*")
    copy.unlink()
    os.utime(mark, (0, 0))
    agent(token="second").start()
    assert not mark.parent.exists()


def test_all_works_with_nowhere_to_write(agent, syncer, tmp_path):
    (tmp_path / "file").touch()
    knowledge = agent(cache_dir=tmp_path / "file" / "cache")
    assert found(knowledge) == ["secret"]
    syncer.files = FILLER
    knowledge.refresh()
    assert found(knowledge) == []


def test_a_forked_child_updates_it_under_its_parent(agent, syncer):
    knowledge = agent()
    knowledge.start()
    syncer.files["secret.md"] = page("Secret", "An otter.")
    if (child := os.fork()) == 0:
        try:
            knowledge.refresh()
            os._exit(found(knowledge, "otter") != ["secret"])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert "The walrus password." in knowledge.context("walrus")
    knowledge.refresh()
    assert found(knowledge, "otter") == ["secret"]
