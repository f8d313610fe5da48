"""Release 0.1.0, installed from Git history, beside today's code. It needs a package index."""

import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from tests.support.agent_process import AgentProcess
from tests.support.fake_gitlab import FakeGitLab
from tests.support.fake_model_server import FakeModelServer
from tests.support.files import page, write_files
from tests.support.syncer_process import SyncerProcess
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
FIRST_RELEASE = "cc3c57d"
TOKEN = "agent-token-0123456789abcdef"
CREDENTIAL = "glpat-" + "x7Kq2Zr9" * 2 + "Lm4T"
BUNDLES = """\
[bundles]
default = {project = "team/knowledge", path = "default"}
pay = {project = "team/knowledge", path = "pay", ref = "main", exclude = ["old/"]}
rules = {project = "team/knowledge", path = "rules", kind = "contracts"}
wiki = {project = "team/knowledge", source = "wiki"}
notes = {directory = "notes"}
"""
FILES = {
    "default/운영/롤백.md": page("배포 롤백", "배포 후 오류가 늘면 이전 태그로 되돌린다."),
    "default/refunds.md": page("Refunds", "Refund within 14 days. See [holidays](holidays.md)."),
    "default/invoice.md": page("Invoices", "Check the invoice total.", schemas="invoice.v1"),
    "default/credit.md": page("Credit", "Check the credit score.", schemas="credit.v1"),
    "default/scaling.mdx": page("Scaling", "Add replicas under load."),
    "default/door.md": page("Door", 'Visitors come in here.\n\n--8<-- "_bell.md"'),
    "default/_bell.md": "Ring the bell twice.\n",
    "default/holidays.md": '+++\ntitle = "Holidays"\n+++\nEveryone gets 25 days of leave.\n',
    "default/merger.md": page("Merger", "The merger is not announced.", draft="true"),
    "default/index.md": "# Handbook\n\n- [Refunds](refunds.md)\n- [Door](door.md)\n",
    "default/office/index.md": page("Office", "The office opens at nine and closes at six."),
    "default/registry.md": page("Registry", f"Sign in to the registry with {CREDENTIAL} today."),
    # Enough text for today's agent to save its index.
    "default/racks.md": page("Racks", "".join(f"Rack {n} is in hall B.\n" for n in range(3000))),
    "pay/salary.md": page("Salary", "Salaries arrive on the 25th."),
    "rules/review.md": "---\ntype: response_contract\nschemas: [review.v1]\n"
    "facts:\n  - {name: verdict, path: status}\n---\nGive the verdict.\n",
}
SOURCES = ["project", {"name": "pay", "bundle": "pay"}]

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    archive = ["git", "-C", ROOT, "archive", "--output", folder / "source.tar", FIRST_RELEASE]
    if subprocess.run(archive, capture_output=True).returncode:
        pytest.skip(f"this clone does not have commit {FIRST_RELEASE}")
    subprocess.run(["tar", "-xf", "source.tar"], cwd=folder, check=True)
    venv.create(folder / "venv")
    old = folder / "venv/bin/python"
    install = ["--python", old, "install", "--quiet", "--no-compile", "-c", "constraints.txt"]
    subprocess.run([sys.executable, "-m", "pip", *install, ".[syncer]"], cwd=folder, check=True)
    return {"0.1.0": old, "today": sys.executable}


@pytest.fixture
def gitlab(tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as server:
        server.project.commit(FILES)
        server.project.wiki = {"home.md": "Welcome.", "templates/meeting.md": "Agenda:"}
        yield server


@pytest.fixture
def model():
    with FakeModelServer() as server:
        yield server


@pytest.fixture
def new_syncer(pythons, gitlab, model, tmp_path):
    write_files(tmp_path, {"syncer.toml": BUNDLES, "notes/lunch.md": "Lunch is at noon."})
    config = tmp_path / "syncer.toml"
    variables = gitlab.variables(
        GITLAB_PROJECT=None, SYNCER_CONFIG=config, SYNCER_AGENT_TOKENS=TOKEN
    )
    # 0.1.0 ignores these. Today's syncer saves vectors beside its copies.
    variables |= model.variables("SYNCER")
    return lambda release: SyncerProcess(tmp_path / "syncer", variables, python=pythons[release])


@pytest.fixture
def new_agent(pythons, tmp_path):
    def start(release, syncer, **settings):
        variables = {
            "KNOWLEDGE_SNAPSHOT_URL": syncer.snapshot_url,
            "KNOWLEDGE_CONTRACT_SNAPSHOT_URL": f"{syncer.snapshot_url}?bundle=rules",
            "KNOWLEDGE_SNAPSHOT_TOKEN": TOKEN,
            "KNOWLEDGE_CACHE_DIR": tmp_path / "cache",
            "KNOWLEDGE_TIMEOUT_SECONDS": 30,
        }
        variables |= {f"KNOWLEDGE_{name.upper()}": value for name, value in settings.items()}
        return AgentProcess(pythons[release], tmp_path, variables, sources=SOURCES)

    return start


def verdicts(agent):
    parts = [{"kind": "data", "data": {"schema": "review.v1", "status": "ok"}}]
    return agent.evaluate(
        f"[fact.value for fact in ResponseContractCache().project({parts}).facts]"
    )


def assert_answers(agent):
    assert "이전 태그" in agent.context("배포 후 오류가 늘면 어떻게 하지?")
    assert agent.found("refund")[0] == "refunds"
    assert agent.found("when do salaries arrive?") == ["salary"]
    assert "25 days" in agent.context("days of leave")
    assert verdicts(agent) == ["ok"]


@pytest.mark.parametrize(("agents", "syncers"), [("0.1.0", "today"), ("today", "0.1.0")])
def test_agents_and_syncers_upgrade_in_either_order(gitlab, new_syncer, new_agent, agents, syncers):
    with (
        new_syncer(syncers) as syncer,
        new_agent(agents, syncer, refresh_interval_seconds=1) as asking,
        new_agent(agents, syncer, background_refresh_enabled="true", cache_dir="off") as idle,
        new_agent(agents, syncer, prefetch_schemas="invoice.v1") as selective,
    ):
        for agent in (asking, idle, selective):
            assert_answers(agent)
            assert agent.status("origin", "last_error") == ["snapshot", None]
        assert asking.found("merger") == []
        assert "with REDACTED_GITLAB_TOKEN today" in asking.context("sign in to the registry")
        if syncers == "today":
            assert asking.found("replicas") == ["scaling.mdx"]
            assert asking.found("bell") == ["door"]
            assert "failing" not in {each["state"] for each in syncer.status()["agents"]}

        assert (selective.found("invoice"), selective.found("credit")) == (["invoice"], [])
        selective.evaluate("knowledge.observe_schemas(['credit.v1'])")
        assert selective.found("credit") == ["credit"]

        edit = {"default/refunds.md": page("Refunds", "Refund within 30 days.")}
        commit = gitlab.project.commit(edit | {"default/invoice.md": None})
        eventually(lambda: idle.status("commit") == [commit])
        eventually(lambda: "30 days" in asking.context("refund"))
        selective.evaluate("knowledge.refresh()")
        for agent in (asking, idle, selective):
            assert "30 days" in agent.context("refund")
            assert agent.found("invoice") == []

        syncer.kill()
        asking.evaluate("knowledge.refresh()")
        assert asking.status("last_error") != [None]
        assert_answers(asking)
        with new_agent(agents, syncer) as restarted:
            assert_answers(restarted)
            assert restarted.status("origin", "commit") == ["disk", commit]


@pytest.mark.parametrize("prefetch", ["", "invoice.v1"])
@pytest.mark.parametrize("syncers", ["0.1.0", "today"])
def test_an_agents_saved_copy_opens_after_an_upgrade(new_syncer, new_agent, syncers, prefetch):
    with new_syncer(syncers) as syncer:
        with new_agent("0.1.0", syncer, prefetch_schemas=prefetch) as agent:
            assert_answers(agent)
            revision, commit, documents = agent.status("revision", "commit", "documents")
        syncer.kill()
        with new_agent("today", syncer, prefetch_schemas=prefetch) as agent:
            assert_answers(agent)
            assert agent.status("origin", "revision", "commit") == ["disk", revision, commit]
            # The 0.1.0 syncer sent the draft and no index page. Later ones do the reverse.
            assert agent.status("documents") == [documents + (-1 if syncers == "0.1.0" else 1)]
            assert agent.found("merger") == []
            assert "with REDACTED_GITLAB_TOKEN today" in agent.context("sign in to the registry")


def test_a_syncers_saved_copy_opens_after_an_upgrade_and_a_rollback(
    pythons, gitlab, new_syncer, tmp_path
):
    def served():
        answers = [syncer.snapshot(bundle=name) for name in tomllib.loads(BUNDLES)["bundles"]]
        return [(each["commit"], each["revision"], each["documents"]) for each in answers]

    with new_syncer("0.1.0") as syncer:
        before = served()
        gitlab.stop()
        shutil.rmtree(tmp_path / "notes")
        syncer.python = pythons["today"]
        syncer.restart()
        assert served() == before

        gitlab.start()
        syncer.restart()
        eventually(lambda: "scaling.mdx.md" in syncer.documents())
        eventually(lambda: "templates/meeting.md" not in syncer.documents(bundle="wiki"))
        upgraded = served()
        gitlab.stop()
        syncer.python = pythons["0.1.0"]
        syncer.restart()
        assert served() == upgraded

        gitlab.start()
        syncer.restart()
        syncer.wait_for_commit(gitlab.project.commit({"default/new.md": page("New", "Text.")}))
        assert "new.md" in syncer.documents()


@pytest.mark.parametrize("syncers", ["0.1.0", "today"])
def test_an_agent_rolls_back_with_a_saved_index_and_vectors(
    new_syncer, new_agent, model, tmp_path, syncers
):
    with new_syncer(syncers) as syncer:
        embedding = {"base_url": model.url, "protocol": "tei", "model": "words"}
        settings = {f"embedding_{name}": value for name, value in embedding.items()}
        with new_agent("today", syncer, **settings) as agent:
            assert_answers(agent)
            eventually(lambda: list(tmp_path.glob("cache/*.vectors")))
        assert list(tmp_path.glob("cache/index-*/tables"))

        syncer.kill()
        with new_agent("0.1.0", syncer) as agent:
            # 0.1.0 does not know the names of today's copies.
            assert agent.status("origin") == ["baseline"]
            syncer.start()
            agent.evaluate("knowledge.refresh()")
            assert_answers(agent)
            assert agent.status("origin", "last_error") == ["snapshot", None]
