"""Recall in a bundle that has some of its pages in Korean and the others in English.

    python -m benchmarks.answers.two_languages ENGLISH_SET KOREAN_SET

The two sets are translations of each other, with the same ids. Each has okf/ and queries.jsonl.
"""

import argparse
import logging
import re
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.answers.engines import Ours, Peer
from benchmarks.answers.sets import QuestionSet, read_pages, read_sets
from benchmarks.tables import markdown
from tests.support.files import write_files

_KOREAN_PERCENTS = (15, 50, 85)
_PAGES_READ = 4
_HANGUL = re.compile("[가-힣]")
# A translation usually leaves some pages as they were.
_TRANSLATED_SHARE = 0.15


def rows_at(percent: int, english: QuestionSet, korean: QuestionSet) -> Iterator[list[str]]:
    assert english.pages
    assert korean.pages
    translated = {
        id_: text
        for id_, text in read_pages(korean.pages).items()
        if zlib.crc32(id_.encode()) % 100 < percent
        and len(_HANGUL.findall(text)) > _TRANSLATED_SHARE * len(text)
    }
    in_korean = [row for row in korean.rows if _HANGUL.search(row.query)]
    groups = [
        [row for row in rows if all((id_ in translated) == is_korean for id_ in row.relevant)]
        for rows in (english.rows, in_korean)
        for is_korean in (False, True)
    ]
    with tempfile.TemporaryDirectory() as project:
        pages = read_pages(english.pages) | translated
        folder = write_files(Path(project, "okf"), {f"{i}.md": text for i, text in pages.items()})
        for engine in (Ours(folder), Peer(folder)):
            recalls = (
                fmean(bool(r.relevant.keys() & engine.pages(r.query, _PAGES_READ)) for r in rows)
                for rows in groups
            )
            share = len(translated) / len(pages)
            yield [f"{share:.0%} Korean, {engine.name}", *(f"{recall:.2f}" for recall in recalls)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("english", type=Path)
    parser.add_argument("korean", type=Path)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    (english,), (korean,) = read_sets(arguments.english), read_sets(arguments.korean)
    languages = ("English", "Korean")
    header = [f"{asked} question, {page} page" for asked in languages for page in languages]
    rows = [row for percent in _KOREAN_PERCENTS for row in rows_at(percent, english, korean)]
    print(markdown(["Recall at 4", *header], rows))


if __name__ == "__main__":
    main()
