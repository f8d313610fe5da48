"""Installs the product as a user would, outside the checkout. These need a package index."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def run(tmp_path):
    """Runs a program of a new, empty virtual environment."""
    venv.create(tmp_path / "venv", with_pip=True)

    def run(program, *arguments, check=True):
        command = [tmp_path / "venv/bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    return run


def install(run, requirement):
    run("pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", requirement)


def test_a_wheel_installs_light_and_runs_the_demo_with_its_extra(run, tmp_path):
    # `build` makes the wheel from the sdist, so that is checked too.
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")

    install(run, wheel)
    installed = {
        item["name"].lower() for item in json.loads(run("pip", "list", "--format=json").stdout)
    }
    assert not installed & {"litestar", "python-gitlab", "uvicorn", "langchain", "mcp"}
    question = "how do I rotate the GitLab token?"
    hits = json.loads(
        run("okf-client", "search", question, "--source", "agent-dev-guide", "--json").stdout
    )
    assert hits[0]["id"] == "guides/rotating-tokens"
    for command, extra in ((("okf-syncer", "serve"), "syncer"), (("okf-client", "mcp"), "mcp")):
        refused = run(*command, check=False)
        assert refused.returncode != 0
        assert "Traceback" not in refused.stderr
        assert f"[{extra}]" in refused.stderr

    install(run, f"{wheel}[syncer]")
    assert run("okf-syncer", "demo", "--once").stdout.count("<knowledge>") == 3


def test_a_git_url_installs_and_runs_the_demo(run):
    install(run, f"okf-sync[syncer] @ git+file://localhost{ROOT}")
    assert run("okf-syncer", "demo", "--once").stdout.count("<knowledge>") == 3
