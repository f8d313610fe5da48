"""The programs that `.ci/install-services` installs."""

import contextlib
import shutil
import subprocess

import httpx

from tests.support.deployment import DEPLOY
from tests.support.model_servers import SERVICES
from tests.support.waiting import eventually, free_port


def installed(name):
    """A path in the services folder, or a program on PATH."""
    path = SERVICES / name
    found = path if path.exists() else shutil.which(name)
    if not found:
        raise FileNotFoundError(f"{name} is missing. Run .ci/install-services to install it.")
    return found


def run(program, *arguments, **options):
    """The program's output. If it fails, so does the test, with all that it wrote."""
    command = [installed(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{program} failed:\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


@contextlib.contextmanager
def nginx(folder, ports):
    """Balances over the replicas on `ports`, and yields two URLs.

    The first is deploy/nginx's configuration, which picks a replica for each request. The second
    picks one for each connection, as a Kubernetes Service does.
    """
    address, stream_address = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    servers = "".join(f"server 127.0.0.1:{port} max_fails=0;" for port in ports)
    site = (DEPLOY / "nginx/okf-syncer.conf").read_text().replace("127.0.0.1:8000", address)
    for number, port in enumerate(ports):
        site = site.replace(f"syncer-{number}.example.com:8080", f"127.0.0.1:{port}")
    buffers = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    folder.mkdir()
    (folder / "nginx.conf").write_text(
        f"load_module {installed('debian/usr/lib/nginx/modules/ngx_stream_module.so')};\n"
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {buffers}\n{site}}}\n"
        f"stream {{ upstream replicas {{ random; {servers} }}\n"
        f"server {{ listen {stream_address}; proxy_pass replicas; }} }}\n"
    )
    log = folder / "error.log"
    program = installed("debian/usr/sbin/nginx")
    server = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", log])

    def answers():
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/healthz", trust_env=False).is_success

    try:
        eventually(answers)
        yield f"http://{address}", f"http://{stream_address}"
    finally:
        server.kill()
        server.wait()
