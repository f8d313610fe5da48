"""The other tests mean something only if the loopback provider refuses what the real ones do."""

import anthropic
import openai
import pytest

MARK = {"type": "ephemeral"}
LONG = "word " * 1000


def text(words="x", **extra):
    return {"type": "text", "text": words, **extra}


def user(*blocks):
    return {"role": "user", "content": list(blocks) or "q"}


def send(provider, messages, model="claude-opus-5-5", **extra):
    create = provider.anthropic().messages.create
    return create(model=model, max_tokens=10, messages=messages, **extra)


SYSTEM = {"role": "system", "content": "note"}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "t", "input": {}}]}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "..", "cache_control": MARK}


@pytest.mark.parametrize(
    ("messages", "extra", "reason"),
    [
        ([user(*[text(cache_control=MARK)] * 5)], {}, "maximum of 4"),
        ([user(*[text(cache_control=MARK)] * 4, text())], {"cache_control": MARK}, "maximum of 4"),
        ([user(text(cache_control=MARK), text(cache_control=MARK | {"ttl": "1h"}))], {}, "after"),
        ([user(text(cache_control=MARK | {"ttl": "1h"}))], {"cache_control": MARK}, "disagrees"),
        ([user(text(), text("", cache_control=MARK))], {}, "empty text"),
        ([user(), {"role": "assistant", "content": [THOUGHT]}], {}, "thinking.cache_control"),
        ([{**user(), "name": "n"}], {}, "messages.name"),
        ([user()], {"extra_body": {"prompt_cache_key": "k"}}, "prompt_cache_key"),
        ([SYSTEM, user()], {}, "must follow a user turn"),
        ([user(), SYSTEM, user()], {}, "before an assistant turn"),
        ([user(), SYSTEM], {"model": "claude-haiku-4-5"}, "not supported on this model"),
        ([user(), CALL, user()], {}, "tool_result right after"),
    ],
)
def test_anthropic_refuses(provider, messages, extra, reason):
    with pytest.raises(anthropic.BadRequestError, match=reason):
        send(provider, messages, **extra)


def test_thinking_is_bound_to_its_prefix(provider):
    provider.thinking = "hm"
    reply = {"role": "assistant", "content": send(provider, [user(text("a"))]).content}
    send(provider, [user(text("a", cache_control=MARK)), reply, user()])
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        send(provider, [user(text("b")), reply, user()])


@pytest.mark.parametrize(("distance", "found"), [(19, True), (20, False)])
def test_a_marker_looks_twenty_positions_back(provider, distance, found):
    send(provider, [user(text(LONG, cache_control=MARK))])
    later = user(text(LONG), *[text()] * (distance - 1), text(cache_control=MARK))
    assert bool(send(provider, [later]).usage.cache_read_input_tokens) is found


def test_a_short_prefix_is_not_cached(provider):
    usage = send(provider, [user(text(LONG, cache_control=MARK))], "claude-haiku-4-5").usage
    assert usage.cache_creation_input_tokens == 0


@pytest.mark.parametrize(
    ("model", "part", "extra"),
    [
        ("gpt-5.6", {"cache_control": MARK}, {}),
        ("gpt-5.6", {}, {"prompt_cache_options": {"ttl": "12h"}}),
        ("gpt-5.4", {"prompt_cache_breakpoint": {"mode": "explicit"}}, {}),
        ("gpt-5.5", {}, {"prompt_cache_retention": "in_memory"}),
        ("qwen3-32b", {}, {"prompt_cache_key": "k"}),
    ],
)
def test_openai_refuses(provider, model, part, extra):
    create = provider.openai().chat.completions.create
    with pytest.raises(openai.BadRequestError):
        create(model=model, messages=[user(text(**part))], **extra)
