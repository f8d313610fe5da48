"""Contracts go from the fake GitLab through a syncer process to a running agent."""

import asyncio

import pytest

from okf_client import Knowledge, ResponseContractCache
from tests.support.fake_gitlab import FakeGitLab
from tests.support.files import page, write_files
from tests.support.syncer_process import SyncerProcess
from tests.support.waiting import eventually

BUNDLES = """\
[bundles.default]
project = "team/knowledge"
path = "okf"

[bundles.contracts]
project = "team/knowledge"
path = "okf-contracts"
kind = "contracts"
"""


def contract(schema, label="Verdict", path="result.status"):
    facts = f"facts:\n  - {{name: verdict, label: {label}, path: '{path}'}}"
    return f"---\ntype: response_contract\nschemas: [{schema}]\n{facts}\n---\nSummary guidance.\n"


def part(schema):
    return {"kind": "data", "data": {"schema": schema, "result": {"status": "ok"}}}


def labels(projection):
    return [fact.label for fact in projection.facts]


@pytest.fixture
def gitlab(tmp_path):
    with FakeGitLab(tmp_path / "gitlab") as gitlab:
        gitlab.project.commit(
            {
                "okf/rollback.md": page("Rollback", "Restore the previous release."),
                "okf-contracts/review.md": contract("review.v1"),
                "okf-contracts/README.md": "# Contracts\n",
            }
        )
        yield gitlab


@pytest.fixture
def start_syncer(gitlab, tmp_path, monkeypatch):
    def start(**variables):
        config = write_files(tmp_path, {"bundles.toml": BUNDLES}) / "bundles.toml"
        variables |= {"GITLAB_PROJECT": None, "SYNCER_CONFIG": config, "SYNCER_AGENT_TOKENS": token}
        syncer = SyncerProcess(tmp_path / "syncer", gitlab.variables(**variables))
        monkeypatch.setenv("KNOWLEDGE_SNAPSHOT_URL", syncer.snapshot_url)
        url = f"{syncer.snapshot_url}?bundle=contracts"
        monkeypatch.setenv("KNOWLEDGE_CONTRACT_SNAPSHOT_URL", url)
        return syncer

    token = "agent-token-0123456789abcdef"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KNOWLEDGE_SNAPSHOT_TOKEN", token)
    monkeypatch.setenv("KNOWLEDGE_TIMEOUT_SECONDS", "30")
    return start


@pytest.mark.parametrize("prefetch", ["", "review.v1"])
def test_a_pushed_contract_serves_the_first_part_of_its_schema(
    gitlab, start_syncer, monkeypatch, prefetch
):
    monkeypatch.setenv("KNOWLEDGE_PREFETCH_SCHEMAS", prefetch)
    # No poll falls within the test, so only the recheck can bring the contract.
    with start_syncer(SYNCER_POLL_SECONDS=3600), ResponseContractCache() as contracts:
        gitlab.project.commit({"okf-contracts/credit.md": contract("credit.v1", "Score")})
        parts = [part("review.v1"), part("credit.v1"), part("unknown.v1")]
        first = asyncio.run(contracts.aproject(parts)) if prefetch else contracts.project(parts)
        assert labels(first) == ["Verdict", "Score"]
        assert [unmatched.schema for unmatched in first.unmatched] == ["unknown.v1"]

        asked_at = contracts.status().last_attempt
        assert contracts.project(parts) == first
        assert contracts.status().last_attempt == asked_at


def test_the_last_good_contracts_outlast_bad_commits_and_outages(gitlab, start_syncer, tmp_path):
    write_files(tmp_path, {"okf-contracts/review.md": contract("review.v1", "Baked")})
    parts = [part("review.v1")]
    with start_syncer() as syncer, ResponseContractCache() as contracts, Knowledge() as knowledge:
        assert labels(contracts.project(parts)) == ["Verdict"]
        assert knowledge.search("summary guidance") == []
        good = contracts.status().commit

        def refusal():
            return (syncer.status("contracts")["last_error"] or {}).get("detail", "")

        for files, reason in [
            ({"review.md": contract("review.v1", path="lenght(a)")}, "review.md:5: Fact 1: JMES"),
            ({"review.md": contract("review.v1", "결과").encode("cp949")}, "not UTF-8"),
            (
                dict.fromkeys(["review.md", "twin.md"], contract("review.v1")),
                "already the contract",
            ),
        ]:
            commit = gitlab.project.commit({f"okf-contracts/{k}": v for k, v in files.items()})
            eventually(lambda reason=reason: reason in refusal())
            syncer.wait_for_commit(commit, bundle="default")
            contracts.refresh()
            assert (labels(contracts.project(parts)), contracts.status().commit) == (
                ["Verdict"],
                good,
            )
            assert reason in contracts.status().last_error

        mended = {"review.md": contract("review.v1", "Mended"), "twin.md": None}
        commit = gitlab.project.commit({f"okf-contracts/{k}": v for k, v in mended.items()})
        syncer.wait_for_commit(commit, bundle="contracts")
        contracts.refresh()
        assert labels(contracts.project(parts)) == ["Mended"] and not refusal()
        assert contracts.status().last_error is None

        syncer.kill()
        assert labels(contracts.project([*parts, part("unknown.v1")])) == ["Mended"]
        assert contracts.status().last_error

    with ResponseContractCache() as restarted:
        assert (labels(restarted.project(parts)), restarted.status().origin) == (["Mended"], "disk")


def test_the_agent_refuses_a_broken_contract_that_a_syncer_lets_through(
    gitlab, start_syncer, monkeypatch
):
    gitlab.project.commit({"okf/review.md": contract("review.v1")})
    with start_syncer() as syncer:
        # This bundle is not of the contracts kind, so the syncer does not compile it.
        monkeypatch.setenv("KNOWLEDGE_CONTRACT_SNAPSHOT_URL", syncer.snapshot_url)
        with ResponseContractCache() as contracts:
            broken = contract("review.v1", "Broken", path="result.")
            syncer.wait_for_commit(gitlab.project.commit({"okf/review.md": broken}))
            contracts.refresh()
            assert contracts.status().last_error.startswith("invalid_contract: review.md:5: ")
            assert labels(contracts.project([part("review.v1")])) == ["Verdict"]
