"""`ssegate serve`."""

import shlex
import signal
from pathlib import Path
from socket import socket

import click

from adapters.json_values import as_text
from app.cli.config import config_option, describe_routes
from app.cli.errors import UnusableInput
from app.observability.log import log, set_up_logging
from app.server.process import start
from app.server.process.supervisor import hold_stop_signals
from app.settings.base import SettingsError
from app.settings.root import DEMO, Settings
from app.settings.source import Source
from app.store import why_unusable


@click.command()
@config_option
def serve(config: Path | None) -> None:
    """Run the gateway. SIGHUP, or a change to its files, reloads the settings."""
    source, listener = prepare(config)
    _announce(source.settings, address_of(source.settings, listener))
    for note in source.settings.notes:
        log.warning("settings_note", note=note)
    start.serve(source, listener)


def prepare(config: Path | None) -> tuple[Source, socket]:
    """All that can stop the start with a message."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until the reloader has started.
    try:
        source = Source(config)
    except SettingsError as error:
        raise UnusableInput(str(error)) from None
    settings, server = source.settings, source.settings.server
    if settings.store and (why := why_unusable(settings.store)):
        raise UnusableInput(f"store: {why}")
    try:
        listener = start.listen(server)
    except OSError as error:
        advice = "Set `server.host` and `server.port`, or SSEGATE_SERVER__PORT."
        raise click.ClickException(f"cannot listen: {error.strerror}. {advice}") from None
    hold_stop_signals()
    set_up_logging(server.log_format)
    return source, listener


def address_of(settings: Settings, listener: socket) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.server.host, settings.server.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _announce(settings: Settings, address: str) -> None:
    routes, curl = describe_routes(settings), _curl(settings, address)
    if settings.server.log_format == "json":  # Whoever asks for JSON has a program read every line.
        log.info("listening", address=address, routes=[line.strip() for line in routes], example=curl)
    else:
        console = [f"The console is at {address}/admin/"] if settings.server.admin_key else []
        click.echo("\n".join([f"ssegate is listening on {address}", *console, *routes, "Try:", f"  {curl}"]))


def _curl(settings: Settings, address: str) -> str:
    body = {
        "model": _example_model(settings),
        "stream": True,
        "messages": [{"role": "user", "content": "Hello"}],
    }
    key = ' -H "Authorization: Bearer $KEY"' if settings.has_client_keys else ""
    json_type = "-H 'Content-Type: application/json'"
    return f"curl -N {address}/v1/chat/completions{key} {json_type} -d {shlex.quote(as_text(body))}"


def _example_model(settings: Settings) -> str:
    if settings.has_demo:
        return f"{DEMO}/text"
    aliases = (name for name in settings.aliases if "*" not in name)
    return next(aliases, f"{next(iter(settings.upstreams))}/MODEL")
