"""`ssegate demo`."""

import itertools
import os
import random
import secrets
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import click
import httpx

from app.cli.serve import address_of, prepare
from app.server.process import start

SETTINGS = """
[server]
admin_key = "{admin_key}"
shutdown_timeout = 1
[store]
path = "ssegate.db"
[clients.research]
budget_usd = 20
[clients.support]
budget_usd = 5
user_from = "body"
[aliases]
steady = ["demo/overloaded", "demo/text"]
[prices."demo/*"]
input = 15
output = 75
"""
PEOPLE = [
    {"client": "research", "name": "notebooks", "budget_usd": 2},
    {"client": "research", "name": "nightly-evals"},
    {"client": "support", "name": "help-desk", "budget_usd": 1},
]
USUAL = ["demo/text", "demo/text", "demo/tool"] * 5
MODELS = ["steady", "demo/continued", *USUAL, *USUAL, "demo/cut"]
KEPT_VARIABLES = ("SSEGATE_SERVER__HOST", "SSEGATE_SERVER__PORT")


@click.command()
def demo() -> None:
    """Run a gateway with its console and some traffic to the demo upstream. It keeps nothing."""
    with tempfile.TemporaryDirectory(prefix="ssegate-demo-") as folder:
        admin_key = secrets.token_hex(16)
        (config := Path(folder, "config.toml")).write_text(SETTINGS.format(admin_key=admin_key))
        _forget_settings_in_variables()
        source, listener = prepare(config)
        address = address_of(source.settings, listener)
        click.echo(
            f"The console is at  {address}/admin/\nIts admin key is   {admin_key}\n\n"
            f"A script sends requests to the demo upstream until you press Ctrl-C. The log is {folder}/log."
        )
        with Path(folder, "log").open("wb") as log:  # Its lines would push the key off the screen.
            os.dup2(log.fileno(), sys.stderr.fileno())
        threading.Thread(target=_send_traffic, args=(address, admin_key), daemon=True).start()
        start.serve(source, listener)


def _forget_settings_in_variables() -> None:
    """They could name a real store or upstream. Only the address to listen on is kept."""
    for name in list(os.environ):
        if name.upper().startswith("SSEGATE_") and name not in KEPT_VARIABLES:
            del os.environ[name]


def _send_traffic(address: str, admin_key: str) -> None:
    with httpx.Client(base_url=address, timeout=60, trust_env=False) as http, suppress(httpx.TransportError):
        as_admin = {"authorization": f"Bearer {admin_key}"}
        keys = [
            http.post("/admin/api/keys", json=fields, headers=as_admin).json()["key"] for fields in PEOPLE
        ]
        for model in itertools.cycle(MODELS):
            messages = [{"role": "user", "content": "Hello. " * random.randrange(1, 200)}]
            body = {
                "model": model,
                "stream": True,
                "messages": messages,
                "user": f"visitor-{random.randrange(4)}",
            }
            headers = {"authorization": f"Bearer {random.choice(keys)}", "x-ssegate-tag": "demo"}
            http.post("/v1/chat/completions", json=body, headers=headers)
            time.sleep(random.uniform(0, 0.6))
