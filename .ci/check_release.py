"""Fails unless each release tag given equals `v` and the package's version."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
expected = f"v{project['version']}"
for tag in sys.argv[1:]:
    if tag != expected:
        sys.exit(f"The tag {tag} should be {expected}. Retag, or change pyproject.toml's version.")
