"""What an index stores, in memory or in files. Most of it is read in place, and never unpacked."""

import mmap
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from okf_client.search.index.checked_file import Extent
from okf_client.search.index.merging import Merged
from okf_client.search.index.near_copies import SKETCH_BYTES
from okf_client.search.index.phrase_table import ROW, PhraseTable
from okf_client.search.index.sections import read_sections
from okf_client.search.index.synonyms import Group
from okf_client.search.index.vocabulary import Vocabulary
from okf_schemas.okf.document import Document

BySource: TypeAlias = Mapping[str, Sequence[Document]]

# What is known of a document apart from its postings. It depends on no other document.
ENTRY = np.dtype(
    [
        ("record", np.int64, 3),  # The `Extent` of its packed `PageIndex`.
        ("length", np.float64),
        ("tolerance", np.float64),
        ("sketch", f"V{SKETCH_BYTES}"),
        ("korean", bool),
        ("english", bool),
        ("versioned", bool),
    ],
    align=True,
)


class Mapped(NamedTuple):
    """The file of a saved index, and a check that it is still as it was written."""

    memory: mmap.mmap
    is_intact: Callable[[], bool]


class Tables:
    """`read_record` gives None for a record that has been erased or damaged in its file."""

    def __init__(
        self,
        packed: memoryview,
        read_record: Callable[[Extent], bytes | None],
        mapped: Mapped | None = None,
    ) -> None:
        self._sections = sections = read_sections(packed)
        self._read_record = read_record
        self.mapped = mapped
        self.identities = sections["identities"]
        self.entries = np.frombuffer(sections["entries"], ENTRY)
        self.extents = self.entries["record"]
        self.merged = Merged.read(sections)
        self.vocabulary = Vocabulary.read(sections)
        self.phrases = PhraseTable(np.frombuffer(sections["phrases"], ROW))
        self.names = PhraseTable(np.frombuffer(sections["names"], ROW))

    def synonyms(self) -> dict[int, list[Group]]:
        """By number, for the documents that declare any."""
        return msgspec.msgpack.decode(self._sections["synonyms"], type=dict[int, list[Group]])

    def record(self, number: int) -> bytes | None:
        return self._read_record(Extent(*self.extents[number].tolist()))

    def if_intact(self) -> "Tables | None":
        """None if the mapped file has changed on disk, and so must not be built upon."""
        return self if not self.mapped or self.mapped.is_intact() else None


def identities(sources: BySource) -> list[str]:
    """A document is analysed again only if its source, path or hash has changed."""
    return [
        f"{source}\0{document.path}\0{document.sha256}"
        for source, documents in sources.items()
        for document in documents
    ]
