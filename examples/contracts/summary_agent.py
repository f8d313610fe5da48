"""An agent that summarises the data parts of two other agents.

    python examples/contracts/summary_agent.py

It reads the contracts beside it. Set KNOWLEDGE_CONTRACT_SNAPSHOT_URL to take them from a syncer.
"""

import json
from pathlib import Path

from okf_client import ResponseContractCache, work_summary

REVIEW_PART = {
    "kind": "data",
    "data": {
        "schema": "document-review.result.v1",
        "result": {
            "status": "ng",
            "documents": [
                {"name": "신분증", "missing": False},
                {"name": "소득 증명서", "missing": True},
                {"name": "재직 증명서", "missing": True},
            ],
        },
    },
}
CREDIT_PART = {
    "kind": "data",
    "data": {
        "schema": "credit-check.result.v2",
        "report": {
            "score": 742.0,
            "overdue_accounts": 0,
            "fraud_alert": False,
            "account_number": "110-204-998877",
        },
    },
}


def summarise(contracts, parts, write):
    """`write` turns a prompt into a summary. The answer is a data part for the next agent."""
    projection = contracts.project(parts)
    return work_summary(projection, summary=write(projection.to_prompt()))


def write_without_a_model(prompt):
    """Stands where a model call would, with `prompt` in its user message."""
    reference = json.loads(prompt)
    lines = [f"{fact['label']}: {_spoken(fact['value'])}" for fact in reference["facts"]]
    lines += [f"{fact['label']}: not given" for fact in reference["missing"]]
    return "\n".join(lines)


def _spoken(value):
    return ", ".join(map(str, value)) if isinstance(value, list) else value


if __name__ == "__main__":
    with ResponseContractCache(contract_root=Path(__file__).parent / "okf-contracts") as contracts:
        answer = summarise(contracts, [REVIEW_PART, CREDIT_PART], write_without_a_model)
    print(answer["data"]["summary"])
