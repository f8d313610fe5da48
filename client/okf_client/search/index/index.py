"""The searchable form of a set of documents."""

from functools import cached_property
from itertools import chain, repeat

from okf_client.search.index.building import build_in_memory
from okf_client.search.index.links import Links
from okf_client.search.index.lookup import Lookup
from okf_client.search.index.near_copies import Sketches
from okf_client.search.index.pages import Pages
from okf_client.search.index.phrases import Phrasebook
from okf_client.search.index.postings import Array
from okf_client.search.index.saved_index import SavedIndex
from okf_client.search.index.synonyms import Synonyms
from okf_client.search.index.tables import BySource, Tables
from okf_client.search.index.versions import Versions
from okf_client.search.index.vocabulary import Language


class Index:
    """Immutable, so any number of threads may search it. A document's number is its place here.

    A document that `previous` or `saved` has, with the same source, path and hash, is not analysed
    again. `saved` is brought up to date. Each forked worker makes its own `Index` after an edit,
    so it makes as few objects as it can.
    """

    def __init__(
        self, sources: BySource, previous: "Index | None" = None, saved: SavedIndex | None = None
    ) -> None:
        build = saved.tables if saved else build_in_memory
        self._tables: Tables = build(sources, previous._tables if previous else None)
        entries = self._tables.entries
        self.documents = [*chain.from_iterable(sources.values())]
        self.sources = [*chain.from_iterable(repeat(name, len(d)) for name, d in sources.items())]
        self.pages = Pages(self._tables, self.documents)
        self.lengths = entries["length"]
        self.title_weights = self._tables.merged.title_weights
        self.lookup = Lookup(self._tables.merged)
        self.sketches = Sketches(entries["sketch"], entries["tolerance"])
        phrases, self.names = self._tables.phrases, self._tables.names or None
        self.phrasebook = Phrasebook(phrases, self.documents) if phrases else None
        self.synonyms = Synonyms(chain.from_iterable(self._tables.synonyms().values()))
        self.vocabulary = self._tables.vocabulary
        self._is_korean = korean = entries["korean"].copy()
        masks: dict[Language, Array] = {"korean": korean, "english": ~korean}
        self.pages_in = {name: mask for name, mask in masks.items() if entries[name].any()}
        """For each language that some page is written in, which pages are."""
        self.links = Links(self.documents, self.sources, self.pages)
        versioned = entries["versioned"].nonzero()[0].tolist()
        self.versions = Versions({n: (self.sources[n], self.documents[n].id) for n in versioned})

    def language_of(self, number: int) -> Language:
        return "korean" if self._is_korean.item(number) else "english"

    @cached_property
    def numbers(self) -> dict[tuple[str, str], int]:
        """Each document's number, by source and id."""
        pairs = enumerate(zip(self.sources, self.documents, strict=True))
        return {(source, document.id): number for number, (source, document) in pairs}
