"""How ssegate and each peer is installed and started: default settings, on loopback, telemetry off."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from bench.tls import TRUSTED_FILE

HERE = Path(__file__).parent
CACHE = HERE.parent / ".cache" / "bench"
MODELS = {"anthropic": "claude-sonnet-4-5", "openai": "gpt-4o"}
KEY = "sk-bench-0123456789abcdef0123456789abcdef"


@dataclass(frozen=True)
class Launch:
    """A command to run in a scratch folder that holds `files`."""

    command: list[str]
    files: dict[str, str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Product:
    name: str
    launch: Callable[[int, str], Launch]  # From a free port and the upstream's address.
    install: Callable[[], str]  # Returns the version.
    model: str = "{protocol}"
    base_path: str = "/v1"
    protocols: tuple[str, ...] = tuple(MODELS)
    lighter_loads: dict[str, int] = field(default_factory=dict)  # By figure, for one that is too slow.


def ssegate(program: Path, settings: str, port: int, upstream: str) -> Launch:
    config = f"[server]\nport = {port}\n{settings}\n"
    for protocol, base_url in {"anthropic": upstream, "openai": f"{upstream}/v1"}.items():
        config += f'[upstreams.{protocol}]\nvendor = "{protocol}"\n'
        config += f'base_url = "{base_url}"\napi_key = "{KEY}"\n'
    return Launch([str(program), "serve", "--config", "config.toml"], {"config.toml": config})


def ssegate_at(program: Path, name: str = "ssegate", settings: str = "") -> Product:
    """`settings` are further tables of its file."""

    def version() -> str:
        return subprocess.check_output([program, "--version"], text=True).strip().removeprefix("ssegate ")

    return Product(name, partial(ssegate, program, settings), version, "{protocol}/{model}")


# The Rust gateway that TensorZero's wheel embeds. It picks its own port.
TENSORZERO_MAIN = """
import signal
from tensorzero.tensorzero import _start_http_gateway as start
gateway = start(config_file="config.toml", clickhouse_url=None, postgres_url=None, valkey_url=None,
                async_setup=False)
signal.pause()
"""


def tensorzero(port: int, upstream: str) -> Launch:
    config = "[gateway]\ndisable_pseudonymous_usage_analytics = true\nobservability.enabled = false\n"
    for protocol, model in MODELS.items():
        config += f'[models.{protocol}]\nrouting = ["only"]\n[models.{protocol}.providers.only]\n'
        config += f'type = "{protocol}"\nmodel_name = "{model}"\n'
        config += f'api_base = "{upstream}/v1/"\napi_key_location = "env::KEY"\n'
    command = [str(CACHE / "tensorzero/bin/python"), "-c", TENSORZERO_MAIN]
    return Launch(command, {"config.toml": config}, {"KEY": KEY})


# LiteLLM would otherwise download these as it starts.
LITELLM_TABLES = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"


def litellm(port: int, upstream: str) -> Launch:
    def route(protocol: str, base_url: str) -> object:
        params = {"model": f"{protocol}/{MODELS[protocol]}", "api_base": base_url, "api_key": KEY}
        return {"model_name": protocol, "litellm_params": params}

    return litellm_with(
        {"model_list": [route("anthropic", upstream), route("openai", f"{upstream}/v1")]}, port
    )


def litellm_with(config: dict[str, object], port: int) -> Launch:
    config = config | {"general_settings": {"master_key": KEY}, "litellm_settings": {"telemetry": False}}
    env = {f"LITELLM_LOCAL_{table}": "True" for table in LITELLM_TABLES.split()} | {"HF_HUB_OFFLINE": "1"}
    command = [str(CACHE / "litellm/bin/litellm"), "--config", "config.yaml"]
    return Launch(
        [*command, "--host", "127.0.0.1", "--port", str(port)], {"config.yaml": json.dumps(config)}, env
    )


def nginx(port: int, upstream: str) -> Launch:
    scheme, address = upstream.split("://")
    config = f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr warn;
        events {{ worker_connections 12000; }}
        http {{
            access_log off; client_body_buffer_size 256k; client_body_temp_path temp; proxy_temp_path temp;
            fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
            upstream model {{ server {address}; keepalive 256; }}
            server {{
                listen 127.0.0.1:{port} backlog=4096;
                location / {{
                    proxy_pass {scheme}://model; proxy_http_version 1.1; proxy_set_header Connection "";
                    proxy_buffering off; proxy_read_timeout 900s;
                    proxy_ssl_verify on; proxy_ssl_trusted_certificate {TRUSTED_FILE};
                    proxy_ssl_name localhost; proxy_ssl_protocols TLSv1.3;
                }}
            }}
        }}"""
    return Launch(["nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"], {"nginx.conf": config})


def nginx_version() -> str:
    return subprocess.check_output(["nginx", "-v"], stderr=subprocess.STDOUT, text=True).split("/")[1].strip()


def pip_install(name: str) -> str:
    """Into an environment of its own, unless that already has these pins."""
    pins, home = HERE / "peers" / f"{name}.txt", CACHE / name
    installed = home / pins.name
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {name} in {home}", file=sys.stderr)
        subprocess.check_call(["python3", "-m", "venv", "--clear", home])
        subprocess.check_call([home / "bin/pip", "install", "-q", "-r", pins])
        shutil.copy(pins, installed)
    [package] = distributions(name=name, path=[str(path) for path in home.glob("lib/*/site-packages")])
    return package.version


TENSORZERO = Product(
    "TensorZero",
    tensorzero,
    lambda: pip_install("tensorzero"),
    "tensorzero::model_name::{protocol}",
    base_path="/openai/v1",
)
LITELLM = Product(
    "LiteLLM",
    litellm,
    lambda: pip_install("litellm"),
    lighter_loads={"paced": 10, "burst": 2, "small": 64, "large": 16, "open": 50, "held": 200},
)
NGINX = Product("nginx", nginx, nginx_version, protocols=("openai",))  # The floor: it only moves bytes.

PEERS = {peer.name.lower(): peer for peer in (TENSORZERO, LITELLM, NGINX)}
