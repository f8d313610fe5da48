"""A fixture that applies wherever it is imported, so that a failed model is soon tried again."""

import pytest

from okf_client.search.dense import breaker


@pytest.fixture(autouse=True)
def quick_probes(monkeypatch):
    monkeypatch.setattr(breaker, "FIRST_PROBE_SECONDS", 0.02)
    monkeypatch.setattr(breaker, "LONGEST_PROBE_SECONDS", 0.1)
