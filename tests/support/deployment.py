"""Reads the files of deploy/, and stands in for the mounts that they describe."""

from pathlib import Path

import yaml

from tests.support.files import write_files

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"

# The keys of the syncer's Secret, as the deployment guide has them made.
SECRETS = {
    "gitlab-token": "glpat-deployed-0123456789",
    "agent-tokens": "agent-token-0123456789",
    "monitor-token": "monitor-token-0123456789",
    "webhook-secret": "webhook-secret-0123456789",
}


def read_yaml(path):
    return list(yaml.safe_load_all((DEPLOY / path).read_text()))


def image_variables():
    """What the Dockerfile's ENV gives the syncer."""
    words = (ROOT / "Dockerfile").read_text().split()
    return dict(word.split("=", 1) for word in words if word.startswith("SYNCER_"))


def mounted(variables, mounts, folder):
    """Writes `mounts`, {path: files}, under `folder`, and points the variables there."""
    for path, files in mounts.items():
        write_files(f"{folder}{path}", files)
    return {
        name: f"{folder}{value}" if any(map(Path(value).is_relative_to, mounts)) else value
        for name, value in variables.items()
    }
