"""A real syncer embeds its bundles, and real agents fetch the vectors."""

import base64
import hashlib
import threading
import time

import numpy as np
import pytest

from okf_client import Knowledge, KnowledgeConfig, RetrievalConfig, SnapshotConfig
from okf_client.search.dense import vector_fetch
from okf_schemas.errors import SettingError
from okf_syncer.settings import load_settings
from tests.support.fake_model_server import FakeModelServer
from tests.support.files import page, write_files
from tests.support.quick_probes import quick_probes  # noqa: F401
from tests.support.waiting import eventually

ROLLBACK = "Rollback\nRun the previous release."
ROLLBACK_HASH = hashlib.sha256(ROLLBACK.encode()).hexdigest()


@pytest.fixture
def theirs():
    """The syncer's model server."""
    with FakeModelServer() as server:
        yield server


@pytest.fixture
def ours():
    """The agents' model server."""
    with FakeModelServer() as server:
        yield server


@pytest.fixture
def start(serve, folder, theirs):
    return lambda **more: serve(
        theirs.variables("SYNCER") | {"SYNCER_EMBEDDING_TIMEOUT_SECONDS": 20} | more,
        SYNCER_DIRECTORY=folder,
        SYNCER_AGENT_TOKENS="token",
    )


@pytest.fixture
def agent(tmp_path, ours):
    def new(syncer, model="words", **snapshot):
        variables = ours.variables("KNOWLEDGE", model)
        variables["KNOWLEDGE_RETRIEVAL_TIMEOUT_SECONDS"] = "20"
        snapshot = {"cache_dir": "off", "token": "token", "url": syncer.url, **snapshot}
        config = KnowledgeConfig(
            retrieval=RetrievalConfig.from_env(variables), snapshot=SnapshotConfig(**snapshot)
        )
        return Knowledge(config, root=tmp_path)

    return new


def ids(knowledge, query):
    return [hit.id for hit in knowledge.search(query)]


def finds_by_meaning(knowledge):
    eventually(lambda: knowledge.status().documents and knowledge.status().profile == "dense")
    first = knowledge.search("undo")[0]
    return first.id == "ops/rollback" and "dense" in first.reasons


def searched(syncer, query, **fields):
    answer = syncer.request("POST", "/knowledge/search", json={"query": query, **fields})
    return [item["id"] for item in answer.json()["knowledge"]]


def ask(syncer, token=None, **fields):
    body = {"model": "words", "profile": "generic", "hashes": [ROLLBACK_HASH], **fields}
    return syncer.request("POST", "/knowledge/vectors", token=token, json=body)


def table(server, model="words"):
    return f'[embedding]\nprotocol = "tei"\nmodel = "{model}"\nbase_url = "{server.url}"\n'


def test_each_passage_is_embedded_once_for_the_syncer_and_every_agent(
    start, agent, folder, theirs, ours
):
    write_files(folder, {f"many/{n}.md": page("Page", "Text." + "!" * n) for n in range(300)})
    syncer = start(SYNCER_MAX_DOCUMENTS=400)
    with (
        agent(syncer, max_documents=400) as whole,
        agent(syncer, max_documents=400, prefetch_schemas=["review.v1"]) as scoped,
    ):
        assert finds_by_meaning(whole)
        assert finds_by_meaning(scoped)
        assert searched(syncer, "undo") == ["ops/rollback"]
        assert searched(syncer, "undo", schemas=["refund.v1"]) == ["ops/rollback"]
        write_files(folder, {"leave.md": page("Vacation", "Ask first.")})
        eventually(lambda: whole.refresh() or ids(whole, "holiday") == ["leave"])
    syncer.restart()
    eventually(lambda: searched(syncer, "holiday") == ["leave"])
    assert ours.passages() == []
    assert len(theirs.passages()) == len(set(theirs.passages())) == 306


def test_an_agent_answers_sparsely_and_waits_while_the_syncer_embeds(
    start, agent, theirs, ours, monkeypatch
):
    monkeypatch.setattr(vector_fetch, "OUTAGE_SECONDS", 0)
    release = threading.Event()
    theirs.fault = lambda answer: release.wait(20) and answer
    syncer = start()
    with agent(syncer) as knowledge:
        eventually(lambda: ids(knowledge, "rollback") == ["ops/rollback"])
        assert searched(syncer, "rollback") == ["ops/rollback"]
        assert ask(syncer).json()["pending"]
        time.sleep(0.5)
        assert knowledge.status().profile == "sparse"
        release.set()
        assert finds_by_meaning(knowledge)
    assert ours.passages() == []


@pytest.mark.parametrize("cause", ["no model", "name", "weights", "failed", "too large", "old"])
def test_an_agent_embeds_for_itself_when_the_syncer_cannot_help(
    start, serve, agent, folder, theirs, ours, monkeypatch, cause
):
    monkeypatch.setattr(vector_fetch, "OUTAGE_SECONDS", 0.1)
    if cause == "weights":
        theirs.vector = lambda text: ours.vector(text)[::-1]
    elif cause == "failed":
        theirs.fault = 503
    elif cause == "old":
        monkeypatch.setattr("okf_syncer.http.search.VECTORS_PATH", "/elsewhere")
    if cause == "no model":
        syncer = serve(SYNCER_DIRECTORY=folder)
    else:
        syncer = start(SYNCER_EMBEDDING_MAX_DENSE_BYTES=1 if cause == "too large" else "")
    with agent(syncer, "another" if cause == "name" else "words") as knowledge:
        assert finds_by_meaning(knowledge)
        assert knowledge.status().last_error is None
    assert ROLLBACK in ours.passages()


def test_a_refusal_erases_the_vectors_with_the_documents(serve, agent, folder, theirs, tmp_path):
    tokens = write_files(tmp_path, {"tokens": "token"}) / "tokens"
    syncer = serve(
        theirs.variables("SYNCER"), SYNCER_DIRECTORY=folder, SYNCER_AGENT_TOKENS_FILE=tokens
    )
    cache = tmp_path / "cache"
    with agent(syncer, cache_dir=cache, refusal_grace_seconds=0) as knowledge:
        assert finds_by_meaning(knowledge)
        assert len([*cache.glob("*.vectors")]) == 1
        tokens.write_text("another")
        eventually(lambda: knowledge.refresh() or not knowledge.status().documents)
        assert ids(knowledge, "undo") == []
        assert [*cache.glob("*.vectors")] == []


def test_the_route_keeps_to_each_bundles_tokens_and_names_every_refusal(
    serve, folder, theirs, tmp_path
):
    other = write_files(tmp_path / "other", {"a.md": page("Other", "Text.")})
    toml = (
        f'[bundles.default]\ndirectory = "{folder}"\n'
        f'[bundles.other]\ndirectory = "{other}"\ntokens_env = "OTHER"\n{table(theirs)}'
    )
    syncer = serve(toml=toml, SYNCER_AGENT_TOKENS="token", OTHER="second", SYNCER_MONITOR_TOKEN="m")
    eventually(lambda: not ask(syncer).json()["pending"])
    vector = np.frombuffer(base64.b64decode(ask(syncer).json()["vectors"][ROLLBACK_HASH]), "<f4")
    assert vector == pytest.approx(theirs.vector(ROLLBACK))
    eventually(lambda: not ask(syncer, "second", bundle="other").json()["pending"])
    assert ask(syncer, "second", bundle="other").json()["vectors"] == {}
    for answer, status, code in [
        (ask(syncer, "wrong"), 401, "unauthorized"),
        (ask(syncer, "second"), 404, "unknown_bundle"),
        (ask(syncer, "m"), 404, "unknown_bundle"),
        (ask(syncer, model="another"), 409, "other_model"),
        (ask(syncer, profile="e5"), 409, "other_model"),
        (ask(syncer, hashes=["abc"]), 400, "invalid_request"),
        (ask(syncer, hashes=[ROLLBACK_HASH] * 257), 400, "invalid_request"),
        (ask(syncer, hashes=[ROLLBACK_HASH] * 2000), 413, "request_too_large"),
    ]:
        assert (answer.status_code, answer.json()["code"]) == (status, code)


def test_the_model_follows_the_toml_file_without_a_restart(serve, folder, theirs):
    bundles = f'[bundles.default]\ndirectory = "{folder}"\n'
    syncer = serve(toml=bundles)
    assert (ask(syncer).json()["code"], searched(syncer, "undo")) == ("no_vectors", [])
    theirs.api_key = "key"
    with_key = f'{bundles}{table(theirs)}api_key_file = "key"\n'
    write_files(syncer.folder, {"key": "key\n", "syncer.toml": with_key})
    eventually(lambda: searched(syncer, "undo") == ["ops/rollback"])
    write_files(syncer.folder, {"syncer.toml": bundles})
    eventually(lambda: searched(syncer, "undo") == [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('profil = "e5"', "Did you mean `profile`"),
        ('profile = "e6"', "embedding.profile"),
        ("min_similarity = 2", "embedding.min_similarity"),
        ("timeout_seconds = 100", "embedding.timeout_seconds"),
        ("max_dense_bytes = true", "embedding.max_dense_bytes"),
        ('api_key_env = "sk-secret"', "names a variable that is not set"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, folder, theirs, line, message):
    toml = f'[bundles.default]\ndirectory = "{folder}"\n{table(theirs)}{line}\n'
    write_files(tmp_path, {"syncer.toml": toml})
    with pytest.raises(SettingError, match=f"^SYNCER_CONFIG: .*{message}") as refusal:
        load_settings({"SYNCER_CONFIG": str(tmp_path / "syncer.toml")})
    assert "sk-secret" not in str(refusal.value)


def test_a_model_that_is_half_set_is_refused(folder):
    with pytest.raises(SettingError, match="SYNCER_EMBEDDING_BASE_URL is not set"):
        load_settings({"SYNCER_DIRECTORY": str(folder), "SYNCER_EMBEDDING_MODEL": "words"})
