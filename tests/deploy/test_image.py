"""The Dockerfile, built and run by buildah in a chroot. That has the host's network, so it binds loopback."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.deploy.tools import DEPLOY, ROOT, accepts, free_port, run, running
from tests.server.wire import ask, bearer, is_whole, open_stream, play_paused
from tests.support.admin import ADMIN_KEY, check_console_is_served
from tests.support.gateway import ENVIRONMENT, wait_for

CACHE = ROOT / ".cache/deploy"
STORE = CACHE / "images"
BUILDAH = ["buildah", "--storage-driver=vfs", f"--root={STORE}/root", f"--runroot={STORE}/run"]
ISOLATION = "--isolation=chroot"
DATA = "/var/lib/ssegate"
KEYS = {"SSEGATE_SERVER__CLIENT_KEYS": "team-key"}


def buildah(*arguments):
    return run(*BUILDAH, *arguments).strip()


def stand_in_base():
    container = buildah("from", "scratch")
    buildah("add", container, CACHE / "rootfs.tar", "/")
    buildah("config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", container)
    buildah("commit", "--rm", container, "localhost/base")
    return "localhost/base"


class Container:
    """buildah runs neither entry point nor health check by itself, so they are read from the image."""

    def __init__(self, image):
        self.config = json.loads(buildah("inspect", "--type=image", image))["Docker"]["config"]
        self.name = buildah("from", "--pull-never", image)
        self.root = Path(buildah("mount", self.name))
        # Now the user can write only in DATA, as under a read-only root.
        for folder in ("tmp", "var/tmp"):
            (self.root / folder).chmod(0o755)

    def command(self, words, env, *options):
        variables = [f"--env={name}={value}" for name, value in env.items()]
        return [*BUILDAH, "run", ISOLATION, *variables, *options, self.name, "--", *words]

    def is_healthy(self, env):
        kind, *words = self.config["Healthcheck"]["Test"]
        assert kind == "CMD"
        return subprocess.run(self.command(words, env), capture_output=True).returncode == 0

    @contextmanager
    def serving(self, log, env, *options):
        port = free_port()
        env = env | {"SSEGATE_SERVER__HOST": "127.0.0.1", "SSEGATE_SERVER__PORT": port}
        command = self.command(self.config["Entrypoint"] + self.config["Cmd"], env, *options)
        with (
            log.open("wb") as out,
            running(*command, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=out, stderr=out) as runner,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", headers=bearer("team-key"), trust_env=False
            ) as http,
        ):
            wait_for(lambda: runner.poll() is not None or accepts(port), 60)
            assert runner.poll() is None, log.read_text()
            server = next(p for p in psutil.Process(runner.pid).children(True) if p.name() == "ssegate")
            try:
                yield SimpleNamespace(http=http, env=env, server=server, runner=runner)
            finally:
                with suppress(psutil.NoSuchProcess):
                    server.terminate()


@pytest.fixture(scope="module")
def container():
    assert shutil.which("buildah") and os.geteuid() == 0, "this needs buildah, and root"
    shutil.rmtree(STORE, ignore_errors=True)
    base = os.environ.get("BASE") or stand_in_base()
    # Behind a proxy with its own CA, pip in the build trusts what the host does.
    bundle = os.environ.get("SSL_CERT_FILE")
    trust = [f"--volume={bundle}:/etc/ssl/certs/ca-certificates.crt:ro"] if bundle else []
    buildah("bud", ISOLATION, "--format=docker", *trust, f"--build-arg=BASE={base}", "--tag=ssegate", ROOT)
    yield Container("localhost/ssegate")
    shutil.rmtree(STORE)


def test_it_has_every_extra_at_its_pinned_version(container):
    installed = run(*container.command(["pip", "freeze"], {})).lower().split()
    pinned = (ROOT / "requirements.txt").read_text().split()
    for name in ("botocore", "google-auth", "azure-identity", "opentelemetry-sdk"):
        assert next(pin for pin in pinned if pin.startswith(f"{name}==")) in installed


def test_it_names_its_runtime_and_has_no_compiler(container):
    print(version := run(*container.command(["ssegate", "--version"], {})))
    assert ", OpenSSL 3." in version
    assert not list(container.root.glob("usr/bin/*cc"))


def test_the_embedded_store_keeps_the_spend_over_a_restart(container, tmp_path):
    env = KEYS | {
        "SSEGATE_STORE__PATH": f"{DATA}/ssegate.db",
        "SSEGATE_PRICES": '{"demo/*": {"input": 1, "output": 1}}',
    }
    spent = []
    for _ in range(2):
        with container.serving(tmp_path / "log", env) as gateway:
            assert is_whole(ask(gateway, "demo/text").text)
            spent.append(gateway.http.get("/v1/usage").json()["spent_usd"])
            gateway.server.terminate()
            assert gateway.runner.wait(30) == 0
    assert spent[1] == pytest.approx(2 * spent[0]) and spent[0] > 0


def test_it_serves_the_console(container, tmp_path):
    env = KEYS | {"SSEGATE_STORE__PATH": f"{DATA}/console.db", "SSEGATE_SERVER__ADMIN_KEY": ADMIN_KEY}
    with container.serving(tmp_path / "log", env) as gateway:
        check_console_is_served(gateway.http)


def test_without_keys_it_refuses_to_listen_beyond_loopback(container):
    done = subprocess.run(container.command(["ssegate", "check"], {}), capture_output=True, text=True)
    assert done.returncode == 2
    assert "SSEGATE_SERVER__CLIENT_KEYS" in done.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_set_up_by_variables_it_serves_as_no_root_and_drains_on_sigterm(
    container, upstream, tmp_path, workers
):
    env = KEYS | {
        "SSEGATE_SERVER__WORKERS": workers,
        "SSEGATE_UPSTREAMS__MAIN__VENDOR": "openai-compatible",
        "SSEGATE_UPSTREAMS__MAIN__BASE_URL": upstream.url,
    }
    go_on, log = play_paused(upstream), tmp_path / "log"
    with container.serving(log, env) as gateway, open_stream(gateway) as read:
        assert gateway.server.uids().effective == 10001
        assert gateway.server.parent().name() not in ("sh", "bash")
        assert container.is_healthy(gateway.env | {"HTTP_PROXY": "http://127.0.0.1:1"})
        gateway.server.terminate()
        wait_for(lambda: "shutting_down" in log.read_text())
        go_on.set()
        assert is_whole(read())
        assert gateway.runner.wait(30) == 0
    assert not container.is_healthy(gateway.env)
    assert {"listening", "request"} <= {json.loads(line)["event"] for line in log.read_text().splitlines()}
    assert run("find", container.root, "-xdev", "-user", "10001", "!", "-path", f"*{DATA}*") == ""


def test_it_is_set_up_by_a_mounted_file(container, tmp_path):
    env = {"SSEGATE_CONFIG": "/etc/ssegate/config.toml", "TEAM_KEYS": "team-key"}
    mount = f"--volume={DEPLOY / 'config.toml'}:{env['SSEGATE_CONFIG']}:ro"
    with container.serving(tmp_path / "log", env, mount) as gateway:
        assert is_whole(ask(gateway, "demo/text").text)
        assert ask(gateway, "demo/text", bearer("another")).status_code == 401
        gateway.server.terminate()
        assert gateway.runner.wait(30) == 0
