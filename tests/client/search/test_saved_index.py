import json
import os
import pickle
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from okf_client import Knowledge
from okf_client.search.index import building, saved_index
from okf_client.search.index.bm25 import RowWeigher
from okf_client.search.searcher import Searcher, SourceContent
from okf_schemas.okf.document import DocumentFile, parse_document
from okf_schemas.runtime.derived import DerivedFolder
from tests.support.files import page

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows keeps its index in memory.")

PIECES = [
    *["walrus", "tusks", "the", "배포를", "오류", "롤백(rollback)", "合同", "route_payment", "1.5"],
    *["\n\n## Steps\n\n", ":\n\n1. ", "\n   - ", "\n\n```sh\nwalrus\n```\n\n", "[x](b.md)"],
    "\n\n| a | tusks |\n|---|---|\n| 오류 | 2 |\n\n",
]
KEYS = ["query_examples", "symbols", "key_files", "negative_queries", "aliases", "description"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join)
quoted = st.lists(st.sampled_from(PIECES[:9]), max_size=3).map(" ".join).map(json.dumps)
pages = st.builds(
    lambda title, body, fields: page(title, body, synonyms="[[walrus, 오류]]", **fields),
    quoted,
    texts,
    st.dictionaries(st.sampled_from(KEYS), quoted, max_size=3),
)
edits = st.dictionaries(st.sampled_from("abcde"), st.none() | pages)
SEA = {name: page(name, f"The {name} swims.") for name in ("walrus", "seal", "otter", "orca")}


@pytest.fixture(autouse=True)
def save_any_size(monkeypatch):
    monkeypatch.setattr(saved_index, "_LEAST_CHARS", 0)


@pytest.fixture
def analysed(monkeypatch):
    """The ids of the documents that builds have analysed."""
    seen, invert = [], building.invert
    monkeypatch.setattr(building, "invert", lambda ds: seen.extend(d.id for d in ds) or invert(ds))
    return seen


def searcher(files, folder=None, previous=None):
    documents = [parse_document(DocumentFile.of(f"{n}.md", t)) for n, t in sorted(files.items())]
    copy = folder and Path(folder, "copy.json")
    return Searcher([SourceContent("p", documents, revision="r", copy=copy)], previous=previous)


def answers(found, query):
    knowledge = Knowledge.from_searcher(found)
    hits = knowledge.search(query, limit=10)
    return (
        [(hit.id, hit.score, hit.confidence, hit.reasons, hit.excerpt_within(60)) for hit in hits],
        knowledge.context(query),
        [knowledge.read(document.id) for document in found.index.documents],
        [b"".join(table.packed_with({})) for table in found.index.vocabulary],
    )


def on_disk(folder):
    return b"".join(path.read_bytes() for path in Path(folder).glob("*/*"))


@settings(max_examples=60)
@given(st.lists(edits, min_size=1, max_size=4), texts)
def test_a_cold_build_an_update_and_a_loaded_index_answer_alike(history, query):
    with tempfile.TemporaryDirectory() as folder:
        files, updated, in_memory, earlier = {}, None, None, []
        for edit in history:
            files = {name: text for name, text in (files | edit).items() if text}
            expected = answers(searcher(files), query)
            updated, in_memory = searcher(files, folder, updated), searcher(files, None, in_memory)
            for found in (updated, in_memory, searcher(files, folder)):
                assert answers(found, query) == expected
            earlier.append((searcher(files, folder), expected))
        # These have read no page yet, and their files have since been changed or replaced.
        for found, expected in earlier:
            assert answers(found, query) == expected


def test_a_process_analyses_only_what_no_other_has(tmp_path, analysed):
    behind = searcher(SEA, tmp_path)
    analysed.clear()
    searcher(SEA, tmp_path)
    assert analysed == []
    edited = SEA | {"seal": page("Seal", "Barks.")}
    searcher(edited, tmp_path)
    searcher(edited, tmp_path, behind)
    assert analysed == ["seal"]


def test_a_process_that_takes_up_a_saved_index_makes_few_objects(tmp_path):
    files = {
        f"p{n}": page(
            f"Page {n}",
            " ".join(f"word{n}x{k} 낱말{chr(0xAC00 + n)}{k}(term)" for k in range(10)),
            query_examples=f"[how to feed walrus {n}, where is seal {n}]",
            key_files=f"[src/sea/animal{n}.py]",
        )
        for n in range(400)
    }
    built = searcher(files, tmp_path)
    tracemalloc.start()
    try:
        loaded = Searcher([*built.sources.values()], previous=built)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 200 * len(files)
    assert answers(loaded, "src/sea/animal7.py")[0][0][0] == "p7"


def test_an_edit_that_keeps_the_mean_length_weighs_only_its_own_rows(tmp_path, monkeypatch):
    before, weighed, weights = searcher(SEA, tmp_path), [], RowWeigher.weights
    edited = SEA | {"seal": page("seal", "The seal dives.")}
    expected = answers(searcher(edited), "seal swims")

    def recorded(self, marks, cells, **options):
        weighed.extend((cells >> 1).tolist())
        return weights(self, marks, cells, **options)

    monkeypatch.setattr(RowWeigher, "weights", recorded)
    assert answers(searcher(edited, tmp_path, before), "seal swims") == expected
    assert set(weighed) == {sorted(edited).index("seal")}


def test_files_of_another_version_are_removed(tmp_path):
    searcher(SEA, tmp_path)
    (folder,) = tmp_path.glob("*.derived")
    (folder / "tables").rename(folder / "older")
    searcher(SEA, tmp_path)
    assert {path.name for path in folder.iterdir()} == {"tables", "pages", "copy.json@r"}


@settings(max_examples=60)
@given(st.sampled_from(["pages", "tables"]), st.floats(0, 0.999), st.booleans())
def test_any_damage_is_repaired(name, share, cut):
    with tempfile.TemporaryDirectory() as folder:
        expected = answers(searcher(SEA, folder), "walrus swims")
        (path,) = Path(folder).glob(f"*/{name}")
        data = path.read_bytes()
        place = int(share * len(data))
        path.write_bytes(
            data[:place] + (b"" if cut else bytes([data[place] ^ 4]) + data[place + 1 :])
        )
        assert answers(searcher(SEA, folder), "walrus swims") == expected
        assert path.read_bytes() == data


def test_tables_damaged_under_a_process_are_not_built_upon(tmp_path):
    running = searcher(SEA, tmp_path)
    (path,) = tmp_path.glob("*/tables")
    path.write_bytes(b"")
    edited = SEA | {"seal": page("Seal", "Barks.")}
    assert answers(searcher(edited, tmp_path, running), "orca") == answers(searcher(edited), "orca")


def test_an_index_from_other_code_is_rebuilt(tmp_path, monkeypatch, analysed):
    searcher(SEA, tmp_path)
    monkeypatch.setattr(saved_index, "BUILD_ID", b"another")
    analysed.clear()
    searcher(SEA, tmp_path)
    assert analysed == sorted(SEA)


def test_edits_leave_no_old_text_and_the_files_do_not_grow(tmp_path):
    found = searcher(SEA, tmp_path)
    size = len(on_disk(tmp_path))
    for number in range(40):
        found = searcher(SEA | {"seal": page("Seal", f"secret{number}x")}, tmp_path, found)
        assert f"secret{number}x".encode() in on_disk(tmp_path)
        assert f"secret{number - 1}x".encode() not in on_disk(tmp_path)
    assert len(on_disk(tmp_path)) < 3 * size


def test_what_a_killed_build_wrote_is_removed_by_the_next_process(tmp_path, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    searcher(SEA, tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", killed)
        searcher(SEA | {"new": page("New", "secretword")}, tmp_path)
    assert b"secretword" in on_disk(tmp_path)
    searcher(SEA, tmp_path)
    assert b"secretword" not in on_disk(tmp_path)


def test_a_hit_outlives_the_files(tmp_path):
    (hit,) = Knowledge.from_searcher(searcher(SEA, tmp_path)).search("walrus")
    for path in tmp_path.glob("*/*"):
        path.write_bytes(b"")
    assert hit.excerpt == pickle.loads(pickle.dumps(hit)).excerpt == "The walrus swims."


def test_a_stuck_builder_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_index, "_PATIENCE_SECONDS", 0.05)
    with DerivedFolder("index", {tmp_path / "copy.json": "r"}).locked(1):
        assert answers(searcher(SEA, tmp_path), "orca") == answers(searcher(SEA), "orca")
    assert on_disk(tmp_path) == b""


def test_frontmatter_with_half_a_surrogate_pair_is_indexed(tmp_path):
    half = '"walrus \\ud800"'
    fields = ", ".join(f'"{key}": {half}' for key in ["title", *KEYS])
    files = {"a": f"{{{fields}}}\n", "b": page(half, "", description=half)}
    assert answers(searcher(files, tmp_path), "walrus") == answers(searcher(files), "walrus")
