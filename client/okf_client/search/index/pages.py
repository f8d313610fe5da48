"""The pages of an index, each unpacked when it is needed."""

from collections.abc import Iterator, Sequence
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

    def __getitem__(self, number: int) -> PageIndex:
        return self._recent(number)

    def __iter__(self) -> Iterator[PageIndex]:
        return map(self._unpack, range(self._count))

    def __len__(self) -> int:
        return self._count


def _unpack(tables: Tables, documents: Sequence[Document], number: int) -> PageIndex:
    # A process that has moved on to a later revision may have erased the record.
    return PageIndex(tables.record(number) or next(invert([documents[number]])).records[0])
