"""Fixtures for the delivery and integration tests; their conftest.py files import them."""

import pytest

from tests.support.fake_provider import FakeProvider
from tests.support.fake_provider_chats import DOCUMENTS
from tests.support.knowledge import knowing


@pytest.fixture
def provider():
    with FakeProvider() as running:
        yield running


@pytest.fixture
def knowledge():
    with knowing(DOCUMENTS) as opened:
        yield opened
