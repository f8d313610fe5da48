"""A real llama-server reuses more of the prompt on every turn."""

import anthropic
import openai
import pytest

from okf_client import Conversation, record_usage
from tests.support.fake_provider_chats import BACKUP, DOCUMENTS, ROLLBACK, STABLE, VACATION
from tests.support.knowledge import knowing
from tests.support.model_servers import CHAT_MODEL, llama_chat_server


@pytest.fixture(scope="module")
def url():
    with llama_chat_server() as running:
        yield running


def cached_tokens(url, api, mode):
    v1 = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    system, history = f"You help the {api} team in {mode}. " * 4, []
    create, request = {
        "anthropic": (
            anthropic.Anthropic(base_url=url, api_key="none").messages.create,
            lambda: {"system": system, "messages": history, "max_tokens": 1},
        ),
        "openai-chat": (
            v1.chat.completions.create,
            lambda: {
                "messages": [{"role": "system", "content": system}, *history],
                "max_tokens": 1,
            },
        ),
        "openai-responses": (
            v1.responses.create,
            lambda: {"instructions": system, "input": history, "max_output_tokens": 1},
        ),
    }[api]
    conversation = Conversation(knowing(DOCUMENTS), context_mode=mode, prompt_cache=STABLE)
    cached = []
    for question in (ROLLBACK, VACATION, BACKUP, ROLLBACK):
        history.append({"role": "user", "content": question})
        reply = conversation.send(create, {"model": CHAT_MODEL, **request()}, api=api)
        cached.append(record_usage(reply).cache_read)
        answer = {"role": "assistant", "content": "Here is what the documents say about that."}
        history.append(answer | ({"type": "message"} if api == "openai-responses" else {}))
    return cached[1:]


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
def test_cached_tokens_rise_on_every_turn(url, api):
    second, third, fourth = cached_tokens(url, api, "stable_tail")
    assert 0 < second < third < fourth


def test_a_system_suffix_reuses_none_of_the_history(url):
    cached = cached_tokens(url, "openai-chat", "legacy_system")
    assert max(cached) - min(cached) < 5
