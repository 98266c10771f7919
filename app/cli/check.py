"""`ssegate check`."""

from pathlib import Path

import click

from app.cli.config import config_option, describe_routes, settings_from


@click.command()
@config_option
def check(config: Path | None) -> None:
    """Validate the settings and list the upstreams, with keys hidden."""
    settings = settings_from(config)
    keys = len(settings.server.client_keys) + sum(len(client.keys) for client in settings.clients.values())
    count = keys if settings.has_client_keys else "none"  # With 0, it asks for a key and knows none.
    click.echo("\n".join([*describe_routes(settings), f"Client keys: {count}", *settings.notes]))
    source = f"{config} and the environment" if config else "the environment (no --config was given)"
    click.echo(f"The settings from {source} are valid.")
