"""Stands in for an agent: prints the knowledge block for each question on standard input."""

import sys

from okf_client import Knowledge

with Knowledge() as knowledge:
    for question in sys.stdin:
        print(knowledge.context(question) or "Nothing matches.")
        print(f"Answered from: {knowledge.status().origin}", flush=True)
