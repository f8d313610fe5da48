"""One page's passages, and which terms each of them holds."""

import math
import re
from collections.abc import Sequence

import msgspec
import numpy as np

from okf_client.search.index.packed_passages import pack_passages, unpack_passages
from okf_client.search.index.postings import Array, group_starts
from okf_client.search.index.vocabulary import PageWords
from okf_client.search.text.terms import PREFIX, TERM_BITS
from okf_client.search.weights import WEIGHTS
from okf_schemas.okf.passages import Passage
from okf_schemas.okf.reader import Link

PASSAGE_BITS = 63 - TERM_BITS
PASSAGE_MASK = (1 << PASSAGE_BITS) - 1
# Empty rows after each page, so that no word is lent to a passage of the next page.
PADDING = len(WEIGHTS.neighbours) // 2

_has_figure = re.compile(r"(?<=[^A-Za-z0-9/._-])\d").search
_FEATURES = 5
_NEVER = -1000.0
_CONTEXT_CHARS = 600


class _Record(msgspec.Struct, array_like=True, gc=False):
    """The last three stay packed until they are asked for."""

    keys: bytes
    features: bytes
    passages: bytes
    links: bytes
    words: bytes


_decode_record = msgspec.msgpack.Decoder(_Record).decode
_decode_links = msgspec.msgpack.Decoder(tuple[Link, ...]).decode


class PageIndex:
    """It depends on no other page, so it outlives an edit elsewhere.

    `keys` are sorted, each a term above a passage's number. Passage 0 has the frontmatter's terms,
    and a heading also those of the headings above it. `features` has five rows and a column for
    each passage: its log odds before any question, its cost, how far back its context is, one
    over that context's number of terms, and whether it has a number in it.
    """

    __slots__ = ("_passages", "_record", "features", "keys")

    def __init__(self, record: bytes) -> None:
        self._record = parts = _decode_record(record)
        self._passages: list[Passage] | None = None
        self.keys: Array = np.frombuffer(parts.keys, np.int64)
        self.features: Array = np.frombuffer(parts.features, np.float32).reshape(_FEATURES, -1)

    @property
    def passages(self) -> list[Passage]:
        if self._passages is None:
            self._passages = unpack_passages(self._record.passages)
        return self._passages

    @property
    def links(self) -> tuple[Link, ...]:
        return _decode_links(self._record.links)


def words_in(record: bytes) -> PageWords:
    return msgspec.msgpack.decode(_decode_record(record).words, type=PageWords)


def page_record(
    passages: list[Passage], links: Sequence[Link], keys: Array, words: PageWords
) -> bytes:
    """A `PageIndex` as it is stored, with the page's words."""
    keys.sort()
    keys = keys.take(group_starts(keys))
    main = keys[: keys.searchsorted(PREFIX << PASSAGE_BITS)] & PASSAGE_MASK
    sizes = np.bincount(main, minlength=len(passages)).tolist()
    columns = [
        (
            _prior(passages, number),
            len(passage.text) + WEIGHTS.overhead_chars,
            number - passage.context,
            1 / (sizes[passage.context] or 1),
            _has_figure(passage.text) is not None and passage.kind != "code",
        )
        for number, passage in enumerate(passages)
    ]
    features = np.array(columns + [(_NEVER, 1, 0, 0, 0)] * PADDING, np.float32).T
    pack = msgspec.msgpack.encode
    return pack(
        _Record(
            keys.tobytes(), features.tobytes(), pack_passages(passages), pack(links), pack(words)
        )
    )


def context_of(passage: Passage) -> str:
    """The words that a heading or a table's header lends to what stands under it."""
    return " ".join(passage.headings)[-_CONTEXT_CHARS:]


def _prior(passages: list[Passage], number: int) -> float:
    passage = passages[number]
    # A heading comes with what is under it. It is an answer itself only if nothing is.
    following = passages[number + 1 : number + 2]
    if passage.kind == "heading" and following and following[0].parent == number:
        return _NEVER
    opens = number == passage.context + 1 and passage.kind != "table"
    return (
        WEIGHTS.lateness * math.log(number + 1)
        + WEIGHTS.page_length * math.log(len(passages))
        + WEIGHTS.opens_section * opens
        + WEIGHTS.code * (passage.kind == "code")
    )
