"""One source's vectors on disk. It is only a cache, so a fault costs no more than embedding."""

import contextlib
import hashlib
import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from okf_client.config.retrieval import EmbeddingConfig
from okf_client.search.dense.vector_store import VectorStore
from okf_schemas.runtime.logs import EventLogger
from okf_schemas.runtime.private_files import (
    ABANDONED_AFTER_SECONDS,
    make_private,
    remove,
    replacing,
)

_SUFFIX = ".vectors"
_FORMAT = b"okf-vectors-1\n"
_HEADER_BYTES = len(_FORMAT) + 4
_UNUSED_SECONDS = 30 * 86400

_log = EventLogger("okf_client.models")


class _Saved(msgspec.Struct):
    fingerprint: bytes
    vectors: dict[str, bytes]


class VectorFile:
    """A format line, a CRC-32, and MessagePack. It is replaced whole, so processes may share it.

    Its name is `stem` and a digest of the model's. Its methods block, and none raises.
    """

    def __init__(self, stem: Path, config: EmbeddingConfig) -> None:
        model = hashlib.sha256(ascii([config.local.model, config.profile]).encode()).hexdigest()
        self._path = stem.with_name(f"{stem.name}-{model[:16]}{_SUFFIX}")
        self._failing = False

    def exchange(self, store: VectorStore, hashes: Sequence[str]) -> None:
        """Afterwards both have what either had of `hashes`, and the file has nothing else."""
        if not hashes:
            remove(self._path)
            return
        held = self._load_into(store, hashes)
        if held == set(filter(store.__contains__, hashes)):
            return
        try:
            self._write(msgspec.msgpack.encode(_Saved(store.fingerprint, store.packed(hashes))))
        except OSError as error:
            if not self._failing:
                _log.warning(
                    "knowledge.vectors_unwritable", path=str(self._path), cause=error.strerror
                )
            self._failing = True
            if not held.issubset(hashes):
                remove(self._path)
        else:
            self._failing = False
        _remove_unused(self._path.parent)

    def _load_into(self, store: VectorStore, hashes: Sequence[str]) -> set[str]:
        """Returns every hash that the file has. One that cannot be used is removed."""
        try:
            content = memoryview(self._path.read_bytes())
        except OSError:
            return set()
        try:
            if content[:_HEADER_BYTES] != _header(content[_HEADER_BYTES:]):
                raise ValueError("it is damaged, or from another version")
            saved = msgspec.msgpack.decode(content[_HEADER_BYTES:], type=_Saved)
            if not store.has_model(saved.fingerprint):
                raise ValueError("another model of the same name made it")
            store.add_packed(saved.vectors, hashes)
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            _log.warning("knowledge.vectors_ignored", path=str(self._path), cause=str(error))
            remove(self._path)
            return set()
        with contextlib.suppress(OSError):
            os.utime(self._path)
        return set(saved.vectors)

    def _write(self, content: bytes) -> None:
        make_private(self._path.parent)
        with replacing(self._path, suffix=_SUFFIX) as stream:
            stream.writelines([_header(content), content])


def _header(content: bytes | memoryview) -> bytes:
    return _FORMAT + zlib.crc32(content).to_bytes(4)


def _remove_unused(folder: Path) -> None:
    """What other models and sources left behind, and processes that were killed while saving."""
    with contextlib.suppress(OSError):
        for path in folder.glob(f"*-{'[0-9a-f]' * 16}{_SUFFIX}*"):
            longest = ABANDONED_AFTER_SECONDS if path.name.startswith(".") else _UNUSED_SECONDS
            if time.time() - path.stat().st_mtime > longest:
                path.unlink()
