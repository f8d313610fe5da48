"""Builds Dockerfiles with buildah and runs their images, with no engine and no registry."""

import ast
import contextlib
import json
import os
import shlex
import ssl
import subprocess
import sys
from pathlib import Path

from tests.support.service_tools import installed, run

BASE = "localhost/base"


class Images:
    """A store of its own in `folder`. BASE is Debian with Python, in place of the slim image."""

    def __init__(self, folder):
        self._folder = folder
        self._store = ("--root", folder / "store", "--runroot", folder / "run")
        container = self._buildah("from", "scratch")
        self._buildah("add", "--quiet", container, installed("base-rootfs"), "/")
        self._buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", container)
        self._buildah("commit", "--quiet", "--rm", container, BASE)

    def build(self, name, context, *options):
        options += ("--isolation", "chroot", "--pull-never", "--build-arg", f"BASE={BASE}")
        # Docker's format, since OCI images have no health check.
        options += ("--format", "docker", "--tag", name, *self._host_pip())
        self._buildah("build", *options, context)
        config = json.loads(self._buildah("inspect", "--type", "image", name))["Docker"]["config"]
        return Image(config, Path(self._buildah("mount", self._buildah("from", name))))

    def _host_pip(self):
        """Lends the build this machine's pip settings, the files they name, and its CAs."""
        listed = run(sys.executable, "-m", "pip", "config", "list").splitlines()
        pairs = [line.split("=", 1) for line in listed]
        # Variables come first in the list, and win.
        settings = {key.split(".")[-1]: ast.literal_eval(value) for key, value in reversed(pairs)}
        settings.pop("cache-dir", None)
        settings.setdefault("cert", ssl.get_default_verify_paths().cafile or "")
        file = self._folder / "pip.conf"
        file.write_text("[global]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items() if v))
        yield f"--volume={file}:/etc/pip.conf:ro"
        words = {word.removeprefix("file://") for word in " ".join(settings.values()).split()}
        for path in map(Path, sorted(words)):
            if path.is_absolute() and path.exists():
                # An index's pages link to files beside its own folder.
                lent = path.parent if path.name == "simple" else path
                yield f"--volume={lent}:{lent}:ro"

    def _buildah(self, *arguments):
        return run("buildah", *self._store, "--storage-driver", "vfs", *arguments).strip()


class Image:
    """Runs commands as an engine would: as the image's user, with its variables and folder."""

    def __init__(self, config, root):
        self.config, self.root = config, root

    def output(self, command, variables=None, stdin=""):
        with self.running(command, variables) as process:
            output, _ = process.communicate(stdin, timeout=60)
        return process.returncode, output

    @contextlib.contextmanager
    def running(self, command, variables=None, volumes=None):
        """The root is read-only, /tmp too, which `buildah run` cannot do. The network is ours."""
        steps = [["mount", "--bind", "-o", "ro", self.root, self.root]]
        for inside, outside in (volumes or {}).items():
            steps.append(["mount", "--bind", outside, f"{self.root}{inside}"])
        # An engine always sets HOME, to / for a user that the image does not know.
        environment = ["HOME=/", *self.config["Env"]]
        environment += [f"{name}={value}" for name, value in (variables or {}).items()]
        enter = ["chroot", f"--userspec={self.config['User']}", "--groups=", self.root]
        start = ["env", "-i", "-C", self.config["WorkingDir"] or "/", *environment, *command]
        steps.append(["exec", *enter, *start])
        script = " && ".join(shlex.join(map(os.fspath, step)) for step in steps)
        with subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()
