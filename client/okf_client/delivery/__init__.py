"""Knowledge in prompts, placed so that the provider's prompt cache keeps working."""

from okf_client.delivery.cache_config import PromptCacheConfig
from okf_client.delivery.conversation import Conversation
from okf_client.delivery.cost import CostEstimate, estimate_cost_usd
from okf_client.delivery.metadata import inbound_metadata
from okf_client.delivery.models import MODELS, ModelCapabilities, capabilities_of
from okf_client.delivery.single import cached_system_message, with_cache_control
from okf_client.delivery.tool import KnowledgeTool
from okf_client.delivery.usage import ModelUsage, Usage, record_usage, track_usage

__all__ = [
    "MODELS",
    "Conversation",
    "CostEstimate",
    "KnowledgeTool",
    "ModelCapabilities",
    "ModelUsage",
    "PromptCacheConfig",
    "Usage",
    "cached_system_message",
    "capabilities_of",
    "estimate_cost_usd",
    "inbound_metadata",
    "record_usage",
    "track_usage",
    "with_cache_control",
]
