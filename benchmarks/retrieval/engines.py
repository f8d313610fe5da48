"""The engines under test. Each reads a folder and returns a function from a query to ten ids."""

import re
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bm25s
import numpy as np
import Stemmer
import tantivy
from kiwipiepy import Kiwi
from rank_bm25 import BM25Okapi

from okf_client import Knowledge, KnowledgeConfig, SnapshotConfig

Search = Callable[[str], list[str]]

DEPTH = 10
OURS = "okf-sync"
BM25S = "bm25s, Snowball"
KIWI = "bm25s, Kiwi"

_FRONTMATTER = re.compile(r"---\n(.*?)\n---\n", re.DOTALL)
_TITLE = re.compile(r"^title: (.*)", re.MULTILINE)
_WORD = re.compile(r"\w+")
# Nouns, numerals, verbs, adjectives, roots, adverbs, and foreign words and numbers.
_CONTENT_TAGS = ("NN", "NR", "VV", "VA", "XR", "MAG", "SL", "SH", "SN")


def open_knowledge(folder: Path) -> Knowledge:
    sources = [{"name": "set", "path": folder.name}]
    config = KnowledgeConfig(sources=sources, snapshot=SnapshotConfig(url=""))
    return Knowledge(config, root=folder.parent)


def okf_sync(folder: Path) -> Search:
    knowledge = open_knowledge(folder)
    return lambda query: [hit.id for hit in knowledge.search(query, limit=DEPTH)]


def bm25s_snowball(folder: Path) -> Search:
    ids, texts = _read(folder)
    tokenize = partial(
        bm25s.tokenize, stopwords="en_plus", stemmer=Stemmer.Stemmer("english"), show_progress=False
    )
    index = bm25s.BM25()
    index.index(tokenize(texts), show_progress=False)
    return lambda query: _retrieve(index, ids, tokenize(query, return_ids=False))


def bm25s_kiwi(folder: Path) -> Search:
    ids, texts = _read(folder)
    kiwi = Kiwi(num_workers=1)

    def morphemes(text: str) -> list[str]:
        return [t.form.lower() for t in kiwi.tokenize(text) if t.tag.startswith(_CONTENT_TAGS)]

    index = bm25s.BM25()
    index.index([morphemes(text) for text in texts], show_progress=False)
    return lambda query: _retrieve(index, ids, [morphemes(query)])


def tantivy_index(folder: Path, *, bigrams: bool) -> Search:
    ids, texts = _read(folder)
    tokenizer = tantivy.Tokenizer.ngram(2, 2) if bigrams else tantivy.Tokenizer.simple()
    builder = tantivy.TextAnalyzerBuilder(tokenizer).filter(tantivy.Filter.lowercase())
    analyzer = (builder if bigrams else builder.filter(tantivy.Filter.stemmer("english"))).build()
    fields = tantivy.SchemaBuilder()
    fields.add_text_field("text", tokenizer_name="chosen", index_option="freq")
    fields.add_unsigned_field("number", stored=True)
    schema = fields.build()
    index = tantivy.Index(schema)
    index.register_tokenizer("chosen", analyzer)
    writer = index.writer(num_threads=1)
    for number, text in enumerate(texts):
        document = tantivy.Document(text=text)
        document.add_unsigned("number", number)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(query: str) -> list[str]:
        terms = [
            tantivy.Query.term_query(schema, "text", t, "freq") for t in analyzer.analyze(query)
        ]
        either = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        found = searcher.search(either, DEPTH, count=False).hits
        return [ids[searcher.doc(address)["number"][0]] for _, address in found]

    return search


def fts5(folder: Path, *, trigrams: bool) -> Search:
    ids, texts = _read(folder)
    database = sqlite3.connect(":memory:")
    tokenizer = "trigram" if trigrams else "porter unicode61"
    database.execute(f"CREATE VIRTUAL TABLE pages USING fts5(text, tokenize='{tokenizer}')")
    database.executemany("INSERT INTO pages (rowid, text) VALUES (?, ?)", enumerate(texts))
    database.commit()

    def search(query: str) -> list[str]:
        terms = _WORD.findall(query)
        if trigrams:
            spaced = " ".join(terms)
            terms = [spaced[start : start + 3] for start in range(len(spaced) - 2)]
        either = " OR ".join(f'"{term}"' for term in dict.fromkeys(terms)) or '""'
        statement = "SELECT rowid FROM pages WHERE pages MATCH ? ORDER BY rank LIMIT ?"
        return [ids[number] for (number,) in database.execute(statement, (either, DEPTH))]

    return search


def rank_bm25(folder: Path) -> Search:
    """Split at spaces, as LangChain's BM25Retriever does by default."""
    ids, texts = _read(folder)
    index = BM25Okapi([text.split() for text in texts])
    return lambda query: [ids[n] for n in np.argsort(-index.get_scores(query.split()))[:DEPTH]]


ENGINES: dict[str, Callable[[Path], Search]] = {
    OURS: okf_sync,
    BM25S: bm25s_snowball,
    KIWI: bm25s_kiwi,
    "tantivy, stemmed": partial(tantivy_index, bigrams=False),
    "tantivy, 2-grams": partial(tantivy_index, bigrams=True),
    "SQLite FTS5, porter": partial(fts5, trigrams=False),
    "SQLite FTS5, trigram": partial(fts5, trigrams=True),
    "rank_bm25": rank_bm25,
}


def engines_for(korean: bool) -> list[str]:
    return [name for name in ENGINES if korean or name != KIWI]


def _read(folder: Path) -> tuple[list[str], list[str]]:
    """Ids and texts. A peer gets the title and body, and pays for no YAML parser."""
    ids, texts = [], []
    for path in sorted(folder.rglob("*.md")):
        text = path.read_text(encoding="utf-8")
        if frontmatter := _FRONTMATTER.match(text):
            text = "\n".join([*_TITLE.findall(frontmatter[1]), text[frontmatter.end() :]])
        ids.append(path.relative_to(folder).as_posix().removesuffix(".md"))
        texts.append(text)
    return ids, texts


def _retrieve(index: bm25s.BM25, ids: list[str], tokens: list[list[str]]) -> list[str]:
    found, scores = index.retrieve(tokens, k=min(DEPTH, len(ids)), show_progress=False)
    return [ids[n] for n, score in zip(found[0].tolist(), scores[0].tolist(), strict=True) if score]
