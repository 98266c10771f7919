"""The `ssegate` command."""

import platform
import ssl
from importlib import import_module
from keyword import iskeyword

import click

# Each is a function in the module of its name.
COMMANDS = ["serve", "check", "demo", "keys", "usage", "probe", "inspect", "replay", "redact", "import"]
# OpenSSL is named because its version decides what a new connection to a vendor costs.
RUNTIME = f"Python {platform.python_version()}, {' '.join(ssl.OPENSSL_VERSION.split()[:2])}"


class Commands(click.Group):
    """Imports a command only when it is asked for, so that `serve` carries none of the others' weight."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        return getattr(import_module(f"{__name__}.{name}"), name) if cmd_name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ssegate", message=f"ssegate %(version)s ({RUNTIME})")
def main() -> None:
    """Turn any LLM vendor's stream into one clean stream in the client's own API."""
