"""The sparse retriever beside bm25s, tantivy, SQLite FTS5 and rank_bm25, in one run.

    pip install -r benchmarks/retrieval/requirements.txt
    python -m benchmarks.retrieval DATA [--only quality|speed] [--chart FILE.svg]

DATA holds one folder for each set, with an okf/ folder and a queries.jsonl. Memory needs Linux.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.retrieval.chart import draw_chart
from benchmarks.retrieval.engines import OURS
from benchmarks.retrieval.quality import (
    measure_quality,
    quality_table,
    suite_table,
    unrelated_table,
)
from benchmarks.retrieval.sets import read_sets
from benchmarks.retrieval.speed import speed_tables


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["quality", "speed"])
    parser.add_argument("--chart", type=Path, help="draw the quality table into this file")
    arguments = parser.parse_args()
    sets = read_sets(arguments.data)
    if not sets:
        parser.error(f"no folder in {arguments.data} has a queries.jsonl")
    if arguments.only != "speed":
        quality = measure_quality(sets)
        print(
            quality_table(quality),
            suite_table(),
            unrelated_table(sets),
            sep="\n\n",
            end="\n\n",
            flush=True,
        )
        if arguments.chart:
            draw_chart(quality, OURS, arguments.chart)
    if arguments.only != "quality":
        with tempfile.TemporaryDirectory() as scratch:
            print(*speed_tables(sets, Path(scratch)), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
