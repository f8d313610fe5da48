"""schemathesis, driven by the syncer's own OpenAPI document."""

import importlib.util
import subprocess
import sys

import pytest

from tests.support.files import page, write_files
from tests.support.syncer_process import SyncerProcess

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


@pytest.mark.timeout(300)
def test_no_generated_request_gets_a_server_error_or_an_undocumented_answer(tmp_path):
    if importlib.util.find_spec("schemathesis") is None:
        pytest.fail('schemathesis is missing. Install it with: pip install ".[services]"')
    files = {"a.md": page("A", "One."), "b.md": page("B", "Two.", schema="b.v1"), "c.md": "Bare"}
    variables = {
        "SYNCER_DIRECTORY": write_files(tmp_path / "documents", files),
        "SYNCER_AGENT_TOKENS": "agent",
        "SYNCER_WEBHOOK_SECRET": "hook",
    }
    with SyncerProcess(tmp_path / "syncer", variables) as syncer:
        command = [sys.executable, "-m", "schemathesis.cli", "run"]
        command += [f"{syncer.url}/schema/openapi.json", "--checks", ",".join(CHECKS)]
        command += ["--header", "Authorization: Bearer agent", "--header", "X-Gitlab-Token: hook"]
        command += ["--seed", "1", "--max-examples", "100", "--no-color"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert syncer.metric("answers_total") > 0
        assert syncer.metric("refusals_total", code="invalid_request") > 0
        assert syncer.metric("refusals_total", code="internal_error") == 0
