import contextlib

import pytest

from okf_client import (
    EmbeddingConfig,
    Knowledge,
    KnowledgeConfig,
    RerankerConfig,
    RetrievalConfig,
    RetrievalLocalModelConfig,
)
from tests.support.fake_model_server import FakeModelServer
from tests.support.files import page, write_files
from tests.support.quick_probes import quick_probes  # noqa: F401
from tests.support.waiting import eventually

PAGES = {
    "rollback.md": page("Rollback", "A rollback redeploys the previous tag of the service."),
    "vacation.md": page("Vacation", "Ask your manager two weeks before any vacation."),
    "alerts.md": page("Service alerts", "Each service pages its owner. Silence a service here."),
    "lunch.md": page("Lunch", "The canteen opens at noon."),
}


@pytest.fixture
def embedder():
    with FakeModelServer() as server:
        yield server


@pytest.fixture
def reranker():
    with FakeModelServer() as server:
        yield server


@pytest.fixture
def open_knowledge(tmp_path_factory):
    """Opens PAGES and `files` with the given servers, and waits for the profile `until`."""

    def open_(
        embedder=None, reranker=None, *, until=None, files=(), protocol="tei", key=None, **settings
    ):
        def local(server):
            return RetrievalLocalModelConfig(
                protocol=protocol, model="words", base_url=server.url, api_key=key
            )

        retrieval = RetrievalConfig(
            embedding=embedder
            and EmbeddingConfig(local=local(embedder), **settings.pop("embedding", {})),
            reranker=reranker
            and RerankerConfig(local=local(reranker), **settings.pop("reranking", {})),
            **{"timeout_seconds": 20, **settings},
        )
        root = tmp_path_factory.mktemp("project")
        write_files(root / "okf", PAGES | dict(files))
        knowledge = stack.enter_context(Knowledge(KnowledgeConfig(retrieval=retrieval), root=root))
        if until:
            eventually(lambda: knowledge.status().profile == until)
        return knowledge

    with contextlib.ExitStack() as stack:
        yield open_
