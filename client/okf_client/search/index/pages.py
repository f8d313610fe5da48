"""The pages of an index, each unpacked when it is needed."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from okf_client.search.index.inversion import invert
from okf_client.search.index.page_index import PageIndex
from okf_client.search.index.tables import Tables
from okf_schemas.okf.document import Document

_KEPT_UNPACKED = 256


class Pages:
    """Each document's `PageIndex`, by its number."""

    def __init__(self, tables: Tables, documents: Sequence[Document]) -> None:
        self._count = len(documents)
        self._unpack = partial(_unpack, tables, documents)
        self._recent = lru_cache(_KEPT_UNPACKED)(self._unpack)
        self.while_held = WeakPages(weakref.ref(self))

    def __getitem__(self, number: int) -> PageIndex:
        return self._recent(number)

    def __iter__(self) -> Iterator[PageIndex]:
        return map(self._unpack, range(self._count))

    def __len__(self) -> int:
        return self._count


class WeakPages:
    """Finds a page for a hit, which must not keep a whole index in memory."""

    def __init__(self, pages: Callable[[], Pages | None] | None = None) -> None:
        self._pages = pages

    def get(self, number: int, document: Document) -> PageIndex:
        pages = self._pages() if self._pages else None
        return pages[number] if pages else _analysed(document)

    def __reduce__(self) -> tuple[type["WeakPages"], tuple[()]]:
        return WeakPages, ()


def _unpack(tables: Tables, documents: Sequence[Document], number: int) -> PageIndex:
    # A process that has moved on to a later revision may have erased the record.
    record = tables.record(number)
    return PageIndex(record) if record else _analysed(documents[number])


def _analysed(document: Document) -> PageIndex:
    return PageIndex(next(invert([document])).records[0])
