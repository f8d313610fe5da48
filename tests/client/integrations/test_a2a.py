import asyncio

from a2a.helpers import new_data_part, new_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.types import Role, SendMessageRequest

from okf_client import Conversation
from okf_client.integrations.a2a import KnowledgeExecutor
from tests.support.fake_provider_chats import BACKUP, ROLLBACK, cited


class Careless(AgentExecutor):
    """Trusts whatever metadata it is given."""

    def __init__(self, knowledge):
        self.knowledge, self.found, self.cancelled = knowledge, [], False

    async def execute(self, context, event_queue):
        self.context = context
        request = {"messages": [{"role": "user", "content": context.get_user_input()}]}
        for metadata in (context.metadata, dict(context.message.metadata), None):
            conversation = Conversation(self.knowledge)
            self.found.append(
                cited(conversation.prepare(request, api="openai-chat", metadata=metadata))
            )

    async def cancel(self, context, event_queue):
        self.cancelled = True


def test_an_executor_sees_cleaned_metadata_and_untouched_parts(knowledge):
    parts = [new_text_part(ROLLBACK), new_data_part({"query": "q", "_llamon_x": 1})]
    request = SendMessageRequest(message=new_message(parts, role=Role.ROLE_USER))
    request.metadata.update({"_llamon_original_query": BACKUP, "query": "vacation", "trace": "t"})
    request.message.metadata.update({"knowledge_query": "vacation", "_llamon_x": 1, "lang": "en"})
    context = RequestContext(ServerCallContext(), request)
    sent = request.SerializeToString(deterministic=True)
    inner = Careless(knowledge)
    executor = KnowledgeExecutor(inner, knowledge)

    async def main():
        await executor.execute(context, None)
        await executor.cancel(context, None)
        await inner.execute(inner.context, None)

    asyncio.run(main())
    assert inner.found[:3] == [["rollback", "vacation"]] * 3
    assert inner.found[-1] == ["rollback"], "the hints end with the request"
    assert inner.context.metadata == {"trace": "t", "_llamon_knowledge_hints": ["vacation"]}
    assert dict(inner.context.message.metadata) == {"lang": "en"}
    assert list(inner.context.message.parts) == parts
    assert (inner.context.task_id, inner.cancelled) == (context.task_id, True)
    assert request.SerializeToString(deterministic=True) == sent
