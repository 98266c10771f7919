"""`ssegate usage`."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from app.accounting import periods
from app.cli.config import config_option, settings_from
from app.cli.errors import UnusableInput
from app.settings.store import SET_A_STORE, StoreSettings
from app.store import counts, open_store
from app.store.base import StoreError
from app.store.counts.model import NANO, Spend

HEADINGS = ("Client", "Model", "Requests", "Prompt tokens", "Completion tokens", "Spent")


def _period(context: click.Context, option: click.Parameter, text: str) -> str:
    if (text := text.strip().lower()) in ("month", "day"):
        return periods.current(text)
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}-\d\d(-\d\d)?", text):
            periods.end_of(text)  # Which refuses a date that the calendar lacks.
            return text
    raise click.BadParameter("give `month`, `day`, a month such as 2026-03 or a day such as 2026-03-14.")


@click.command()
@config_option
@click.option(
    "--period",
    default="month",
    callback=_period,
    help="This `month` (the default) or `day`, or one such as 2026-03 or 2026-03-14, in UTC.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
def usage(config: Path | None, period: str, as_json: bool) -> None:
    """Print each client's requests, tokens and spend by model."""
    if not (store := settings_from(config).store):
        raise UnusableInput(f"store: there is none, so no usage has been kept. {SET_A_STORE}")
    if store.path and not store.path.exists():
        raise UnusableInput(
            f"store.path: {store.path} does not exist. The gateway creates it when it starts."
        )
    try:
        spends = sorted(asyncio.run(_read(store, period)), key=lambda s: (s.client, -s.cost, s.model))
    except StoreError as error:
        raise click.ClickException(f"the store cannot be read: {error}") from None
    if as_json:
        click.echo(json.dumps([_fields(spend) for spend in spends], indent=2))
    else:
        click.echo(f"Usage in {period} (UTC)\n{_table(spends)}" if spends else f"No usage in {period} (UTC).")


async def _read(settings: StoreSettings, period: str) -> Sequence[Spend]:
    store = open_store(settings)
    try:
        return await counts.spend(store, period)
    finally:
        await store.close()


def _fields(spend: Spend) -> dict[str, object]:
    return {
        "period": spend.period,
        "client": spend.client or None,
        "model": spend.model,
        "requests": spend.requests,
        "prompt_tokens": spend.prompt_tokens,
        "completion_tokens": spend.completion_tokens,
        "spent_usd": spend.cost / NANO if spend.cost or not spend.unpriced else None,
        "unpriced_attempts": spend.unpriced,
    }


def _dollars(cost: int, unpriced: int) -> str:
    if unpriced and not cost:
        return "unknown"
    return f"{'over ' if unpriced else ''}${cost / NANO:,.4f}"


def _table(spends: list[Spend]) -> str:
    # A model's name comes from a client, and could hold a terminal's control codes.
    names = [(spend.client or "(no name)", repr(spend.model)[1:-1]) for spend in spends] + [("Total", "")]
    counts = [(s.requests, s.prompt_tokens, s.completion_tokens, s.cost, s.unpriced) for s in spends]
    total = map(sum, zip(*counts, strict=True))
    rows = [HEADINGS] + [
        (*name, *(f"{count:,}" for count in numbers), _dollars(cost, unpriced))
        for name, (*numbers, cost, unpriced) in zip(names, [*counts, total], strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if at < 2 else '>'}{widths[at]}}" for at, cell in enumerate(row))
        for row in rows
    )
