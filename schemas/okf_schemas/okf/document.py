"""One OKF document, parsed the same way by the syncer, the client and the linter."""

import hashlib
from datetime import UTC, datetime
from typing import Self

import msgspec

from okf_schemas.errors import Problem
from okf_schemas.okf.frontmatter import Value, read_frontmatter
from okf_schemas.okf.paths import document_id, file_path
from okf_schemas.okf.reader import Body, mask_credentials, read_body
from okf_schemas.okf.title import title_of
from okf_schemas.okf.unicode import normalized


class DocumentFile(msgspec.Struct, frozen=True, gc=False):
    """A document as it travels: its text, frontmatter included, under its `wire_path`."""

    path: str
    sha256: str
    content: str

    @classmethod
    def of(cls, path: str, content: str) -> Self:
        return cls(path, hashlib.sha256(content.encode()).hexdigest(), content)


class Document(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """`text` is the whole file in NFC, with bare line feeds and no byte-order mark.

    `fields` keeps every frontmatter key, known or not, and `key_lines` the line of each.
    `description` also holds the `summary`, and `tags` the `keywords` and the `resource`.
    """

    id: str
    path: str
    sha256: str
    text: str
    body_start: int
    fields: dict[str, Value]
    key_lines: dict[str, int]
    problems: tuple[Problem, ...]
    title: str
    type: str
    description: str
    status: str
    stale_after: str
    superseded_by: tuple[str, ...]
    tags: tuple[str, ...]
    aliases: tuple[str, ...]
    query_examples: tuple[str, ...]
    negative_queries: tuple[str, ...]
    symbols: tuple[str, ...]
    key_files: tuple[str, ...]
    schemas: tuple[str, ...]
    synonyms: tuple[tuple[str, ...], ...]

    @property
    def body(self) -> str:
        # Sliced on demand, so that a clean file's text is in memory only once.
        return self.text[self.body_start :]

    def read(self) -> Body:
        """The body as its readers see it. It is parsed at each call."""
        return read_body(self.body, mdx=self.path.lower().endswith(".mdx"))

    def is_stale(self, now: datetime) -> bool:
        """A bare date means midnight UTC, and a date that cannot be read is never fresh."""
        if not self.stale_after:
            return False
        try:
            moment = datetime.fromisoformat(self.stale_after)
        except ValueError:
            return True
        return now >= (moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def clean_text(content: str) -> str:
    """A file's text in NFC, with bare line feeds and no byte-order mark."""
    text = content.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return normalized("NFC", text)


def parse_document(file: DocumentFile) -> Document:
    """Never raises: whatever is wrong with the file is listed in `problems`."""
    path, text = file_path(file.path), clean_text(file.content)
    frontmatter = read_frontmatter(path, text)
    fields = frontmatter.fields
    descriptions = dict.fromkeys(_texts([fields.get("description"), fields.get("summary")]))
    keywords = fields.get("keywords")
    if isinstance(keywords, str):  # As in the HTML tag that sites make of them.
        keywords = [*keywords.split(",")]
    schema = fields.get("schema")
    return Document(
        id=document_id(path),
        path=path,
        sha256=file.sha256,
        text=text,
        body_start=frontmatter.body_start,
        fields=fields,
        key_lines=frontmatter.key_lines,
        problems=frontmatter.problems,
        title=_text(fields.get("title")) or title_of(path, text[frontmatter.body_start :]),
        type=_text(fields.get("type")),
        description=" ".join(descriptions),
        status=_text(fields.get("status")).lower() or "stable",
        stale_after=_text(fields.get("stale_after")),
        superseded_by=_texts(fields.get("superseded_by")),
        tags=_texts(fields.get("tags")) + _texts(keywords) + _texts(fields.get("resource")),
        aliases=_texts(fields.get("aliases")),
        query_examples=_texts(fields.get("query_examples")),
        negative_queries=_texts(fields.get("negative_queries")),
        symbols=_texts(fields.get("symbols")),
        key_files=_texts(fields.get("key_files")),
        # A `schema` that is a list or a mapping describes a table's columns; it scopes nothing.
        schemas=_texts(fields.get("schemas")) + (_texts(schema) if isinstance(schema, str) else ()),
        synonyms=_synonym_groups(fields.get("synonyms")),
    )


def _text(value: Value) -> str:
    """One line of text. YAML reads `- Error: disk full` as a mapping; the writer meant text."""
    if value is None:
        return ""
    if isinstance(value, str):
        # Masked here too: an escape may have hidden it, or an older syncer sent it.
        return mask_credentials(" ".join(value.split()))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_text(item)}".strip() for key, item in value.items())
    return ", ".join(_texts(value))


def _texts(value: Value) -> tuple[str, ...]:
    if value is None:
        return ()
    return tuple(filter(None, map(_text, value if isinstance(value, list) else [value])))


def _synonym_groups(value: Value) -> tuple[tuple[str, ...], ...]:
    """A list of groups, a single flat group, or a mapping from a word to its synonyms."""
    if isinstance(value, dict):
        return tuple((word, *_texts(others)) for word, others in value.items())
    if not isinstance(value, list):
        return ()
    words = [item for item in value if isinstance(item, str)]
    groups = [_texts([word for word in words if "," not in word])]
    groups += [_texts([*word.split(",")]) for word in words if "," in word]
    groups += [group for item in value for group in _synonym_groups(item)]
    return tuple(group for group in groups if len(group) > 1)
