"""Response contracts: turning other agents' data parts into labelled facts."""

from okf_client.contracts.cache import ContractStatus, ResponseContractCache
from okf_client.contracts.projection import (
    Fact,
    MissingFact,
    Projection,
    UnmatchedPart,
    work_summary,
)

__all__ = [
    "ContractStatus",
    "Fact",
    "MissingFact",
    "Projection",
    "ResponseContractCache",
    "UnmatchedPart",
    "work_summary",
]
