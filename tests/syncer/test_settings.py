from pathlib import Path

import pytest

from okf_schemas.errors import SettingError
from okf_syncer.settings import load_settings
from tests.support.files import write_files

GITLAB = {"GITLAB_URL": "https://git.example.com/sub", "GITLAB_TOKEN": "glpat-secret"}
VARIABLES = GITLAB | {"GITLAB_PROJECT": "team/docs"}
TABLE = '[bundles.a]\nproject = "team/docs"\n'


def from_toml(folder, text, **variables):
    write_files(folder, {"syncer.toml": text})
    return load_settings(GITLAB | {"SYNCER_CONFIG": str(folder / "syncer.toml"), **variables})


def assert_explained(caught, *expected):
    message = str(caught.value)
    assert [text for text in expected if text not in message] == [], message
    assert "\n" not in message
    assert "glpat-secret" not in message


def test_defaults():
    settings = load_settings(VARIABLES)
    assert (settings.host, settings.port, settings.poll_seconds) == ("127.0.0.1", 8080, 15)
    assert "glpat-secret" not in repr(settings)


@pytest.mark.parametrize(
    "typed",
    [
        {"GITLAB_URL": " https://git.example.com/sub/ "},
        {"GITLAB_URL": '"https://git.example.com/sub/api/v4/"'},
        {"GITLAB_PROJECT": "team%2Fdocs"},
        {"GITLAB_PROJECT": "/team/docs/"},
        {"GITLAB_PROJECT": "https://git.example.com/sub/team/docs.git"},
        {"GITLAB_PATH": "./okf/ops/"},
        {"GITLAB_PATH": "\\okf\\ops"},
        {"GITLAB_REF": " ", "SYNCER_ALLOW_ANONYMOUS": "False", "SYNCER_PORT": "tcp://10.0.0.1:80"},
    ],
)
def test_variables_as_people_type_them(typed):
    clean = VARIABLES | {"GITLAB_PATH": "okf/ops"}
    assert load_settings(clean | typed) == load_settings(clean)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITLAB_URL", ""),
        ("GITLAB_URL", "git.example.com"),
        ("GITLAB_URL", "https://user:glpat-secret@git.example.com"),
        ("GITLAB_PROJECT", ""),
        ("GITLAB_PROJECT", "glpat-secret"),
        ("GITLAB_PROJECT", "team/docs/-/tree/main"),
        ("GITLAB_TOKEN", "Bearer glpat-secret"),
        ("GITLAB_TOKEN_FILE", "glpat-secret"),
        ("GITLAB_REF", "glpat-secret"),
        ("GITLAB_PATH", "../up"),
        ("GITLAB_CA_BUNDLE", "/absent.pem"),
        ("GITLAB_CA_BUNDLE", __file__),
        ("SYNCER_DIRECTORY", "also-this"),
        ("SYNCER_BIND", "8080"),
        ("SYNCER_BIND", "localhost:99999"),
        ("SYNCER_BIND", "0.0.0.0:8080"),
        ("SYNCER_BIND", "[::]:8080"),
        ("SYNCER_AGENT_TOKENS", " , "),
        ("SYNCER_AGENT_TOKENS_FILE", "/absent"),
        ("SYNCER_WEBHOOK_SECRET", "whsec_"),
        ("SYNCER_WEBHOOK_SECRET", "whsec_a"),
        ("SYNCER_POLL_SECONDS", "15s"),
        ("SYNCER_POLL_SECONDS", "0"),
        ("SYNCER_POLL_SECONDS", "1e30"),
        ("SYNCER_MAX_BYTES", "2MB"),
        ("SYNCER_ALLOW_ANONYMOUS", "maybe"),
    ],
)
def test_a_wrong_variable_is_named_in_one_line(name, value):
    with pytest.raises(SettingError) as caught:
        load_settings(VARIABLES | {name: value})
    assert_explained(caught, name)


def test_a_public_address_needs_agent_tokens_or_the_explicit_setting():
    public = VARIABLES | {"SYNCER_BIND": "0.0.0.0:8080"}
    assert load_settings(public | {"SYNCER_AGENT_TOKENS": "a"})
    assert load_settings(public | {"SYNCER_ALLOW_ANONYMOUS": "1"})
    for more in (
        {"SYNCER_MONITOR_TOKEN": "m"},
        {"SYNCER_AGENT_TOKENS": "a", "SYNCER_ALLOW_ANONYMOUS": "1"},
    ):
        with pytest.raises(SettingError, match="SYNCER_AGENT_TOKENS"):
            load_settings(public | more)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TABLE + "exlude = ['x']", ["bundles.a.exlude", "`exclude`"]),
        (TABLE + "token = 'glpat-secret'", ["bundles.a.token"]),
        (TABLE + "tokens_env = 'glpat-secret'", ["bundles.a.tokens_env"]),
        (TABLE + "tokens_env = ''", ["bundles.a.tokens_env"]),
        (TABLE + "tokens_file = ''", ["bundles.a.tokens_file"]),
        (TABLE + "tokens_file = 'absent'", ["bundles.a.tokens_file"]),
        (TABLE + "max_bytes = '2 MB'", ["bundles.a.max_bytes"]),
        (TABLE + "max_documents = 0", ["bundles.a.max_documents"]),
        (TABLE + "ref = 2.0", ["bundles.a.ref"]),
        (TABLE + "source = 'svn'", ["bundles.a.source", "wiki"]),
        (TABLE + "source = 'wiki'\nref = 'main'", ["bundles.a.ref"]),
        (TABLE + "directory = 'x'", ["bundles.a.project"]),
        (TABLE + "max_total_bytes = 5", ["selectors_only"]),
        (TABLE + "exclude = ['./drafts']", ["bundles.a.exclude"]),
        (TABLE + "exclude = ['hr\\private']", ["bundles.a.exclude"]),
        (TABLE + "exclude = 'drafts/, private/'", ["bundles.a.exclude"]),
        (TABLE + "allow_empty = True", ["line 3"]),
        (TABLE + "tokens_env = 'GITLAB_URL'\n[bundles.b]\nproject = 1", ["bundles.b", "no tokens"]),
        ("[bundle.a]", ["'bundle'", "`bundles`"]),
        ("[bundles]\nproject = 1", ["bundles.project"]),
        ("[bundles.'../x']", ["'../x'"]),
        ("[bundles.a]", ["bundles.a.project"]),
        ("", ["no bundle"]),
        (TABLE.encode("utf-16"), ["UTF-8"]),
    ],
)
def test_a_wrong_file_is_explained_in_one_line(tmp_path, text, expected):
    with pytest.raises(SettingError) as caught:
        from_toml(tmp_path, text)
    assert_explained(caught, "SYNCER_CONFIG", *expected)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    saved = "\ufeff" + TABLE.replace("\n", "  \r\n")
    assert from_toml(tmp_path, saved) == from_toml(tmp_path, TABLE)


def test_a_variable_that_the_file_would_override_is_refused(tmp_path):
    with pytest.raises(SettingError, match="GITLAB_REF"):
        from_toml(tmp_path, TABLE, GITLAB_REF="v1")


def test_paths_start_at_the_file_and_limits_default_to_the_variables(tmp_path):
    text = "[bundles.a]\ndirectory = 'docs'\nmax_bytes = 9"
    (bundle,) = from_toml(tmp_path, text, SYNCER_MAX_DOCUMENTS="7").bundles
    assert bundle.source.directory == Path(tmp_path, "docs")
    assert (bundle.limits.max_bytes, bundle.limits.max_documents) == (9, 7)


def test_another_gitlab_does_not_inherit_the_token(tmp_path):
    (bundle,) = from_toml(tmp_path, TABLE + "gitlab_url = 'https://other.example.com'").bundles
    assert bundle.source.gitlab.token is None
