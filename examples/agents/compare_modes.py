"""Shows how one request differs between the two modes. It calls no model."""

import difflib
import json
from pathlib import Path

from okf_client import Conversation, Knowledge

MODES = ("legacy_system", "stable_tail")
request = {
    "model": "claude-sonnet-5-5",
    "system": "You help the platform team.",
    "messages": [{"role": "user", "content": "How do I roll back a release?"}],
}

with Knowledge(root=Path(__file__).parent) as knowledge:
    conversations = [Conversation(knowledge, context_mode=mode) for mode in MODES]
    prepared = [conversation.prepare(request, api="anthropic") for conversation in conversations]

before, after = (json.dumps(one, indent=2, ensure_ascii=False).splitlines() for one in prepared)
print("\n".join(difflib.unified_diff(before, after, *MODES, lineterm="")))
