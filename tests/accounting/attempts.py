"""Settings and attempts for the tests of cost and limits."""

from contextlib import asynccontextmanager

from adapters.deltas import Usage
from app.accounting.accounts import Accounts
from app.accounting.ledger import Ledger
from app.results import AttemptResult
from app.settings.root import Settings
from app.store import open_store
from app.store.outage import Outage

UPSTREAMS = {
    "local": {"vendor": "openai-compatible", "base_url": "http://127.0.0.1:9/v1"},
    "claude": {"vendor": "anthropic", "api_key": "unused"},
    "router": {"vendor": "openrouter", "api_key": "unused"},
    "relay": {"vendor": "openai-compatible", "base_url": "https://api.deepseek.com"},
}
# A completion token costs a cent.
PRICES = {"local/m": {"input": 0, "output": 10_000}}


def settings(store=None, prices=PRICES, on_failure="allow", **clients):
    return Settings(
        upstreams=UPSTREAMS,
        prices=prices,
        store=store and store | {"on_failure": on_failure},
        clients={name: {"keys": [f"key-of-{name}"], **limits} for name, limits in clients.items()},
    )


@asynccontextmanager
async def ledger_for(settings):
    store = open_store(settings.store)
    ledger = Ledger(store, Outage("limits"))
    try:
        yield ledger
    finally:
        await ledger.close()
        await store.close()


def accounts_on(ledger, settings):
    ledger.apply(settings.clients)
    return Accounts(settings, ledger)


@asynccontextmanager
async def a_worker(settings):
    async with ledger_for(settings) as ledger:
        yield accounts_on(ledger, settings)


def attempt(target="local/m", usage=None, **fields):
    upstream, _, model = target.partition("/")
    usual = {"vendor": UPSTREAMS[upstream]["vendor"], "status": 200, "request_bytes": 400}
    return AttemptResult(upstream=upstream, model=model, started=0, ended=1, usage=usage, **usual | fields)


def cents(count):
    return [attempt(usage=Usage(1, count))]
