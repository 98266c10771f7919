"""`ssegate usage`."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

import click
from msgspec import json

from adapters.json_values import Json
from app.accounting import periods, reports
from app.cli.config import config_option, settings_from
from app.cli.errors import UnusableInput
from app.settings.store import SET_A_STORE, StoreSettings
from app.store import open_store
from app.store.base import StoreError

COUNTS = {"requests": "Requests", "prompt_tokens": "Prompt tokens", "completion_tokens": "Completion tokens"}


def _parsed_by(parse: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str], object]:
    def callback(context: click.Context, option: click.Parameter, text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


@click.command()
@config_option
@click.option(
    "--period",
    default="month",
    callback=_parsed_by(periods.parse),
    help="This `month` (the default), `week` or `day`, or one such as 2026-03, 2026-W11 or 2026-03-14.",
)
@click.option(
    "--by",
    default=",".join(reports.DEFAULT_GROUPING),
    show_default=True,
    callback=_parsed_by(reports.parse_grouping),
    help="Group by any of client, key, user, tag, model and day, with commas between them.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV in place of a table.")
def usage(config: Path | None, period: str, by: Sequence[str], as_json: bool, as_csv: bool) -> None:
    """Print requests, tokens and spend. Days are in UTC."""
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both.")
    if not (store := settings_from(config).store):
        raise UnusableInput(f"store: there is none, so no usage has been kept. {SET_A_STORE}")
    if store.path and not store.path.exists():
        raise UnusableInput(
            f"store.path: {store.path} does not exist. The gateway creates it when it starts."
        )
    try:
        rows = asyncio.run(_read(store, period, by))
    except StoreError as error:
        raise click.ClickException(f"the store cannot be read: {error}") from None
    if as_json:
        click.echo(json.format(json.encode(rows)))
    elif as_csv:
        click.echo(reports.as_csv(rows, by).encode(), nl=False)
    else:
        click.echo(f"Usage in {period} (UTC)\n{_table(rows, by)}" if rows else f"No usage in {period} (UTC).")


async def _read(settings: StoreSettings, period: str, by: Sequence[str]) -> list[Json]:
    store = open_store(settings)
    try:
        return await reports.rows(store, period, by)
    finally:
        await store.close()


def _table(rows: list[Json], by: Sequence[str]) -> str:
    total = {
        name: sum(row[name] or 0 for row in rows) for name in (*COUNTS, "spent_usd", "unpriced_attempts")
    }
    lines = [
        [*map(str.capitalize, by), *COUNTS.values(), "Spent"],
        *([*(_label(name, row[name]) for name in by), *_figures(row)] for row in rows),
        ["Total", *[""] * (len(by) - 1), *_figures(total)],
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if at < len(by) else '>'}{widths[at]}}" for at, cell in enumerate(line))
        for line in lines
    )


def _label(name: str, text: str | None) -> str:
    """A label comes from a client, and could hold a terminal's control codes."""
    if text is None:
        return "(no name)" if name == "client" else "(none)"
    return repr(text)[1:-1]


def _figures(row: Json) -> list[str]:
    dollars, is_partial = row["spent_usd"], row["unpriced_attempts"]
    spent = "unknown" if is_partial and not dollars else f"{'over ' if is_partial else ''}${dollars:,.4f}"
    return [*(f"{row[name]:,}" for name in COUNTS), spent]
