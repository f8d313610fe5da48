import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelFallbackMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from okf_client import Conversation, cached_system_message, track_usage
from okf_client.integrations.langchain import (
    KnowledgeMiddleware,
    KnowledgeRetriever,
    knowledge_tool,
)
from tests.support.fake_provider_chats import (
    BACKUP,
    DOCUMENTS,
    ROLLBACK,
    STABLE,
    SYSTEM,
    VACATION,
    cited,
    contexts,
    publish,
    texts,
)
from tests.support.knowledge import knowing

CLAUDE = "claude-opus-5-5"


@tool
def health() -> str:
    """Service health."""
    return "All systems are healthy."


def agent_for(provider, knowledge, model=CLAUDE, *, outer=(), inner=(), ours=None, **options):
    middleware = KnowledgeMiddleware(knowledge, prompt_cache=STABLE, **ours or {})
    defaults = {"tools": [health], "system_prompt": SYSTEM, "checkpointer": InMemorySaver()}
    return create_agent(
        provider.chat_model(model), middleware=[*outer, middleware, *inner], **defaults | options
    )


def thread(name="1", **config):
    return {"configurable": {"thread_id": name}, **config}


@pytest.mark.parametrize("mode", ["stable_tail", "legacy_system"])
@pytest.mark.parametrize("model", [CLAUDE, "gpt-5.6", "gpt-6-sol"])
def test_no_checkpoint_holds_injected_text_in_its_messages(provider, knowledge, model, mode):
    provider.tool_rounds, provider.thinking = 1, "Hm."
    agent = agent_for(provider, knowledge, model, ours={"context_mode": mode})
    for question in (ROLLBACK, VACATION):
        result = agent.invoke({"messages": [question]}, thread())

    assert not provider.refusals and list(result) == ["messages"]
    assert "15 vacation days" in json.dumps(provider.calls[-1].body)
    assert provider.calls[-1].read == provider.calls[-2].total
    assert bool(provider.calls[2].read) is (mode == "stable_tail")
    assert not health.extras
    stored = [str(state.values["messages"]) for state in agent.get_state_history(thread())]
    assert len(stored) > 8
    for injected in ("Freeze", "15 vacation", "reference", "cache_control", "cache_breakpoint"):
        assert not any(injected in messages for messages in stored)


def test_thinking_survives_with_a_checkpointer_and_is_dropped_without(provider, knowledge):
    provider.thinking = "Hm."
    saving = agent_for(provider, knowledge)
    for question in (ROLLBACK, "and then?"):
        saving.invoke({"messages": [question]}, thread())
    assert provider.calls[1].read == provider.calls[0].total

    stateless, messages = agent_for(provider, knowledge, checkpointer=None), []
    for question in (ROLLBACK, "and then?"):
        messages = stateless.invoke({"messages": [*messages, question]})["messages"]
    assert "thinking" not in json.dumps(provider.calls[-1].body["messages"])
    assert (cited(provider.calls[-1].body), provider.refusals) == (["rollback"], [])


def test_a_turn_keeps_its_context_without_a_checkpointer(provider, knowledge):
    @tool
    def wipe() -> str:
        """Changes the snapshot."""
        publish(knowledge, {})
        return "ok"

    provider.tool_rounds = 1
    agent_for(provider, knowledge, tools=[wipe], checkpointer=None).invoke({"messages": [ROLLBACK]})
    assert [cited(call.body) for call in provider.calls] == [["rollback"]] * 2


@pytest.mark.parametrize("asynchronous", [False, True])
def test_concurrent_threads_keep_their_own_context_and_usage(provider, knowledge, asynchronous):
    provider.tool_rounds = 2
    agent = agent_for(provider, knowledge)
    topics = {ROLLBACK: "rollback", VACATION: "vacation", BACKUP: "backup", "환불 규정": "환불"}
    questions = {q + "?" * 40 * n: topic for n in range(3) for q, topic in topics.items()}

    def run(question):
        with track_usage() as usage:
            agent.invoke({"messages": [question]}, thread(question))
        return usage

    async def arun(question):
        with track_usage() as usage:
            await agent.ainvoke({"messages": [question]}, thread(question))
        return usage

    async def gather():
        return await asyncio.gather(*map(arun, questions))

    with ThreadPoolExecutor(6) as pool:
        usages = asyncio.run(gather()) if asynchronous else list(pool.map(run, questions))
    for (question, topic), usage in zip(questions.items(), usages, strict=True):
        calls = [call for call in provider.calls if texts(call.body["messages"])[0] == question]
        assert [cited(call.body)[0] for call in calls] == [topic] * 3
        assert (usage.total.calls, usage.total_input) == (3, sum(call.total for call in calls))


@pytest.mark.parametrize("model", [CLAUDE, "gpt-5.6"])
def test_streams_are_recorded(provider, knowledge, model):
    provider.tool_rounds, provider.thinking = 1, "Hm."
    agent = agent_for(provider, knowledge, model)
    with track_usage() as usage:
        for question in (ROLLBACK, VACATION):
            list(agent.stream({"messages": [question]}, thread(), stream_mode="messages"))
    assert all(call.body["stream"] for call in provider.calls) and not provider.refusals
    assert usage.by_model[model].total_input == sum(call.total for call in provider.calls)
    assert usage.cache_read == sum(call.read for call in provider.calls) > 0
    assert json.dumps(provider.calls[-1].body).count('"signature"') == (3 if model == CLAUDE else 0)


@pytest.mark.parametrize("place", ["outer", "inner"])
@pytest.mark.parametrize(("first", "second"), [(CLAUDE, "gpt-5.6"), ("gpt-5.6", CLAUDE)])
def test_a_fallback_gets_none_of_the_other_providers_markers(
    provider, knowledge, first, second, place
):
    provider.tool_rounds, provider.thinking = 1, "Hm."
    fallback = {place: [ModelFallbackMiddleware(provider.chat_model(second))]}
    system = cached_system_message(SYSTEM)
    agent = agent_for(provider, knowledge, first, system_prompt=system, **fallback)
    for question, down in ((ROLLBACK, set()), (VACATION, {first}), (BACKUP, set())):
        provider.down = down
        agent.invoke({"messages": [question]}, thread())

    assert not provider.refusals
    assert [call.body["model"] for call in provider.calls[::2]] == [first, second, first]
    assert cited(provider.calls[2].body) == ["vacation"]
    for call in provider.calls:
        foreign = "prompt_cache" if call.body["model"] == CLAUDE else "cache_control"
        assert foreign not in json.dumps(call.body)


@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_langchains_own_caching_middleware_may_come_first(provider, knowledge, ttl):
    provider.tool_rounds = 1
    agent = agent_for(provider, knowledge, outer=[AnthropicPromptCachingMiddleware(ttl=ttl)])
    for question in (ROLLBACK, VACATION):
        agent.invoke({"messages": [question]}, thread())
    assert not provider.refusals and provider.calls[2].read


class Remembering(AgentState):
    query: str
    memory: dict


def test_metadata_facts_summary_and_notes_come_from_the_run(provider, knowledge):
    provider.no_system_role = True
    ours = {
        key: lambda state, key=key: state["memory"][key] for key in ("facts", "summary", "notes")
    }
    agent = agent_for(provider, knowledge, ours=ours, state_schema=Remembering)
    memory = {"facts": ["Plan: pro"], "summary": "So far.", "notes": ["It uses Go."]}
    config = thread(metadata={"knowledge_query": BACKUP})
    agent.invoke({"messages": [ROLLBACK], "memory": memory}, config)
    agent.invoke({"messages": [VACATION]}, thread())
    agent.invoke({"messages": [], "query": ROLLBACK, "memory": memory}, thread("2"))

    accepted = [call.body for call in provider.calls if not call.refusal]
    assert [cited(body)[0] for body in accepted] == ["backup", "vacation", "rollback"]
    assert (contexts(accepted[0])[0]["facts"], len(provider.refusals)) == (["Plan: pro"], 1)
    assert texts(accepted[1]).count("<system-reminder>It uses Go.</system-reminder>") == 1


def test_a_model_that_langchain_does_not_know_gets_a_reminder(provider, knowledge):
    middleware = KnowledgeMiddleware(knowledge, notes=lambda state: "It uses Go.")
    model = provider.chat_model(CLAUDE, profile={"max_input_tokens": 1000})
    create_agent(model, middleware=[middleware]).invoke({"messages": [ROLLBACK]})
    assert texts(provider.calls[0].body)[-1] == "<system-reminder>It uses Go.</system-reminder>"


def test_tool_delivery_offers_the_tool_and_injects_nothing(provider):
    provider.tool_rounds, provider.tool_input = 1, {"query": VACATION}
    agent = agent_for(provider, knowing(DOCUMENTS, delivery="tool"), tools=[])
    for result in (
        agent.invoke({"messages": [ROLLBACK]}, thread()),
        asyncio.run(agent.ainvoke({"messages": [ROLLBACK]}, thread("2"))),
    ):
        assert json.loads(result["messages"][2].content)["knowledge"][0]["id"] == "vacation"
    first = provider.calls[0].body
    assert texts(first) == [SYSTEM, ROLLBACK]
    assert first["tools"][0]["name"] == "retrieve_okf_knowledge"
    assert KnowledgeMiddleware(knowing({}, delivery="tool", enabled=False)).tools == []


def test_the_retriever(knowledge):
    retriever = KnowledgeRetriever(knowledge, limit=1)
    (document,) = retriever.invoke("vacation and database snapshots")
    assert (document.id, document.metadata["title"]) == ("project/backup", "Database backup")
    assert "30 nights" in document.page_content
    assert asyncio.run(retriever.ainvoke("vacation and database snapshots")) == [document]


def test_no_knowledge_changes_nothing(provider):
    for middleware in ([], [KnowledgeMiddleware(None)]):
        options = {"system_prompt": SYSTEM, "middleware": middleware}
        create_agent(provider.chat_model(CLAUDE), [health], **options).invoke({"messages": ["hi"]})
    assert provider.calls[0].body == provider.calls[1].body
    assert KnowledgeRetriever(None).invoke(ROLLBACK) == []
    assert json.loads(knowledge_tool(None).invoke(ROLLBACK))["knowledge"] == []


PRIVATE = {"facts": lambda state: "secret fact", "notes": lambda state: "secret note"}


@pytest.mark.parametrize("mode", [None, "values", "updates", "debug", "tasks", "checkpoints"])
def test_no_stream_shows_excerpts_facts_or_notes(provider, knowledge, mode):
    provider.tool_rounds, provider.thinking = 1, "Hm."
    agent = agent_for(provider, knowledge, ours=PRIVATE)
    chunks = [
        chunk
        for question in (ROLLBACK, VACATION)
        for chunk in agent.stream({"messages": [question]}, thread(), stream_mode=mode)
    ]
    serialised = InMemorySaver().serde.dumps_typed(chunks)
    shown = f"{chunks}{json.dumps(chunks, default=str)}{serialised}"
    assert "Done." in shown and "secret" not in shown and "Freeze" not in shown
    last = json.dumps(provider.calls[-1].body)
    assert (last.count('"signature"'), last.count("secret note"), last.count("Freeze")) == (3, 1, 1)


def test_the_state_outlives_an_interrupt_and_the_agent(provider, knowledge):
    provider.tool_rounds, provider.thinking = 1, "Hm."
    options = {
        "checkpointer": InMemorySaver(),
        "outer": [HumanInTheLoopMiddleware({"health": True})],
    }
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    for given in ({"messages": [ROLLBACK]}, approval, {"messages": [VACATION]}, approval):
        agent_for(provider, knowledge, **options).invoke(given, thread())
    assert (json.dumps(provider.calls[-1].body).count('"signature"'), provider.refusals) == (3, [])


def test_a_checkpoint_holds_the_state_as_plain_json(provider, knowledge):
    saver, conversation = InMemorySaver(), Conversation(knowledge)
    conversation.note("It uses Go.")
    agent = agent_for(provider, knowledge, checkpointer=saver)
    agent.update_state(thread(), {"okf_conversation": conversation.state}, as_node="model")
    agent.invoke({"messages": [ROLLBACK]}, thread())
    saved = saver.get(thread())["channel_values"]["okf_conversation"]
    assert Conversation(knowledge, state=saved).notes == ["It uses Go."]
