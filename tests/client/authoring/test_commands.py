import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from okf_client.cli import app, authoring
from tests.support.files import page, write_files

FILES = {
    "kb/a.md": page("Rollback", "Undo it. [x](<[red]\x1b[2J.md>)", query_examples="[rollback]"),
    "kb/b.md": page("Refunds", "Within two weeks."),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, FILES))
    return lambda *arguments: CliRunner().invoke(app, arguments)


def test_lint_prints_each_finding_with_its_place_and_fix(run):
    result = run("lint", "kb")
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "kb/a.md:7: warning: `[red]\ufffd[2J.md` leads to no file. [dead_link]",
        "    fix: Correct the link or remove it.",
        "2 documents: 0 errors, 1 warning",
    ]


def test_strict_lint_fails_and_still_writes_its_reports(run, tmp_path):
    result = run("lint", "kb", "--strict", "--json", "--code-quality", "out/quality.json")
    assert result.exit_code == 1
    (finding,) = json.loads(result.stdout)["findings"]
    assert (finding["path"], finding["line"], finding["severity"]) == ("a.md", 7, "error")
    (issue,) = json.loads((tmp_path / "out/quality.json").read_text())
    assert issue["location"]["path"] == "kb/a.md"


def test_lint_takes_limits_from_variables_and_options(run, monkeypatch):
    assert run("lint", "kb", "--max-bytes", "100").exit_code == 1
    monkeypatch.setenv("KNOWLEDGE_MAX_DOCUMENTS", "1")
    assert run("lint", "kb").exit_code == 1
    assert run("lint", "kb", "--max-documents", "2").exit_code == 0


@pytest.mark.parametrize(
    "arguments",
    ["lint gone", "eval gone", "eval kb --against gone", "eval kb --queries gone", "lint kb/a.md"],
)
def test_a_wrong_path_is_a_usage_error(run, arguments):
    assert run(*arguments.split()).exit_code == 2


@pytest.mark.parametrize("option", ["--exclude=/drafts/", "--include=/*.md"])
def test_patterns_leave_out_what_the_syncer_would(run, tmp_path, option):
    draft = page("Draft", "x", query_examples="[toner]", negative_queries="[toner]")
    files = {"bad.md": b"\xff", "draft.md": draft, "index.md": "[x](gone.md)"}
    write_files(tmp_path / "kb/drafts", files)
    assert (run("lint", "kb").exit_code, run("eval", "kb").exit_code) == (1, 1)
    assert run("lint", "kb", option).stdout.endswith("2 documents: 0 errors, 1 warning\n")
    assert run("eval", "kb", option).exit_code == 0
    assert run("lint", "kb", "--exclude=[z-a]").exit_code == 2


def test_eval_shows_progress_without_spoiling_its_json(run, monkeypatch):
    monkeypatch.setattr(authoring, "_QUIET_SECONDS", 0)
    result = run("eval", "kb", "--json")
    assert result.exit_code == 0
    assert result.stderr.startswith("Asked 1 of 2 questions.")
    (asked,) = json.loads(result.stdout)["results"]
    assert (asked["verdict"], asked["answer"]["rank"], asked["left_out"]["rank"]) == (
        "passed",
        1,
        1,
    )


def test_eval_with_no_question_says_how_to_add_some(run, tmp_path):
    (tmp_path / "kb/a.md").unlink()
    result = run("eval", "kb")
    assert result.exit_code == 0 and "add `query_examples`" in result.stdout


def test_lint_starts_without_the_heavy_libraries(tmp_path):
    command = [sys.executable, "-m", "okf_client", "lint", write_files(tmp_path, FILES)]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "yaml" in imported and imported.isdisjoint({"numpy", "httpx", "structlog"})
