"""One question on each of OpenAI's two APIs. Needs OPENAI_API_KEY."""

from pathlib import Path

from openai import OpenAI

from okf_client import Conversation, Knowledge, PromptCacheConfig

client = OpenAI()
cache = PromptCacheConfig(mode="stable_prefix")

with Knowledge(root=Path(__file__).parent) as knowledge:
    conversation = Conversation(knowledge, prompt_cache=cache)
    request = {
        "model": "gpt-5.6",
        "instructions": "Be brief.",
        "input": "환불 규정이 어떻게 되나요?",
    }
    response = client.responses.create(**conversation.prepare(request, api="openai-responses"))
    print(response.output_text)

    conversation = Conversation(knowledge, prompt_cache=cache)
    request = {"model": "gpt-5.6", "messages": [{"role": "user", "content": "Rollback steps?"}]}
    completion = client.chat.completions.create(**conversation.prepare(request, api="openai-chat"))
    print(completion.choices[0].message.content)
