"""The wire format of `POST /knowledge/snapshot`: requests, answers, revisions and deltas."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Literal

import msgspec

from okf_schemas.errors import OkfError
from okf_schemas.okf.document import DocumentFile
from okf_schemas.okf.paths import document_id, is_safe_path
from okf_schemas.wire.limits import Limits
from okf_schemas.wire.page_url import PageUrls

FORMAT = 1
SNAPSHOT_PATH = "/knowledge/snapshot"
DEFAULT_BUNDLE = "default"
RECHECK_HEADER = "okf-recheck"
RECHECK_UNFINISHED = "unfinished"
REFUSED_HEADER = "okf-refused"

INVALID_SNAPSHOT = "invalid_snapshot"
DELTA_MISMATCH = "delta_mismatch"


class SnapshotRequest(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Every field is optional, and null means the same as absent."""

    bundle: str | None = None
    schemas: tuple[str, ...] | None = None
    have: str | None = None
    recheck: bool | None = None
    wait: float | None = None
    agent: str | None = None
    error: str | None = None
    skipped: bool | None = None


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    """An answer. Only one of kind `full` stands by itself; the others are relative to `have`."""

    format: int
    kind: Literal["full", "unchanged", "delta"]
    bundle: str = DEFAULT_BUNDLE
    revision: str
    commit: str | None = None
    page_urls: PageUrls | msgspec.UnsetType = msgspec.UNSET
    documents: tuple[DocumentFile, ...] = ()
    removed: tuple[str, ...] = ()
    missing_schemas: tuple[str, ...] = ()
    skipped: dict[str, str] | msgspec.UnsetType = msgspec.UNSET

    def file_sizes(self) -> Iterator[tuple[str, int]]:
        return ((file.path, len(file.content.encode())) for file in self.documents)


class ProblemDetails(msgspec.Struct, frozen=True, kw_only=True):
    """An error answer (RFC 9457)."""

    title: str = ""
    status: int = 0
    code: str
    detail: str = ""


def revision_of(files: Iterable[DocumentFile]) -> str:
    """Depends on content alone, so replicas and restarts agree."""
    digest = hashlib.sha256()
    for file in _by_path(files):
        digest.update(f"{file.path}\0{file.sha256}\n".encode())
    return digest.hexdigest()


def full_snapshot(
    files: Iterable[DocumentFile],
    *,
    bundle: str = DEFAULT_BUNDLE,
    commit: str | None = None,
    page_urls: PageUrls | msgspec.UnsetType | None = None,
    missing_schemas: Sequence[str] = (),
) -> Snapshot:
    documents = _by_path(files)
    return Snapshot(
        format=FORMAT,
        kind="full",
        bundle=bundle,
        revision=revision_of(documents),
        commit=commit,
        page_urls=page_urls or msgspec.UNSET,
        documents=documents,
        missing_schemas=tuple(missing_schemas),
    )


def unchanged_answer(full: Snapshot) -> Snapshot:
    return msgspec.structs.replace(full, kind="unchanged", documents=())


def delta_answer(full: Snapshot, held_hashes: Mapping[str, str]) -> Snapshot:
    """What turns a snapshot with these hashes, by path, into `full`."""
    changed = tuple(file for file in full.documents if held_hashes.get(file.path) != file.sha256)
    removed = tuple(sorted(held_hashes.keys() - {file.path for file in full.documents}))
    return msgspec.structs.replace(full, kind="delta", documents=changed, removed=removed)


def decode_answer(body: bytes | bytearray) -> Snapshot:
    try:
        return msgspec.json.decode(body, type=Snapshot)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        # Only the kind of fault: msgspec's own message can quote what a stranger sent.
        cause = "has the wrong fields" if isinstance(error, msgspec.ValidationError) else "not JSON"
        raise OkfError(
            INVALID_SNAPSHOT,
            f"The answer is not a format {FORMAT} snapshot ({cause}). "
            "Check that the URL reaches the syncer, not a proxy's own page.",
        ) from None


def encode_file(file: DocumentFile) -> bytes:
    """The file as JSON."""
    if not file.content.isascii():
        # Encoding leaves a second, UTF-8 form attached to the string, so it is given a copy.
        file = DocumentFile(file.path, file.sha256, f"{file.content} "[:-1])
    return msgspec.json.encode(file)


class FileSizes:
    """Measures files as JSON. It remembers the last ones, so an edit reads only what changed."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def total(self, files: Sequence[DocumentFile]) -> int:
        """Of the files as an array, with its commas and without its brackets."""
        known = self._known
        self._known = pathless = {
            file.sha256: known.get(file.sha256)
            or len(encode_file(DocumentFile("", file.sha256, file.content)))
            for file in files
        }
        paths = len(msgspec.json.encode([file.path for file in files])) - len("[]")
        return paths + sum(pathless[file.sha256] for file in files) - len('""') * len(files)


def encoded_size(full: Snapshot, sizes: FileSizes | None = None) -> int:
    """Without `page_urls`, which an answer leaves off rather than pass a limit."""
    # File by file, so that no second copy of the whole snapshot is made just to be measured.
    envelope = len(
        msgspec.json.encode(msgspec.structs.replace(full, documents=(), page_urls=msgspec.UNSET))
    )
    return envelope + (sizes or FileSizes()).total(full.documents)


def check_limits(full: Snapshot, limits: Limits, sizes: FileSizes | None = None) -> int:
    """Raise `LimitError` if `full` is past a limit; otherwise return its size in bytes."""
    limits.check_count(len(full.documents))
    size = encoded_size(full, sizes)
    limits.check_size(size, full.file_sizes())
    return size


def apply_answer(
    answer: Snapshot, held: Snapshot | None, limits: Limits, sizes: FileSizes | None = None
) -> Snapshot:
    """The full snapshot that `answer` describes, checked. Raises `OkfError` if it is not sound.

    `held` is the snapshot whose revision was sent as `have`.
    """
    if answer.format != FORMAT:
        raise OkfError(
            "unsupported_format",
            f"The snapshot has format {answer.format}; this version reads {FORMAT}. Upgrade it.",
        )
    if held and (answer.kind, answer.revision) == ("unchanged", held.revision):
        return msgspec.structs.replace(answer, kind="full", documents=held.documents, removed=())
    limits.check_count(len(answer.documents))
    known = {file.path: file for file in held.documents} if held else {}
    files = {} if answer.kind == "full" else dict(known)
    for path in answer.removed:
        files.pop(path, None)
    if len({document_id(file.path) for file in answer.documents}) != len(answer.documents):
        raise OkfError(INVALID_SNAPSHOT, "The snapshot lists a document twice.")
    for file in answer.documents:
        # The object already held is reused, so unchanged text is in memory once.
        files[file.path] = known[file.path] if known.get(file.path) == file else _checked(file)

    full = full_snapshot(
        files.values(),
        bundle=answer.bundle,
        commit=answer.commit,
        page_urls=answer.page_urls,
        missing_schemas=answer.missing_schemas,
    )
    if full.revision != answer.revision or (answer.kind != "full" and held is None):
        code = INVALID_SNAPSHOT if answer.kind == "full" else DELTA_MISMATCH
        raise OkfError(code, f"The {answer.kind} answer does not add up to its revision.")
    check_limits(full, limits, sizes)
    return msgspec.structs.replace(full, skipped=answer.skipped)


def _checked(file: DocumentFile) -> DocumentFile:
    if not is_safe_path(file.path):
        raise OkfError(INVALID_SNAPSHOT, f"The snapshot has an unsafe path, {file.path[:200]!a}.")
    if DocumentFile.of(file.path, file.content) != file:
        raise OkfError(INVALID_SNAPSHOT, f"The text of {file.path[:200]} does not match its hash.")
    return file


def _by_path(files: Iterable[DocumentFile]) -> tuple[DocumentFile, ...]:
    return tuple(sorted(files, key=attrgetter("path")))
