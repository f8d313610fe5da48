"""Real Ollama and llama.cpp servers on loopback, as `.ci/install-models` installs them."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.support.waiting import eventually, free_port

# Resolved at import, because each test gets a cache folder of its own.
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
SERVICES = Path(os.environ.get("OKF_SERVICES_DIR") or _CACHE / "okf-sync-services").resolve()

EMBEDDING_MODEL = "all-MiniLM-L6-v2"
RERANK_MODEL = "ms-marco-MiniLM-L6-v2"
CHAT_MODEL = "SmolLM2-135M-Instruct"

_START_SECONDS = 90
_BERT_CONTEXT = ("--ctx-size", "512", "--ubatch-size", "512")


@contextlib.contextmanager
def ollama_server(port=None, threads=1):
    """Serves EMBEDDING_MODEL under that name. Give `port` to bring a stopped server back."""
    program, weights = _installed("ollama/bin/ollama"), _weights(EMBEDDING_MODEL)
    port = port or free_port()
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        recipe = Path(home, "Modelfile")
        recipe.write_text(f'FROM "{weights}"\nPARAMETER num_thread {threads}\n')
        with _running([program, "serve"], port, "/api/version", env) as url:
            create = [program, "create", EMBEDDING_MODEL, "--file", recipe]
            created = subprocess.run(create, env=env, capture_output=True, text=True)
            assert created.returncode == 0, created.stderr
            yield url


def llama_embedding_server():
    return _llama_server(EMBEDDING_MODEL, "--embeddings", *_BERT_CONTEXT)


def llama_rerank_server():
    """The protocol is real, but the converter drops a layer of this model: scores mean little."""
    return _llama_server(RERANK_MODEL, "--reranking", *_BERT_CONTEXT)


def llama_chat_server():
    """One slot, which reuses the prefix that a request shares with the one before it."""
    return _llama_server(CHAT_MODEL, "--ctx-size", "8192", "--cache-ram", "0")


def _llama_server(model, *options):
    port = free_port()
    command = [_installed("llama/bin/llama-server"), "--model", _weights(model), "--alias", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--offline", "--no-webui"]
    return _running([*command, "--threads", "1", "--parallel", "1", *options], port, "/health")


def _weights(model):
    return _installed(f"models/{model}.gguf")


def _installed(name):
    path = SERVICES / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing. Run .ci/install-models to install it.")
    return path


@contextlib.contextmanager
def _running(command, port, health_path, env=None):
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log:
        # A process group of its own, since Ollama runs each model in a child process.
        server = subprocess.Popen(command, env=env, stdout=log, stderr=log, process_group=0)

        def is_ready():
            assert server.poll() is None, Path(log.name).read_text(errors="replace")[-2000:]
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(url + health_path, trust_env=False).is_success

        try:
            eventually(is_ready, _START_SECONDS)
            yield url
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
