"""Answer bodies put together from pieces that were encoded and compressed once.

Deflate streams that end on a byte boundary can be joined into one valid gzip stream. So a new
selection of documents costs a copy and a checksum, and a commit compresses only what it changed.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec

from okf_schemas.document import DocumentFile
from okf_schemas.snapshot import Snapshot

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_DOCUMENTS = b'"documents":['
_MISSING = b'"missing_schemas":'
_NOTHING_MISSING = b"[]}"


class Piece(NamedTuple):
    plain: bytes
    deflated: bytes

    @classmethod
    def of(cls, plain: bytes) -> Self:
        compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        return cls(plain, compressor.compress(plain) + compressor.flush(zlib.Z_SYNC_FLUSH))

    @classmethod
    def of_documents(cls, files: Sequence[DocumentFile]) -> Self:
        return cls.of(msgspec.json.encode(files)[1:-1])


class Body(NamedTuple):
    """An answer up to the value of `missing_schemas`, the one part that callers do not share."""

    start: bytes
    gzip: bool
    checksum: int
    plain_size: int

    def end(self, ending: bytes) -> bytes:
        if not self.gzip:
            return ending
        sums = zlib.crc32(ending, self.checksum), (self.plain_size + len(ending)) & 0xFFFFFFFF
        return _stored(ending, last=True) + struct.pack("<II", *sums)


def ending_for(missing_schemas: Sequence[str]) -> bytes:
    return msgspec.json.encode(missing_schemas) + b"}" if missing_schemas else _NOTHING_MISSING


def encode_body(answer: Snapshot, *, gzip: bool) -> Body:
    plain = _without_ending(answer)
    return _join([Piece.of(plain) if gzip else Piece(plain, b"")], gzip)


def splice_body(envelope: Snapshot, documents: Iterable[Piece], *, gzip: bool) -> Body:
    """`envelope` is the answer without its documents."""
    before, _, after = _without_ending(envelope).partition(_DOCUMENTS)
    comma = _literal(b",")
    separated = [piece for document in documents for piece in (comma, document)][1:]
    return _join([_literal(before + _DOCUMENTS), *separated, _literal(after)], gzip)


def spliced_size(envelope: Snapshot, documents: Sequence[Piece]) -> int:
    """The uncompressed size of `splice_body`'s result."""
    commas = max(len(documents) - 1, 0)
    return len(_without_ending(envelope)) + commas + sum(len(piece.plain) for piece in documents)


def _without_ending(answer: Snapshot) -> bytes:
    return b"".join(msgspec.json.encode(answer).rpartition(_MISSING)[:2])


def _join(pieces: Sequence[Piece], gzip: bool) -> Body:
    size = sum(len(piece.plain) for piece in pieces)
    if not gzip:
        return Body(b"".join([piece.plain for piece in pieces]), False, 0, size)
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece.plain, checksum)
    return Body(b"".join([_GZIP_HEADER, *(p.deflated for p in pieces)]), True, checksum, size)


def _literal(plain: bytes) -> Piece:
    return Piece(plain, _stored(plain, last=False))


def _stored(plain: bytes, *, last: bool) -> bytes:
    """An uncompressed deflate block. It holds 64 KiB, more than all of a request's selectors."""
    return struct.pack("<BHH", last, len(plain), len(plain) ^ 0xFFFF) + plain
