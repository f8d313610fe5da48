"""Simulated input cost of a chat, and the time that `prepare` takes.

python -m benchmarks.prompt_cache DATA/en-aws
"""

import argparse
from pathlib import Path

from benchmarks.prompt_cache.cost import AGENTS, cost_tables
from benchmarks.prompt_cache.speed import speed_table
from okf_client import Knowledge, KnowledgeConfig, SnapshotConfig
from okf_client.metrics import read_queries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds okf/ and queries.jsonl")
    folder = parser.parse_args().folder
    questions = [labelled.query for labelled in read_queries(folder / "queries.jsonl")]
    budgeted = {
        budget: Knowledge(
            KnowledgeConfig(budget_chars=budget, snapshot=SnapshotConfig()), root=folder
        )
        for budget in {shape.budget_chars for shape in AGENTS}
    }
    print(*cost_tables(budgeted, questions), sep="\n\n", end="\n\n")
    print(speed_table(budgeted[max(budgeted)], questions))


main()
