"""deploy/, as the tools that read it judge it."""

import json
import os
import re
import shutil
import signal
import subprocess
import tomllib
from contextlib import ExitStack

import pytest
import yaml
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import rsa
from redis import AuthenticationError

from tests.deploy.tools import DEPLOY, ROOT, free_port, run, running
from tests.server.wire import ask, bearer
from tests.support.admin import ADMIN_KEY, admin, in_history, issue
from tests.support.gateway import Gateway, wait_for
from tests.support.stores import Valkey

SERVER = tomllib.loads((DEPLOY / "config.toml").read_text())["server"]
DRAIN = SERVER["shutdown_delay"] + SERVER["shutdown_timeout"] + 5
IMAGE = f"ssegate:{tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}"


def write_keys(folder, key):
    example = (folder / "keys.env.example").read_text()
    (folder / "keys.env").write_text(example.replace("TEAM_KEYS=", f"TEAM_KEYS={key}"))


@pytest.fixture
def folder(tmp_path):
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("*.env"))
    write_keys(folder, "old,new")
    return folder


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """A real API server with no nodes, whose namespace holds pods to the `restricted` standard."""
    home = tmp_path_factory.mktemp("kubernetes")
    key = rsa.generate_private_key(65537, 2048)
    (home / "key").write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    (home / "tokens").write_text("token,admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    etcd = f"""etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}
        --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    server = f"""kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --cert-dir=. --token-auth-file=tokens --endpoint-reconciler-type=none
        --service-account-issuer=test --service-account-key-file=key --service-account-signing-key-file=key
        --service-cluster-ip-range=10.0.0.0/24"""
    client = f"""kubectl --server=https://127.0.0.1:{port} --token=token --certificate-authority=apiserver.crt
        --kubeconfig={os.devnull} --cache-dir=cache --warnings-as-errors""".split()

    def is_ready():
        return (
            subprocess.run([*client, "get", "namespace/default"], cwd=home, capture_output=True).returncode
            == 0
        )

    with ExitStack() as stack:
        log = stack.enter_context((home / "log").open("wb"))
        for command in (etcd, server):
            stack.enter_context(running(*command.split(), cwd=home, stdout=log, stderr=log))
        wait_for(is_ready, 120)
        run(*client, "label", "namespace/default", "pod-security.kubernetes.io/warn=restricted", cwd=home)
        yield lambda *arguments: run(*client, *arguments, cwd=home)


def dry_run(kubectl, folder, named=""):
    answer = kubectl("apply", "--dry-run=server", "--validate=strict", "-o", "json", "-k", folder)
    return {item["kind"]: item for item in json.loads(answer)["items"] if named in item["metadata"]["name"]}


def check_store(folder, command, url, host):
    """Valkey, started with a manifest's command, takes the manifest's URL and keeps spend over a crash."""
    assert command[0] == "valkey-server" and url.endswith(f"@{host}:6379")
    with Valkey(folder, "--appendonly", "no", *command[1:]) as valkey:
        env = {"SSEGATE_STORE__URL": url.replace(f"{host}:6379", f"127.0.0.1:{valkey.port}")}
        with Gateway('prices."demo/*" = { input = 1, output = 1 }', env) as gateway:
            ask(gateway, "demo/text")
            spent = wait_for(lambda: gateway.http.get("/v1/usage").json()["spent_usd"])
            valkey.stop(signal.SIGKILL)
            valkey.start()
            assert wait_for(lambda: gateway.http.get("/v1/usage").json().get("spent_usd")) == spent
        with pytest.raises(AuthenticationError):
            valkey.command("PING")


def test_kubernetes_takes_the_manifests_and_they_fit_together(kubectl, folder):
    made = dry_run(kubectl, folder)
    pod = made["Deployment"]["spec"]["template"]
    [container] = pod["spec"]["containers"]
    assert pod["spec"]["terminationGracePeriodSeconds"] >= DRAIN
    assert container["image"].endswith(IMAGE)
    assert container["envFrom"] == [{"secretRef": {"name": made["Secret"]["metadata"]["name"]}}]
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == made["ConfigMap"]["metadata"]["name"]
    assert made["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert made["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    scaled = made["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]
    assert scaled["name"] == made["Deployment"]["metadata"]["name"]


def test_kubernetes_can_bring_a_valkey_along(kubectl, folder):
    (folder / "kubernetes/valkey/password.env").write_text("VALKEY_PASSWORD=0123abcd\n")
    kustomization = folder / "kustomization.yaml"
    kustomization.write_text(kustomization.read_text().replace("# components:", "components:"))
    made = dry_run(kubectl, folder, "valkey")
    pod, gateway = (
        made["StatefulSet"]["spec"]["template"],
        dry_run(kubectl, folder)["Deployment"]["spec"]["template"],
    )
    policy, secret = made["NetworkPolicy"]["spec"], made["Secret"]["metadata"]["name"]
    assert (
        made["Service"]["spec"]["selector"]
        == policy["podSelector"]["matchLabels"]
        == pod["metadata"]["labels"]
    )
    assert policy["ingress"][0]["from"] == [{"podSelector": {"matchLabels": gateway["metadata"]["labels"]}}]

    [valkey] = pod["spec"]["containers"]
    # The password comes first, since a variable can name only those before it.
    password, url, config = gateway["spec"]["containers"][0]["env"]
    assert (url["name"], config["name"]) == ("SSEGATE_STORE__URL", "SSEGATE_CONFIG")
    assert (
        password["valueFrom"]["secretKeyRef"]["name"] == valkey["envFrom"][0]["secretRef"]["name"] == secret
    )
    url, *command = (
        text.replace("$(VALKEY_PASSWORD)", "0123abcd") for text in (url["value"], *valkey["args"])
    )
    check_store(folder, command, url, made["Service"]["metadata"]["name"])


def test_kubernetes_can_add_a_console_that_no_service_leads_to(kubectl, folder):
    (folder / "kubernetes/valkey/password.env").write_text("VALKEY_PASSWORD=0123abcd\n")
    (folder / "kubernetes/console/admin.env").write_text(f"ADMIN_KEY={ADMIN_KEY}\n")
    kustomization = folder / "kustomization.yaml"
    kustomization.write_text(kustomization.read_text().replace("#   components:", "components:"))
    answer = kubectl("apply", "--dry-run=server", "--validate=strict", "-o", "json", "-k", folder)
    made = {(item["kind"], item["metadata"]["name"]): item for item in json.loads(answer)["items"]}
    public, console = (
        made["Deployment", name]["spec"]["template"] for name in ("ssegate", "ssegate-console")
    )
    env, own = (
        {each["name"]: each for each in pod["spec"]["containers"][0]["env"]} for pod in (public, console)
    )
    assert ("Secret", own.pop("SSEGATE_SERVER__ADMIN_KEY")["valueFrom"]["secretKeyRef"]["name"]) in made
    assert own == env and "SSEGATE_STORE__HISTORY" in env
    assert console["spec"]["containers"][0]["image"] == public["spec"]["containers"][0]["image"]
    labels = console["metadata"]["labels"]
    assert labels not in [item["spec"]["selector"] for (kind, _), item in made.items() if kind == "Service"]
    assert {"podSelector": {"matchLabels": labels}} in made["NetworkPolicy", "ssegate-valkey"]["spec"][
        "ingress"
    ][0]["from"]
    assert made["NetworkPolicy", "ssegate-console"]["spec"] == {
        "podSelector": {"matchLabels": labels},
        "policyTypes": ["Ingress"],
    }


def test_a_new_key_changes_the_pod_and_so_starts_a_rolling_update(kubectl, folder):
    before = dry_run(kubectl, folder)["Deployment"]["spec"]["template"]
    write_keys(folder, "new")
    assert dry_run(kubectl, folder)["Deployment"]["spec"]["template"] != before


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [("readinessProbe", "readynessProbe", "unknown field"), ("drop: [ALL]", "drop: []", "PodSecurity")],
)
def test_the_dry_run_would_notice_a_mistake(kubectl, folder, old, new, complaint):
    manifest = folder / "kubernetes/deployment.yaml"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(AssertionError, match=complaint):
        dry_run(kubectl, folder)


def test_compose_takes_its_file_and_it_fits_nginx_and_the_drain(folder):
    services = yaml.safe_load(run("docker-compose", "config", cwd=folder))["services"]
    replicas = [service for service in services.values() if service["image"] == IMAGE]
    balanced = re.findall(r"server (\S+):8080", (folder / "nginx.conf").read_text())
    assert [replica["networks"]["default"]["ipv4_address"] for replica in replicas] == balanced
    assert len(replicas) == 2
    for replica in replicas:
        minutes, seconds = map(int, re.findall(r"\d+", replica["stop_grace_period"]))
        assert 60 * minutes + seconds >= DRAIN
        assert replica["environment"]["TEAM_KEYS"] == "old,new"


def test_compose_can_bring_a_valkey_along(folder):
    (folder / ".env").write_text("COMPOSE_FILE=compose.yaml:compose.valkey.yaml\nVALKEY_PASSWORD=0123abcd\n")
    services = yaml.safe_load(run("docker-compose", "config", cwd=folder))["services"]
    valkey, env = services["valkey"], services["a"]["environment"]
    assert env == services["b"]["environment"] and "SSEGATE_CONFIG" in env
    assert not valkey.keys() & {"ports", "environment"}
    check_store(folder, valkey["command"], env["SSEGATE_STORE__URL"], "valkey")


def test_compose_can_add_a_console_on_loopback_that_shows_the_other_replicas(folder):
    files = "compose.yaml:compose.valkey.yaml:compose.console.yaml"
    (folder / ".env").write_text(f"COMPOSE_FILE={files}\nVALKEY_PASSWORD=0123abcd\nADMIN_KEY={ADMIN_KEY}\n")
    services = yaml.safe_load(run("docker-compose", "config", cwd=folder))["services"]
    assert [port["host_ip"] for port in services["console"]["ports"]] == ["127.0.0.1"]
    assert (
        services["console"]["networks"]["default"]["ipv4_address"] not in (folder / "nginx.conf").read_text()
    )

    def replica(name):
        env = services[name]["environment"] | {"SSEGATE_SERVER__SHUTDOWN_DELAY": "0"}
        env["SSEGATE_STORE__URL"] = env["SSEGATE_STORE__URL"].replace(
            "valkey:6379", f"127.0.0.1:{valkey.port}"
        )
        return Gateway((folder / "config.toml").read_text(), env)

    with (
        Valkey(folder, *services["valkey"]["command"][1:]) as valkey,
        replica("console") as console,
        replica("a") as public,
    ):
        headers = bearer(issue(console, "ann")["key"])
        wait_for(lambda: public.http.get("/v1/usage", headers=headers).status_code == 200)
        assert in_history(console, ask(public, "demo/text", headers))["key"] == "ann"
        assert admin(public, "GET", "keys").status_code == 404


def test_the_dashboards_queries_are_promql(tmp_path):
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    queries = [re.sub(r"\$__\w+", "5m", target["expr"]) for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules").write_text(yaml.dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in run("promtool", "check", "rules", tmp_path / "rules")


def test_the_alerts_fire_when_they_should_and_not_before():
    run("promtool", "check", "rules", DEPLOY / "alerts.yaml")
    run("promtool", "test", "rules", ROOT / "tests/deploy/alert_cases.yaml")


def test_the_metrics_are_well_formed():
    with Gateway() as gateway:
        ask(gateway, "demo/text")
        metrics = gateway.http.get("/metrics").text
    run("promtool", "check", "metrics", input=metrics)
