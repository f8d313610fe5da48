import os
import shutil
import time

import pytest

from okf_schemas.errors import LimitError, SettingError
from okf_syncer.settings import load_settings
from okf_syncer.upstreams import directory, open_upstream
from tests.support.files import write_files
from tests.support.waiting import eventually


def upstream_for(folder, **variables):
    return open_upstream(load_settings({"SYNCER_DIRECTORY": str(folder), **variables}).bundles[0])


def sync(upstream):
    return {file.path: file.content for file in upstream.read(upstream.head()).files}


@pytest.fixture
def reads(monkeypatch):
    """The paths that have been read from disk."""
    paths, read_listing = [], directory.read_listing

    def counted(listing):
        paths.extend(listing.files)
        return read_listing(listing)

    monkeypatch.setattr(directory, "read_listing", counted)
    return paths


def test_only_changed_files_are_read(folder, reads):
    upstream = upstream_for(folder)

    def at_rest():
        reads.clear()
        head = upstream.head()
        upstream.read(head)
        return not reads and upstream.head() == head

    eventually(at_rest)
    write_files(folder, {"review.md": "Changed"})
    assert sync(upstream)["review.md"] == "Changed"
    assert set(reads) == {"review.md"}


def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path):
    upstream = upstream_for(tmp_path)
    for number in range(10, 60):
        write_files(tmp_path, {"a.md": str(number)})
        os.utime(tmp_path / "a.md", (0, 0))
        assert sync(upstream) == {"a.md": str(number)}


@pytest.mark.parametrize("limit", ["SYNCER_MAX_DOCUMENTS", "SYNCER_MAX_BYTES"])
def test_a_folder_far_past_a_limit_is_not_read(folder, reads, limit):
    with pytest.raises(LimitError):
        sync(upstream_for(folder, **{limit: "2"}))
    assert reads == []


@pytest.mark.parametrize("function", ["builtins.open", "os.scandir"])
def test_what_cannot_be_read_for_a_while_keeps_its_last_good_copy(folder, monkeypatch, function):
    upstream = upstream_for(folder)
    before = sync(upstream)
    write_files(folder, {"ops/rollback.md": "Newer", "added.md": "Added"})
    time.sleep(0.03)
    real = {"builtins.open": open, "os.scandir": os.scandir}[function]

    def failing(place, *arguments, **options):
        if str(place).startswith(str(folder / "ops")):
            raise OSError(5, "Input/output error")
        return real(place, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(function, failing)
        head = upstream.head()
        bundle = upstream.read(head)
    assert {file.path: file.content for file in bundle.files} == before | {"added.md": "Added"}
    assert "last good copy" in bundle.problems[0].message
    assert upstream.head() != head
    assert sync(upstream)["ops/rollback.md"] == "Newer"


def test_a_folder_that_changes_while_it_is_read_is_read_again(tmp_path):
    upstream = upstream_for(write_files(tmp_path, {"a.md": "Old", "b.md": "Old"}))
    head = upstream.head()
    (tmp_path / "b.md").rename(tmp_path / "c.md")
    bundle = upstream.read(head)
    assert ([file.path for file in bundle.files], bundle.problems) == (["a.md", "c.md"], ())


def test_a_kubernetes_style_swap_is_followed(tmp_path):
    for name in ("..one", "..two"):
        write_files(tmp_path / name, {"a.md": name})
    (tmp_path / "..data").symlink_to("..one")
    (tmp_path / "a.md").symlink_to("..data/a.md")
    upstream = upstream_for(tmp_path)
    assert sync(upstream) == {"a.md": "..one"}
    (tmp_path / "..data").unlink()
    (tmp_path / "..data").symlink_to("..two")
    assert sync(upstream) == {"a.md": "..two"}


def test_a_folder_that_never_existed_stops_start_up(serve, tmp_path):
    with pytest.raises(SettingError, match="SYNCER_DIRECTORY"):
        serve(SYNCER_DIRECTORY=tmp_path / "mistyped")


def test_a_vanished_or_emptied_folder_drops_nothing(serve, folder, tmp_path):
    syncer = serve(SYNCER_DIRECTORY=folder)
    before = syncer.snapshot()
    shutil.move(folder, tmp_path / "elsewhere")
    eventually(lambda: syncer.metric("bundle_error", code="folder_not_found"))
    syncer.restart()
    assert syncer.snapshot() == before
    folder.mkdir()
    eventually(lambda: syncer.metric("bundle_error", code="empty_bundle"))
    assert syncer.snapshot() == before
    write_files(folder, {"back.md": "Back"})
    eventually(lambda: syncer.documents() == {"back.md": "Back"})
