from tests.support.fake_provider_fixtures import knowledge, provider  # noqa: F401
