"""The agent examples run as they are, with the SDKs pointed at the loopback provider."""

import asyncio
import json
import runpy
import socket
from pathlib import Path

import pytest
import uvicorn
from a2a.client import create_client
from a2a.helpers import get_stream_response_text, new_data_part, new_message, new_text_part
from a2a.types import Role, SendMessageRequest

from okf_client import Knowledge, KnowledgeConfig, SnapshotConfig
from tests.support.fake_gitlab import FakeGitLab
from tests.support.fake_provider import FakeProvider
from tests.support.fake_provider_chats import cited, texts
from tests.support.files import page
from tests.support.syncer_process import SyncerProcess

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"


@pytest.fixture
def provider(monkeypatch):
    with FakeProvider(thinking="Hm.", answer="The answer.") as running:
        for name in ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, running.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{running.url}/v1")
        for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
            monkeypatch.setenv(name, "test")
        yield running
        assert not running.refusals


@pytest.mark.parametrize(
    ("name", "documents"),
    [
        ("plain_anthropic", ["rollback", "rollback"]),
        ("plain_openai", ["refunds", "rollback"]),
        ("langchain_agent", ["rollback", "rollback"]),
        ("graph_node", ["rollback", "rollback"]),
    ],
)
def test_each_question_reaches_the_model_with_its_document(provider, capsys, name, documents):
    runpy.run_path(EXAMPLES / f"{name}.py")
    assert [cited(call.body)[0] for call in provider.calls] == documents
    assert capsys.readouterr().out.startswith("The answer.\nThe answer.\n")


def test_tool_delivery(provider, capsys):
    provider.tool_rounds, provider.tool_input = 1, {"query": "rollback"}
    runpy.run_path(EXAMPLES / "tool_delivery.py")
    assert json.loads(texts(provider.calls[1].body)[-1])["knowledge"][0]["id"] == "rollback"
    assert capsys.readouterr().out == "The answer.\n"


def test_compare_modes(capsys):
    runpy.run_path(EXAMPLES / "compare_modes.py")
    come, gone = sorted(
        line for line in capsys.readouterr().out.splitlines() if "deployctl" in line
    )
    assert (gone[0], come[0]) == ("-", "+")
    assert "<knowledge>" in gone and "llamon_runtime_context" in come


async def ask_over_a2a(knowledge, *messages):
    create_app = runpy.run_path(EXAMPLES / "a2a_agent.py")["create_app"]
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/"
        server = uvicorn.Server(uvicorn.Config(create_app(knowledge, url), log_config=None))
        serving = asyncio.create_task(server.serve([listening]))
        try:
            async with await create_client(url) as client:
                for parts in messages:
                    request = SendMessageRequest(message=new_message(parts, role=Role.ROLE_USER))
                    request.metadata.update({"_llamon_original_query": "cafeteria menu"})
                    replies = [reply async for reply in client.send_message(request)]
                    assert [*map(get_stream_response_text, replies)] == ["The answer."]
        finally:
            server.should_exit = True
            await serving


def test_an_a2a_data_part_fetches_its_schemas_documents_for_that_same_call(provider, tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as gitlab:
        gitlab.project.commit({"menu.md": page("Cafeteria menu", "Soup.")})
        variables = gitlab.variables(SYNCER_POLL_SECONDS=3600)
        with SyncerProcess(tmp_path / "syncer", variables) as syncer:
            snapshot = SnapshotConfig(url=syncer.snapshot_url, timeout_seconds=30)
            with Knowledge(KnowledgeConfig(snapshot=snapshot), root=tmp_path) as knowledge:
                # Neither side would look again by itself within this test.
                review = page("Loan review verdicts", "NG means a retry.", schemas="[loan.v1]")
                gitlab.project.commit({"review.md": review})
                question = new_text_part("What does this loan review verdict mean?")
                data = new_data_part({"schema": "loan.v1", "verdict": "NG"})
                asyncio.run(ask_over_a2a(knowledge, [question], [question, data]))
    assert [cited(call.body) for call in provider.calls] == [[], ["review"]]
