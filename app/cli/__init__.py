"""The `ssegate` command."""

from importlib import import_module

import click

from app.cli.version import version_option

# Each is a function in the module of its name.
COMMANDS = ["serve", "check", "usage", "probe", "inspect", "replay", "redact"]


class Commands(click.Group):
    """Imports a command only when it is asked for, so that `serve` carries none of the others' weight."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@version_option
def main() -> None:
    """Turn any LLM vendor's stream into one clean stream in the client's own API."""
