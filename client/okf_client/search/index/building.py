"""Builds an index's tables from documents, and from whatever an earlier index knows of them."""

import contextlib
import io
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeAlias

import msgspec
import numpy as np

from okf_client.search.index.bm25 import mean_length
from okf_client.search.index.checked_file import Extent
from okf_client.search.index.inversion import Batch, invert
from okf_client.search.index.merging import Run, merge
from okf_client.search.index.names import name_phrases_in
from okf_client.search.index.near_copies import tolerance
from okf_client.search.index.page_index import words_in
from okf_client.search.index.phrase_table import joined_rows, rows_of
from okf_client.search.index.phrases import phrases_in
from okf_client.search.index.postings import Array
from okf_client.search.index.sections import Bytes, SectionWriter
from okf_client.search.index.synonyms import Group, synonym_groups
from okf_client.search.index.tables import ENTRY, BySource, Tables, identities
from okf_client.search.index.versions import is_versioned
from okf_client.search.index.vocabulary import Vocabulary, WordChanges, language_of
from okf_schemas.okf.document import Document

Store: TypeAlias = Callable[[bytes], Extent]
"""Keeps a page's record, and says where."""


class _LostRecordError(Exception):
    """The earlier index cannot be built upon."""


def build_in_memory(sources: BySource, previous: Tables | None) -> Tables:
    records: list[bytes] = []

    def store(record: bytes) -> Extent:
        records.append(record)
        return Extent(len(records) - 1, len(record), 0)

    packed = io.BytesIO()
    write_tables(sources, previous and previous.if_intact(), packed.write, store)
    return Tables(memoryview(packed.getvalue()), lambda extent: records[extent.offset])


def write_tables(
    sources: BySource,
    previous: Tables | None,
    write: Callable[[Bytes], int],
    store: Store,
    *,
    appending: bool = False,
) -> None:
    """With `appending`, `store` adds to the records of `previous`, which stay where they are."""
    build = _Build(sources, store)
    if previous and len(previous.entries):
        with contextlib.suppress(_LostRecordError):
            build.carry_over(previous, move_records=not appending)
    build.analyse_the_rest()
    build.write(SectionWriter(write))


class _Build:
    def __init__(self, sources: BySource, store: Store) -> None:
        self._documents = [*chain.from_iterable(sources.values())]
        self._identities = identities(sources)
        self._store = store
        self._entries = np.zeros(len(self._documents), ENTRY)
        self._is_known = np.zeros(len(self._documents), bool)
        self._phrases: list[Array] = []
        self._names: list[Array] = []
        self._synonyms: dict[int, list[Group]] = {}
        self._runs: list[Run] = []
        self._words = WordChanges()
        self._previous: Tables | None = None

    def carry_over(self, previous: Tables, *, move_records: bool) -> None:
        """Take what `previous` has of the documents that stay. If this raises, it took nothing."""
        wanted = {identity: number for number, identity in enumerate(self._identities)}
        held = msgspec.msgpack.decode(previous.identities)
        numbers = np.array([wanted.pop(identity, -1) for identity in held])
        if not (kept := (numbers >= 0).nonzero()[0].tolist()):
            return
        words = WordChanges()
        for dropped in (numbers < 0).nonzero()[0].tolist():
            words.remove(words_in(_record(previous, dropped)))
        entries = previous.entries.take(kept)
        if move_records:
            for number in kept:
                _record(previous, number)  # All or none, so that no record is left unowned.
            entries["record"] = [self._store(_record(previous, number)) for number in kept]

        self._previous, self._words = previous, words
        staying = numbers[numbers >= 0]
        self._is_known[staying], self._entries[staying] = True, entries
        self._runs.append(Run.of(previous.merged.postings, numbers))
        self._phrases.append(previous.phrases.renumbered(numbers))
        self._names.append(previous.names.renumbered(numbers))
        for number, groups in previous.synonyms().items():
            if numbers[number] >= 0:
                self._synonyms[numbers.item(number)] = groups

    def analyse_the_rest(self) -> None:
        waiting = (~self._is_known).nonzero()[0]
        for batch in invert([self._documents[number] for number in waiting.tolist()]):
            numbers, waiting = np.split(waiting, [len(batch.records)])
            documents = [self._documents[number] for number in numbers]
            self._runs.append(Run.of(batch.postings, numbers))
            self._entries[numbers] = _entries(batch, documents, self._store)
            for words in batch.words:
                self._words.add(words)
            self._add_frontmatter(dict(zip(numbers.tolist(), documents, strict=True)))

    def _add_frontmatter(self, documents: dict[int, Document]) -> None:
        self._phrases.append(rows_of({n: phrases_in(d) for n, d in documents.items()}))
        self._names.append(rows_of({n: name_phrases_in(d) for n, d in documents.items()}))
        for number, document in documents.items():
            if document.synonyms:
                self._synonyms[number] = synonym_groups(document)

    def write(self, sections: SectionWriter) -> None:
        lengths, runs, previous = self._entries["length"], self._runs, self._previous
        if previous:
            weighed = mean_length(previous.entries["length"]) == mean_length(lengths)
            mapped = previous.mapped.memory if previous.mapped else None
            runs = [runs[0]._replace(weighed=weighed, mapped=mapped), *runs[1:]]
        merge(runs, lengths, sections)
        (previous.vocabulary if previous else Vocabulary()).write_with(self._words, sections)
        sections.add("entries", [self._entries.view(np.uint8).data])
        sections.add("identities", [msgspec.msgpack.encode(self._identities)])
        for name, parts in (("phrases", self._phrases), ("names", self._names)):
            sections.add(name, [joined_rows(parts, len(lengths)).view(np.uint8).data])
        sections.add("synonyms", [msgspec.msgpack.encode(dict(sorted(self._synonyms.items())))])
        sections.finish()


def _record(tables: Tables, number: int) -> bytes:
    if (record := tables.record(number)) is None:
        raise _LostRecordError
    return record


def _entries(batch: Batch, documents: Sequence[Document], store: Store) -> Array:
    entries = np.zeros(len(documents), ENTRY)
    sketches, sizes = batch.sketch_bits
    entries["record"] = [*map(store, batch.records)]
    entries["length"] = batch.lengths
    entries["tolerance"] = [*map(tolerance, sizes.tolist())]
    entries["sketch"] = sketches.view(ENTRY["sketch"]).ravel()
    entries["versioned"] = [is_versioned(document.id) for document in documents]
    for place, words in enumerate(batch.words):
        if words.stems:
            entries[language_of(words.stems)][place] = True
    return entries
