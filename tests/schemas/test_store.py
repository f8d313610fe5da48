import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from okf_schemas.okf.document import DocumentFile
from okf_schemas.runtime import store
from okf_schemas.runtime.folder_lock import folder_lock
from okf_schemas.runtime.store import LastGoodStore
from okf_schemas.wire.snapshot import Snapshot, full_snapshot

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows has no lock on a folder.")


class Copy(msgspec.Struct):
    snapshot: Snapshot


COPY = Copy(full_snapshot([DocumentFile.of("a.md", "A walrus."), DocumentFile.of("b.md", "물범")]))


def opened(folder):
    return LastGoodStore(folder, "snapshot", "settings", Copy, subject="subject")


def test_of_workers_that_save_together_one_writes(tmp_path, monkeypatch):
    together, syncs = threading.Barrier(4), []
    monkeypatch.setattr(store, "_TURN_SECONDS", 60)
    monkeypatch.setattr(os, "fsync", lambda _: syncs.append(time.sleep(0.1)))

    def save(_):
        together.wait()
        return opened(tmp_path).save(COPY, version=1, head="h")

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(save, range(4)))
    assert len(syncs) == 1
    assert opened(tmp_path).load() == COPY


def test_a_stuck_writer_does_not_keep_the_copy_from_being_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_TURN_SECONDS", 0.05)
    with folder_lock(tmp_path, 1):
        assert opened(tmp_path).save(COPY, version=1, head="h")
    assert opened(tmp_path).load() == COPY
