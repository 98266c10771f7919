"""The pages of the admin API's usage."""

import json
from types import SimpleNamespace

import pytest
from msgspec import msgpack
from starlette.requests import Request

from adapters.errors import RequestError
from app.admin import api
from app.admin.slow_reads import SlowReads
from app.store import counts, open_store
from app.store.counts.model import Counters, Labels, Report, Settlement
from tests.support.stores import anyio_backend, place  # noqa: F401

pytestmark = pytest.mark.anyio

NAMES = ["", "a", "a b", "a\0", "B", "é", "\uffff", "🌍", "z"]


@pytest.mark.parametrize("limit", [1, 2, 4])
async def test_each_row_comes_once_while_spend_grows(place, limit, monkeypatch):  # noqa: F811
    monkeypatch.setattr(api, "ROWS_READ", 5)
    admin = SimpleNamespace(store=open_store(place.settings), reads=SlowReads())

    async def spend(number, teams, names):
        labels = [Labels("2026-03-14", team, name, "", "", "a/m") for team in teams for name in names]
        settlement = Settlement([(each, Counters(cost=number)) for each in labels], msgpack.encode([]))
        await counts.report(admin.store, Report("worker", number, 0, settlement=settlement))

    async def page(after, by="client,key"):
        query = f"period=2026-03&by={by}&limit={limit}&after={after}".encode()
        return json.loads(
            (await api.list_usage(admin, Request({"type": "http", "query_string": query}))).body
        )

    await spend(1, "xy", NAMES)
    pages = [await page("")]
    while pages[-1]["next"]:
        await spend(len(pages) + 1, "xy", [NAMES[-len(pages) % len(NAMES)]])
        pages.append(await page(pages[-1]["next"]))
    with pytest.raises(RequestError, match="the page before"):
        await page(pages[0]["next"], by="key")
    await admin.store.close()
    found = sorted((row["client"], row["key"] or "") for each in pages for row in each["data"])
    assert found == sorted((team, name) for team in "xy" for name in NAMES)
