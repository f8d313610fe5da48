import copy
import gc
import json
import os
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from okf_client import KnowledgeConfig
from okf_client.search.index import inversion, merging
from okf_client.search.index.index import Index
from okf_client.search.rank.ranker import Question, Ranker
from tests.support.files import page

WORDS = [
    "walrus",
    "tusks",
    "the",
    "배포를",
    "오류",
    "팀은",
    "合同",
    "route_payment",
    "\n## Steps\n",
]
sentences = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
bundles = st.dictionaries(
    st.sampled_from(["a", "b", "c", "d", "x:a", "x:e"]),
    st.builds(
        lambda title, body, example: page(
            json.dumps(title), body, query_examples=json.dumps(example)
        ),
        sentences,
        sentences,
        sentences,
    ),
)


def results(books, query):
    return [(hit.source, hit.id, hit.score, hit.reasons) for hit in books.hits(query)]


@settings(max_examples=60)
@given(bundles, bundles, st.sets(st.sampled_from("abcd")), sentences)
def test_an_update_equals_a_cold_build_and_leaves_the_old_index_alone(
    shelf, before, changes, deleted, query
):
    old = shelf(before)
    expected = results(old, query)
    after = {key: text for key, text in (changes | before).items() if key not in deleted} | changes
    assert results(shelf(after, old), query) == results(shelf(after), query)
    assert results(old, query) == expected


def test_results_do_not_depend_on_how_the_work_is_cut(shelf, monkeypatch):
    texts = {f"p{n}": page(f"Page {n}", " ".join(WORDS[n % 5 :] * (n + 1))) for n in range(30)}
    expected = results(shelf(texts), "walrus tusks 배포 오류")
    monkeypatch.setattr(inversion, "_BATCH_CHUNKS", 50)
    monkeypatch.setattr(merging, "_SLICE_POSTINGS", 20)
    monkeypatch.setattr(merging, "_SAMPLE_STEP", 5)
    assert results(shelf(texts), "walrus tusks 배포 오류") == expected


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(0, 44), st.none() | st.lists(st.sampled_from(WORDS), max_size=9)),
    st.sampled_from([0, 64, 10**9]),
)
def test_any_edit_leaves_the_rows_that_a_cold_build_has(shelf, changes, rows_per_copy):
    def rows(books):
        terms, starts, own = books.index.lookup.postings
        each = zip(terms.repeat(np.diff(starts)).tolist(), own.tolist(), strict=True)
        return sorted(each), books.index.title_weights.tolist()

    # One long page holds the mean length still, so that the others' weights are carried over.
    before = {n: WORDS[n % 7 :] for n in range(0, 44, 2)} | {99: WORDS * 300}
    after = {n: words for n, words in (before | changes).items() if words is not None}
    old, new = (
        {f"p{n}": page(" ".join(words[:2]) or "Page", " ".join(words)) for n, words in sorted(p)}
        for p in (before.items(), after.items())
    )
    with mock.patch.object(merging, "_ROWS_PER_COPY", rows_per_copy):
        assert rows(shelf(new, shelf(old))) == rows(shelf(new))


def test_only_the_changed_document_is_analysed(shelf, monkeypatch):
    texts = {f"p{n}": page("Page", f"body{n}") for n in range(5)}
    old = shelf(texts)
    seen = []
    chunks = inversion.chunks
    monkeypatch.setattr(inversion, "chunks", lambda text: seen.append(text) or chunks(text))
    new = shelf(texts | {"p2": page("Page", "walrus")}, old)
    assert [text.strip() for text in seen if "body" in text or "walrus" in text] == ["walrus"]
    assert new.ids("walrus") == ["p2"]


def test_rebuilds_keep_nothing_of_earlier_indexes(shelf):
    def rebuilt(books, rounds):
        for n in rounds:
            text = " ".join(f"w{n}q{i}z" for i in range(20))
            books = shelf({"kept": page("Kept", "walrus"), "edited": page("Edited", text)}, books)
            assert books.ids(f"w{n}q1z")[0] == "edited"
        gc.collect()
        return books

    books = rebuilt(None, range(20))
    first = weakref.ref(books.index)
    tracemalloc.start()
    try:
        books = rebuilt(books, range(100, 150))
        before = tracemalloc.get_traced_memory()[0]
        books = rebuilt(books, range(150, 350))
        grown = tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()
    assert first() is None
    # NumPy caches some 20 KB of small buffers. Keeping 4,000 old words would take over 200 KB.
    assert grown < 80_000


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("texts", [{}, {"-": ""}, {"the": "the"}])
def test_an_index_with_no_words_finds_nothing(shelf, texts, legacy):
    assert shelf(texts, shelf({"a": "walrus"})).ids("walrus a-b", legacy=legacy) == []


@given(st.text(max_size=60), st.text(st.characters(), max_size=30))
def test_any_text_can_be_indexed_and_searched(shelf, body, query):
    quoted = json.dumps(body, ensure_ascii=False)
    fields = dict.fromkeys(["key_files", "symbols", "negative_queries"], quoted)
    books = shelf({"a": body, "b": page("Page", body, synonyms=f"[[{quoted}, word]]", **fields)})
    for asked in (query, body):
        assert all(hit.score > 0 and hit.reasons for hit in books.hits(asked, hints=[query]))


def test_more_documents_than_sixteen_bits_number(shelf):
    many = shelf({str(n): "seal" for n in range(1 << 15)})
    documents = [*many.index.documents, *shelf({"last": "walrus"}).index.documents]
    grown = Index({"project": documents}, many.index)
    for index in (grown, Index({"project": documents[-2:]}, grown)):
        scores = Ranker(index).weigh(Question("walrus"), KnowledgeConfig()).scores
        assert [index.documents[number].id for number in scores.values.nonzero()[0]] == ["last"]


def test_threads_get_the_same_answers(shelf):
    books = shelf({f"p{n}": page(f"Page {n}", f"walrus item{n} [x](p{n + 1})") for n in range(40)})
    queries = [f"walrus item{n % 40} word{n}" for n in range(1500)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda query: results(books, query), queries))
    assert answers == [results(books, query) for query in queries]


def test_processes_with_different_hash_seeds_rank_alike():
    script = """
from okf_client import Knowledge
from okf_schemas.okf.document import DocumentFile, parse_document
text = "---\\nsynonyms: [[롤백, undo], [walrus, seal]]\\n---\\nundo seal 배포 {}"
files = [DocumentFile.of(f"{n}.md", text.format("tusk " * n)) for n in range(6)]
knowledge = Knowledge.from_documents(map(parse_document, files))
print(ascii(knowledge.search("walrus tusk 롤백 배포", limit=6)))
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1
    assert outputs.pop().count(b"Hit(") == 6


def test_hits_compare_by_value(shelf):
    texts = {"a": page("Walrus", "Tusks."), "b": page("Page", "A walrus.")}
    first, second = shelf(texts).hits("walrus care"), shelf(texts).hits("walrus care")
    assert first == second
    assert len({*first, *second}) == 2
    assert repr(first[0]).startswith("Hit(source='project', id='a', title='Walrus', score=")


def test_a_hit_can_be_pickled_and_copied(shelf):
    long = "\n\n".join(
        f"## Part {n}\n\n{'walrus' if n == 900 else 'seal'} text" for n in range(1000)
    )
    (hit,) = shelf({"a": page("Sea", long)}).hits("walrus")
    assert "## Part 900" in hit.excerpt
    assert pickle.loads(pickle.dumps(hit)) == copy.deepcopy(hit) == hit


def test_a_hit_does_not_keep_the_index_alive(shelf):
    books = shelf({"a": page("Sea", "A walrus."), "b": page("Land", "A badger.")})
    (hit,), index = books.hits("walrus"), weakref.ref(books.index)
    del books
    gc.collect()
    assert index() is None
    assert hit.excerpt == "A walrus."
    assert b"badger" not in pickle.dumps(hit)
