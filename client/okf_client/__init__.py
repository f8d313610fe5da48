"""Current team knowledge inside an agent: cached, searched in process, and put in the prompt."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from okf_client.config import KnowledgeConfig, SnapshotConfig
    from okf_client.contracts import ResponseContractCache, work_summary
    from okf_client.delivery import (
        Conversation,
        PromptCacheConfig,
        cached_system_message,
        estimate_cost_usd,
        inbound_metadata,
        record_usage,
        track_usage,
        with_cache_control,
    )
    from okf_client.explanation import Explanation
    from okf_client.knowledge import Knowledge
    from okf_client.retrieval.config import (
        EmbeddingConfig,
        RerankerConfig,
        RetrievalConfig,
        RetrievalLocalModelConfig,
    )
    from okf_client.retrieval.hit import Hit
    from okf_client.status import Status

__all__ = [
    "Conversation",
    "EmbeddingConfig",
    "Explanation",
    "Hit",
    "Knowledge",
    "KnowledgeConfig",
    "PromptCacheConfig",
    "RerankerConfig",
    "ResponseContractCache",
    "RetrievalConfig",
    "RetrievalLocalModelConfig",
    "SnapshotConfig",
    "Status",
    "cached_system_message",
    "estimate_cost_usd",
    "inbound_metadata",
    "record_usage",
    "track_usage",
    "with_cache_control",
    "work_summary",
]

# Names load at first use, so that `okf-client --help` and `lint` do not wait for NumPy and httpx.
_MODULES = {
    "config": ("KnowledgeConfig", "SnapshotConfig"),
    "contracts": ("ResponseContractCache", "work_summary"),
    "delivery": (
        "Conversation",
        "PromptCacheConfig",
        "cached_system_message",
        "estimate_cost_usd",
        "inbound_metadata",
        "record_usage",
        "track_usage",
        "with_cache_control",
    ),
    "explanation": ("Explanation",),
    "knowledge": ("Knowledge",),
    "retrieval.config": (
        "EmbeddingConfig",
        "RerankerConfig",
        "RetrievalConfig",
        "RetrievalLocalModelConfig",
    ),
    "retrieval.hit": ("Hit",),
    "status": ("Status",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
