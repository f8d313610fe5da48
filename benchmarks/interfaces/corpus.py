"""Makes bundles of a given shape, and questions, from any folders of text."""

import html
import json
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

QUESTIONS = 300

_HTML_PARAGRAPH = re.compile(r"<p\b[^>]*>(.*?)</p>", re.DOTALL)
_TAG = re.compile(r"<[^>]*>")
_SECTION_BYTES = 900


class Shape(NamedTuple):
    name: str
    sizes: Sequence[int]


SMALL = Shape("10 pages", (3800,) * 10)
MEDIUM = Shape("500 pages, 2 MB", (3800,) * 500)
LARGE = Shape("5,000 pages, 20 MB", (3800,) * 5000)
UNEVEN = Shape("5,000 tiny, 5 of 300 KB", (120,) * 5000 + (300_000,) * 5)
SHAPES = (SMALL, MEDIUM, LARGE, UNEVEN)


def read_paragraphs(folder: Path) -> list[str]:
    paragraphs: list[str] = []
    for path in sorted(folder.rglob("*")):
        if path.suffix == ".html":
            found = _HTML_PARAGRAPH.findall(path.read_text(encoding="utf-8"))
            paragraphs += [html.unescape(_TAG.sub("", text)).strip() for text in found]
        elif path.suffix in (".md", ".txt"):
            paragraphs += path.read_text(encoding="utf-8").split("\n\n")
    return [text for text in paragraphs if 40 <= len(text) <= 1500]


def write_project(project: Path, shape: Shape, pools: Sequence[Sequence[str]]) -> None:
    """Write `okf/` and `questions.json`. Each page is a run of paragraphs from one of `pools`."""
    chance = random.Random(0)
    used: list[str] = []
    for number, size in enumerate(shape.sizes):
        pool = chance.choices(pools, weights=[len(pool) for pool in pools])[0]
        place, written, section, parts = chance.randrange(len(pool)), 0, 0, []
        title = " ".join(pool[place].split()[:5])
        while written < size:
            paragraph = pool[place % len(pool)][: max(size - written, 40)]
            if section > _SECTION_BYTES:
                section = 0
                parts.append("## " + " ".join(paragraph.split()[:4]))
            parts.append(paragraph)
            used.append(paragraph)
            length = len(paragraph.encode()) + 2
            place, written, section = place + 1, written + length, section + length
        path = project / f"okf/part-{number % 40}/page-{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        frontmatter = f"---\ntype: note\ntitle: {json.dumps(title, ensure_ascii=False)}\n---\n\n"
        path.write_text(frontmatter + "\n\n".join(parts) + "\n", encoding="utf-8")

    def question() -> str:
        words = chance.choice(used).split()
        start = chance.randrange(max(len(words) - 6, 1))
        return " ".join(words[start : start + chance.randint(4, 9)])

    (project / "questions.json").write_text(json.dumps([question() for _ in range(QUESTIONS)]))
