"""What the fake providers share: refusals, field checks and prefixes."""

import hashlib
import json
from typing import NamedTuple


class Refused(Exception):
    pass


class Position(NamedTuple):
    """The end of one block of the prompt."""

    key: str
    tokens: int
    marker: dict | None
    kind: str


def require(condition, message):
    if not condition:
        raise Refused(message)


def only(item, allowed, where):
    unknown = set(item) - set(allowed)
    require(not unknown, f"{where}.{min(unknown, default='')}: Extra inputs are not permitted")


def bare(value):
    """Without cache markers and nulls, which are no part of the prompt."""
    if isinstance(value, list):
        return [*map(bare, value)]
    if not isinstance(value, dict):
        return value
    ignored = ("cache_control", "prompt_cache_breakpoint")
    return {k: bare(v) for k, v in value.items() if k not in ignored and v is not None}


def as_blocks(content, text_type="text"):
    return [{"type": text_type, "text": content}] if isinstance(content, str) else content or []


def extend(key, role, block):
    return hashlib.sha256(json.dumps([key, role, bare(block)], sort_keys=True).encode()).hexdigest()


def positions(seed, blocks, marker_key):
    """`blocks` gives (role, block) in prompt order."""
    found, key, tokens = [], seed, 0
    for role, block in blocks:
        key = extend(key, role, block)
        tokens += -(-_bytes(bare(block)) // 4)
        found.append(Position(key, tokens, block.get(marker_key), block.get("type", role)))
    return found


def _bytes(value):
    if isinstance(value, dict):
        return sum(len(k) + _bytes(v) for k, v in value.items() if k != "signature")
    return sum(map(_bytes, value)) if isinstance(value, list) else len(str(value).encode())
