"""Turns documents into postings. Python sees each distinct chunk once, and NumPy does the rest."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.near_copies import sketch_bits
from okf_client.search.index.page_index import PASSAGE_BITS, context_of, page_record
from okf_client.search.index.postings import (
    STRETCH_WORDS,
    STRETCHES,
    Array,
    Postings,
    group_starts,
    row_type,
)
from okf_client.search.index.vocabulary import PageWords
from okf_client.search.text import terms
from okf_client.search.text.analysis import chunks, exact_form, own_analyzer
from okf_client.search.text.glossary import taught_in
from okf_client.search.text.words import Role
from okf_schemas.okf.document import Document
from okf_schemas.okf.passages import Passage, split_passages
from okf_schemas.okf.reader import Block, Link

# Small steps keep memory low, and give the GIL back often.
_BATCH_CHUNKS = 30_000
_POSITION_BITS = 63 - terms.TERM_BITS
# No character yields more than two words, once ligatures are left aside.
MAX_BODY_CHARS = 1 << (_POSITION_BITS - 1)
_OPENING_WORDS = 15

_BODY = 0
# The words that a heading lends to the passages under it. They are not counted for the page again.
_CONTEXT = 1
_EVERY_STRETCH = (1 << STRETCHES) - 1
_LEVELS = fields.COUNTS.searchsorted(np.arange(1024), "right").astype(np.uint16) - 1


class Batch(NamedTuple):
    """Postings for some documents, numbered from 0, with each one's length in words."""

    postings: Postings
    lengths: Array
    records: list[bytes]
    words: list[PageWords]
    sketch_bits: tuple[Array, Array]


def invert(documents: Sequence[Document]) -> Iterator[Batch]:
    vocabulary = _Vocabulary()
    text = _Text(vocabulary)
    for document in documents:
        text.add(document)
        if len(text.chunks) >= _BATCH_CHUNKS or len(text.pages) >= 1 << 15:
            yield _invert(text, vocabulary)
            text = _Text(vocabulary)
    if text.pages:
        yield _invert(text, vocabulary)


class _Lists:
    """A growing list of lists of integers."""

    def __init__(self) -> None:
        self.items = array("q")
        self.ends = array("q", [0])

    def gather(self, which: Array) -> tuple[Array, Array]:
        """The items of the given lists in a row, and for each item its place in `which`."""
        ends = np.frombuffer(self.ends, np.int64)
        stops = ends[1:].take(which)
        sizes = stops - ends.take(which)
        owners = np.arange(len(which)).repeat(sizes)
        places = (stops - sizes.cumsum()).take(owners) + np.arange(len(owners))
        return np.frombuffer(self.items, np.int64).take(places), owners


class _Vocabulary:
    """Numbers the chunks and stems of one build, and is dropped with it."""

    def __init__(self) -> None:
        self.chunk_numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
        self.words_of_chunk = _Lists()  # Twice the stem's number, plus 1 for Role.WHOLE.
        self.terms_of_stem = _Lists()
        self.ends_of_stem = array("q")
        self.stems: list[str] = []
        self._stem_numbers: dict[str, int] = {}

    def is_spelled(self, stems: Array) -> Array:
        """A spelled word's two ends are the same term."""
        ends = np.frombuffer(self.ends_of_stem, np.int64).reshape(-1, 2).take(stems, axis=0)
        return np.asarray(ends[:, 0] == ends[:, 1])

    def analyse_new_chunks(self) -> None:
        words, word_ends = self.words_of_chunk.items, self.words_of_chunk.ends
        found, found_ends = self.terms_of_stem.items, self.terms_of_stem.ends
        numbers, analyse, terms_of = self._stem_numbers, own_analyzer().words, terms.terms_of
        new = [*islice(reversed(self.chunk_numbers), len(self.chunk_numbers) + 1 - len(word_ends))]
        for chunk in reversed(new):
            for stem, role in analyse(chunk):
                if stem not in numbers:
                    numbers[stem] = 2 * len(numbers)
                    self.stems.append(stem)
                    main, side, start, end = terms_of(stem)
                    found.fromlist(main + side)
                    found_ends.append(len(found))
                    self.ends_of_stem.fromlist([start, end])
                words.append(numbers[stem] + (role == Role.WHOLE))
            word_ends.append(len(words))


class _Text:
    """Some documents as one row of chunk numbers. A segment is a passage, or a field's value."""

    def __init__(self, vocabulary: _Vocabulary) -> None:
        self.pages: list[tuple[list[Passage], tuple[Link, ...]]] = []
        self.chunks: list[int] = []
        self.segments: list[int] = []  # In fours: document, flag, passage, end in `chunks`.
        self.exact: list[tuple[int, int]] = []  # Term, segment.
        self._number_of = vocabulary.chunk_numbers.__getitem__

    def add(self, document: Document) -> None:
        body = document.read()
        described = [Block("paragraph", document.description, (), 1)]
        has_text = any(block.text != document.title for block in body.blocks)
        passages = split_passages(body.blocks if has_text else described, document.title)
        titles = [block.text for block in body.blocks if block.kind == "heading"]
        # The passages leave out a heading that repeats the title, which still opens the page.
        self._add(_BODY, body.title if body.title == document.title else "")
        for number, passage in enumerate(passages):
            if passage.offset > MAX_BODY_CHARS:
                break
            self._add(_BODY, passage.text, passage=number)
            if number == passage.context > 0:
                self._add(_CONTEXT, context_of(passage), passage=number)
        self._add(fields.HEADING.flag, " ".join(titles), titles)
        name = document.path.rpartition("/")[2]
        self._add(fields.PATH.flag, document.id, {document.id, document.path, name})
        for field, values_of in fields.FRONTMATTER.items():
            for value in values_of(document):
                names_it = field not in (fields.DESCRIPTION, fields.TAG)
                self._add(field.flag, value, [value] if names_it else [])
        self.pages.append((passages, tuple(body.links)))

    def _add(self, flag: int, text: str, names: Collection[str] = (), passage: int = 0) -> None:
        if names:
            segment = len(self.segments) // 4
            self.exact += [(terms.exact_term(exact_form(name)), segment) for name in names]
        self.chunks += map(self._number_of, chunks(text))
        self.segments += (len(self.pages), flag, passage, len(self.chunks))


def _invert(text: _Text, vocabulary: _Vocabulary) -> Batch:
    vocabulary.analyse_new_chunks()
    document_of, flag_of, passage_of, chunk_ends = np.array(text.segments).reshape(-1, 4).T
    words, chunk = vocabulary.words_of_chunk.gather(
        np.fromiter(text.chunks, np.intp, len(text.chunks))
    )
    stems, in_sequence = words >> 1, words & 1 == 0
    word_ends = np.asarray(chunk.searchsorted(chunk_ends))
    segment = np.arange(len(word_ends)).repeat(np.diff(word_ends, prepend=0))
    found, word = _terms(stems, in_sequence, segment, vocabulary)
    flags, numbers = flag_of.take(segment), document_of.take(segment)

    by_passage = (flags != fields.HEADING.flag).take(word)
    keys = (found << PASSAGE_BITS | passage_of.take(segment).take(word))[by_passage]
    owners = numbers.take(word[by_passage]).astype(np.uint16)
    keys = keys.take(owners.argsort(kind="stable"))
    each = np.split(keys, np.bincount(owners, minlength=len(text.pages)).cumsum()[:-1])

    # A Korean word's other readings are only guesses, but an identifier in one piece is a word.
    is_word = in_sequence | vocabulary.is_spelled(stems)
    used = np.sort((numbers << 32 | stems)[is_word])
    used = used.take(group_starts(used))
    names = [*map(vocabulary.stems.__getitem__, (used & 0xFFFFFFFF).tolist())]
    bounds = used.searchsorted(np.arange(len(text.pages) + 1) << 32).tolist()
    page_words = [
        PageWords(names[start:end], taught_in([passage.text for passage in passages]))
        for (passages, _), (start, end) in zip(text.pages, pairwise(bounds), strict=True)
    ]
    pages = zip(text.pages, each, page_words, strict=True)
    records = [page_record(*page, own_keys, own_words) for page, own_keys, own_words in pages]

    sizes = np.bincount(segment, in_sequence, len(flag_of)).astype(np.intp)
    marks, places = _locate(segment, in_sequence, sizes, flag_of, document_of)
    exact, named = np.array(text.exact).T
    # Exact names take positions of their own, after the words.
    shift = max((len(words) + len(exact)).bit_length(), 1)
    keys = np.concatenate(
        [
            (found << shift | word)[(flags != _CONTEXT).take(word)],
            exact << shift | np.arange(len(words), len(words) + len(exact)),
        ]
    )
    keys.sort()
    postings = _collapse(
        keys >> shift,
        keys & ((1 << shift) - 1),
        np.concatenate([numbers, document_of.take(named)]).astype(np.uint16),
        np.concatenate([marks, flag_of.take(named).astype(np.uint16)]),
        np.concatenate([places, np.zeros(len(named), np.uint16)]),
    )
    counted = (flag_of == _BODY) | (flag_of == fields.TITLE.flag)
    lengths = np.bincount(document_of, sizes * counted)
    return Batch(postings, lengths, records, page_words, sketch_bits(postings, len(text.pages)))


def _terms(
    stems: Array, in_sequence: Array, segment: Array, vocabulary: _Vocabulary
) -> tuple[Array, Array]:
    """The terms of the words and of each two neighbours, and the word that each belongs to."""
    found, word = vocabulary.terms_of_stem.gather(stems)
    ends = np.frombuffer(vocabulary.ends_of_stem, np.int64).reshape(-1, 2)
    sequence = in_sequence.nonzero()[0]
    left, right = sequence[:-1], sequence[1:]
    end, start = ends[:, 1].take(stems.take(left)), ends[:, 0].take(stems.take(right))
    paired = (segment.take(left) == segment.take(right)) & (end > 0) & (start > 0) & (end != start)
    pairs = (terms.PAIR | end ^ start)[paired]
    return np.concatenate([found, pairs]), np.concatenate([word, right[paired]])


def _locate(
    segment: Array, in_sequence: Array, sizes: Array, flag_of: Array, document_of: Array
) -> tuple[Array, Array]:
    """Each word's marks, and the stretch of the page that its passage lies in."""
    in_body = flag_of == _BODY
    body_sizes = sizes * in_body
    lengths = np.bincount(document_of, body_sizes).astype(np.intp)
    starts = body_sizes.cumsum() - body_sizes - (lengths.cumsum() - lengths).take(document_of)
    stretch = starts // np.maximum(STRETCH_WORDS, lengths // STRETCHES + 1).take(document_of)
    # What the frontmatter says holds for every passage.
    places = np.where(flag_of > fields.HEADING.flag, _EVERY_STRETCH, in_body << stretch)
    position = in_sequence.cumsum() - 1 + (starts - sizes.cumsum() + sizes).take(segment)
    mention = np.where(position < _OPENING_WORDS, fields.OPENING | 1, 1)
    marks = np.where(in_body.take(segment), mention, flag_of.take(segment))
    return marks.astype(np.uint16), places.take(segment).astype(np.uint16)


def _collapse(found: Array, word: Array, numbers: Array, marks: Array, places: Array) -> Postings:
    """One row for all the mentions of a term in a document. They arrive next to each other."""
    numbers, marks = numbers.take(word), marks.take(word)
    first = group_starts(found << 16 | numbers)
    rows = np.zeros(len(first), row_type(1))
    rows["places"] = np.bitwise_or.reduceat(places.take(word), first)
    counts = np.add.reduceat(marks & 1, first, dtype=np.intp)
    marks = np.bitwise_or.reduceat(marks, first) & ~np.uint16(1) | _LEVELS.take(counts, mode="clip")
    rows["marks"] = marks
    rows["cell"] = numbers.take(first) << 1 | (marks & fields.TITLE.flag > 0)
    found = found.take(first)
    starts = group_starts(found)
    return Postings(found.take(starts), np.append(starts, len(rows)).astype(np.uint32), rows)
