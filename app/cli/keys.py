"""`ssegate keys`."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import time
from typing import Any, TypeVar

import click
from structlog.typing import FilteringBoundLogger as Logger

from adapters.errors import GatewayError
from adapters.json_values import Json, without_surrogates
from app.cli.config import config_option, settings_from
from app.cli.errors import UnusableInput
from app.keys.fields import STATES, time_text
from app.keys.issuer import Issuer
from app.keys.ring import Keyring
from app.observability.log import command_log
from app.settings.store import SET_A_STORE
from app.store import open_store
from app.store.base import StoreError
from app.store.keys.model import PAGE, Key

Result = TypeVar("Result")

UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
HEADINGS = ("ID", "Client", "Name", "State", "Expires", "Spent", "Budget")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the admin API gives it.")


@click.group()
def keys() -> None:
    """Issue, list and revoke keys in the store. No gateway needs to run."""


def _expiry(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    if span := re.fullmatch(r"(\d{1,5})([mhdw])", text := text.strip().lower()):
        return time_text(int(time()) + int(span[1]) * UNITS[span[2]])
    if re.fullmatch(r"\d{4}-\d\d-\d\d.*", text):
        return text if text[10:] else f"{text}T00:00:00Z"
    raise click.BadParameter("give a span such as 90d, 12h or 2w, or a date such as 2027-03-14.")


def _models(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


@keys.command()
@click.argument("client")
@click.argument("name")
@config_option
@click.option(
    "--expires", "expires_at", callback=_expiry, help="After a span such as 90d, or at a date, in UTC."
)
@click.option(
    "--models", callback=_models, help="What it may ask for, with commas, within what its client may."
)
@click.option("--budget-usd", type=float, help="What it may spend in each period.")
@click.option("--budget-period", help="`month` (the default), `week` or `day`.")
@click.option("--requests-per-minute", type=int)
@click.option("--tokens-per-minute", type=int)
@click.option("--max-open-requests", type=int)
@click.option("--digest", help="Bring over another gateway's key, by its SHA-256 in hex.")
@json_option
def create(config: Path | None, as_json: bool, **fields: Any) -> None:
    """Issue a key of CLIENT, and print its secret. That is shown only this once."""

    async def work(issuer: Issuer, log: Logger) -> Json:
        return await issuer.show_new(*await issuer.issue(without_surrogates(fields), log))

    key = _run(config, work)
    if as_json:
        click.echo(json.dumps(key, indent=2))
        return
    click.echo(f"Issued {key['id']} to {key['name']!r} of {key['client']}.", err=True)
    if "key" in key:  # Alone on standard output, so that a script can take it.
        click.echo(key["key"])


@keys.command("list")
@config_option
@click.option("--client", default="", help="Only this client's keys.")
@click.option("--search", default="", help="Only keys whose name holds this.")
@click.option("--state", type=click.Choice(STATES, case_sensitive=False))
@json_option
def list_keys(config: Path | None, client: str, search: str, state: str | None, as_json: bool) -> None:
    """List the keys, the newest first."""

    async def work(issuer: Issuer, log: Logger) -> list[tuple[Key, Json]]:
        found, before = list[tuple[Key, Json]](), None
        while True:
            page, before = await issuer.search(PAGE, before, client, search, state or "")
            found += zip(page, await issuer.show(page), strict=True)
            if not before:
                return found

    found = _run(config, work)
    if as_json:
        click.echo(json.dumps([fields for _, fields in found], indent=2))
    else:
        click.echo(_table([_row(*each) for each in found]) if found else "No keys.")


@keys.command()
@click.argument("key_id", metavar="ID")
@config_option
@json_option
def revoke(config: Path | None, key_id: str, as_json: bool) -> None:
    """Revoke a key for good. Running gateways refuse it within two seconds."""

    async def work(issuer: Issuer, log: Logger) -> list[Json]:
        return await issuer.show([await issuer.revoke(key_id.strip(), log)])

    [key] = _run(config, work)
    click.echo(json.dumps(key, indent=2) if as_json else f"Revoked {key['name']!r} of {key['client']}.")


def _run(config: Path | None, work: Callable[[Issuer, Logger], Awaitable[Result]]) -> Result:
    settings = settings_from(config)
    if not settings.store:
        raise UnusableInput(f"store: there is none, and keys are kept in one. {SET_A_STORE}")

    async def with_store() -> Result:
        store, log = open_store(settings.store), command_log(settings.server.log_format).bind(via="command")
        try:
            return await work(Issuer(settings, store, Keyring(store)), log)
        finally:
            await store.close()

    try:
        return asyncio.run(with_store())
    except GatewayError as error:
        raise UnusableInput(error.message) from None
    except StoreError as error:
        raise click.ClickException(f"the store has failed: {error}") from None


def _row(key: Key, fields: Json) -> tuple[str, ...]:
    name = repr(key.name)[1:-1]  # It could hold a terminal's control codes.
    budget = (
        "" if fields["budget_usd"] is None else f"${fields['budget_usd']:,.2f} a {fields['budget_period']}"
    )
    expires = (fields["expires_at"] or "")[:10]
    return key.id, key.client, name, key.state(time()), expires, f"${fields['spent_usd']:,.2f}", budget


def _table(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (HEADINGS, *rows))
