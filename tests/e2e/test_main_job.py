"""GitLab, a syncer process and a client, over real sockets."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from okf_client import Knowledge, KnowledgeConfig, SnapshotConfig
from tests.support.fake_gitlab import FakeGitLab
from tests.support.files import found, page
from tests.support.syncer_process import SyncerProcess
from tests.support.waiting import eventually

AGENT_TOKEN = "agent-token-0123456789abcdef"
WEBHOOK_SECRET = "webhook-secret-0123456789"
FILES = {
    "운영/롤백.md": page("배포 롤백", "배포 후 오류가 늘면 이전 태그로 되돌린다."),
    "refunds.md": page("Refunds", "Refund within 14 days."),
}


@pytest.fixture
def gitlab(tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as server:
        server.project.commit(FILES)
        yield server


@pytest.fixture
def syncer(gitlab, tmp_path):
    # It never polls, so that each request to GitLab is one that the test caused.
    variables = gitlab.variables(
        SYNCER_AGENT_TOKENS=AGENT_TOKEN,
        SYNCER_WEBHOOK_SECRET=WEBHOOK_SECRET,
        SYNCER_POLL_SECONDS=3600,
        SYNCER_MAX_DOCUMENTS=4,
    )
    with SyncerProcess(tmp_path / "syncer", variables) as process:
        yield process


@pytest.fixture
def agent(syncer, tmp_path):
    def make(**settings):
        snapshot = SnapshotConfig(
            url=syncer.url,
            token=AGENT_TOKEN,
            cache_dir=tmp_path / "cache",
            timeout_seconds=20,
            **settings,
        )
        return Knowledge(KnowledgeConfig(snapshot=snapshot), root=tmp_path)

    return make


def test_each_kind_of_push_reaches_an_idle_agents_prompt(gitlab, syncer, agent):
    def arrives(commit):
        gitlab.project.notify(syncer.url, WEBHOOK_SECRET)
        eventually(lambda: knowledge.status().commit == commit)

    with agent(background_refresh_enabled=True) as knowledge:
        assert "이전 태그" in knowledge.context("배포 후 오류가 늘면 어떻게 하지?")
        arrives(gitlab.project.commit({"refunds.md": page("Refunds", "Refund within 30 days.")}))
        assert "30 days" in knowledge.context("refund")
        arrives(gitlab.project.force_push({"refunds.md": page("Refunds", "Refund in 7 days.")}))
        assert "7 days" in knowledge.context("refund")
        arrives(gitlab.project.rename("refunds.md", "policies/refunds.md"))
        assert found(knowledge, "refund") == ["policies/refunds"]
        arrives(gitlab.project.delete("policies/refunds.md"))
        assert knowledge.context("refund") == ""


def test_gitlab_sees_the_same_few_requests_however_many_agents_ask(gitlab, syncer, agent):
    def ask_with_many_agents():
        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(lambda _: agent().status().commit, range(24)))

    assert ask_with_many_agents() == {gitlab.project.head()}
    assert len(gitlab.take_routes()) <= 5

    commit = gitlab.project.commit({"refunds.md": page("Refunds", "Refund within 30 days.")})
    gitlab.project.notify(syncer.url, WEBHOOK_SECRET)
    syncer.wait_for_commit(commit)
    assert ask_with_many_agents() == {commit}
    assert len(gitlab.take_routes()) == 3

    attempt = syncer.status()["last_attempt"]
    gitlab.project.notify(syncer.url, WEBHOOK_SECRET)
    eventually(lambda: syncer.status()["last_attempt"] != attempt)
    assert len(gitlab.take_routes()) == 1


def test_a_schema_pushed_a_moment_ago_is_found_and_goes_with_its_document(gitlab, syncer, agent):
    with agent(prefetch_schemas=["base.v1"]) as knowledge:
        gitlab.project.commit({"invoice.md": page("Invoices", "Check it.", schemas="invoice.v1")})
        knowledge.observe([{"kind": "data", "data": {"schema": "invoice.v1"}}])
        assert found(knowledge, "invoices") == ["invoice"]
        commit = gitlab.project.delete("invoice.md")
        gitlab.project.notify(syncer.url, WEBHOOK_SECRET)
        syncer.wait_for_commit(commit)
        knowledge.refresh()
        assert found(knowledge, "invoices") == []


def test_agents_keep_answering_through_every_outage_and_no_token_shows(
    gitlab, syncer, agent, tmp_path
):
    def new_process(*arguments):
        variables = {
            "KNOWLEDGE_SNAPSHOT_URL": syncer.url,
            "KNOWLEDGE_SNAPSHOT_TOKEN": AGENT_TOKEN,
            "KNOWLEDGE_CACHE_DIR": str(tmp_path / "cache"),
        }
        command = [sys.executable, "-m", "okf_client", *arguments, "--json"]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        printed.append(done.stdout + done.stderr)
        return json.loads(done.stdout)

    def still_answers():
        knowledge.refresh()
        return found(knowledge, "refund") == [hit["id"] for hit in new_process("search", "refund")]

    printed = []
    with agent() as knowledge:
        gitlab.stop()
        gitlab.project.notify(syncer.url, WEBHOOK_SECRET)
        eventually(lambda: syncer.status()["last_error"])
        assert still_answers()
        syncer.kill()
        assert still_answers()
        assert new_process("status")["origin"] == "disk"
        syncer.start()
        assert still_answers()
        assert (found(knowledge, "refund"), knowledge.status().last_error) == (["refunds"], None)

        gitlab.start()
        commit = gitlab.project.commit({"quota.md": page("Quota", "Raise it.")})
        syncer.restart()
        syncer.wait_for_commit(commit)
        knowledge.refresh()
        assert found(knowledge, "quota") == ["quota"]

    stored = [path.read_text() for path in tmp_path.glob("**/*.json")]
    assert len(stored) == 2
    for text in (*printed, *stored, syncer.log(), syncer.get("/status").text):
        assert not any(secret in text for secret in (gitlab.token, AGENT_TOKEN, WEBHOOK_SECRET))


def test_a_push_past_the_limit_loses_nothing_and_says_what_to_do(gitlab, syncer, agent):
    gitlab.project.commit({f"extra{n}.md": page("Extra", "More.") for n in range(3)})
    gitlab.project.notify(syncer.url, WEBHOOK_SECRET)
    error = str(eventually(lambda: syncer.status()["last_error"]))
    assert all(words in error for words in ("5 documents", "limit is 4", "SYNCER_MAX_DOCUMENTS"))
    status = agent().status()
    assert (status.documents, status.last_error) == (len(FILES), None)
    assert status.held_back.startswith("too_many_documents: The snapshot has 5 documents")
