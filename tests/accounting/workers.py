"""A worker's accounting, with requests that a test begins and ends."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from adapters.deltas import Usage
from adapters.errors import GatewayError
from app.accounting.accounts import Accounts
from app.accounting.ledger import Ledger
from app.observability.record import Record
from app.results import AttemptResult
from app.settings.clients import Limits
from app.settings.root import Settings
from app.store import open_store
from app.store.outage import Outage
from app.upstream.caller import Caller

ROUTE = SimpleNamespace(targets=[SimpleNamespace(upstream=SimpleNamespace(name="local"), model="m")])
CENT = 10**7  # As the store counts. It is the price of any token.


def settings(store=None, price=10_000, on_failure="allow", **clients):
    return Settings(
        upstreams={"local": {"vendor": "openai-compatible", "base_url": "http://127.0.0.1:9/v1"}},
        prices={"local/m": {"input": price, "output": price}, "local/cheap": {"input": 1, "output": 1}},
        store=store and store | {"on_failure": on_failure},
        clients={name: {"keys": [f"key-of-{name}"], **limits} for name, limits in clients.items()},
    )


def a_key(name, client="team", **limits):
    return Caller(client, key_id=name, key_name=name, key_limits=Limits(**limits))


def answered(prompt, completion):
    fields = {"upstream": "local", "vendor": "openai-compatible", "model": "m", "started": 0, "ended": 1}
    return AttemptResult(**fields, status=200, request_bytes=400, usage=Usage(prompt, completion))


class Worker:
    def __init__(self, store, settings):
        self.ledger = Ledger(store, Outage("limits"))
        self.apply(settings)

    def apply(self, settings):
        self.ledger.apply(settings.clients)
        self.accounts = Accounts(settings, self.ledger)

    async def ask(self, caller="team", cents=1, meanwhile=None, prompt=1, token_limit=0, **labels):
        """The refusal, if there is one."""
        caller = caller if isinstance(caller, Caller) else Caller(caller)
        record = Record("chat", client=caller.name, key=caller.key_name, **labels)

        async def work():
            await (meanwhile() if meanwhile else asyncio.sleep(0))
            record.attempts.append(answered(prompt, cents - prompt))

        try:
            await self.accounts.charge_for(work, caller, record, ROUTE, prompt, token_limit)
        except GatewayError as refusal:
            return refusal
        return None

    @asynccontextmanager
    async def open_request(self, *given, **named):
        has_begun, may_end = asyncio.Event(), asyncio.Event()

        def meanwhile():
            has_begun.set()
            return may_end.wait()

        request = asyncio.create_task(self.ask(*given, meanwhile=meanwhile, **named))
        request.add_done_callback(lambda _: has_begun.set())
        await has_begun.wait()
        assert not request.done(), request.result()
        yield
        may_end.set()
        await request

    async def usage(self, caller="team"):
        """Once the store is there."""
        async with asyncio.timeout(20):
            while True:
                try:
                    return await self.accounts.usage(caller if isinstance(caller, Caller) else Caller(caller))
                except GatewayError:
                    await asyncio.sleep(0.05)


@asynccontextmanager
async def a_worker(settings):
    store = open_store(settings.store)
    worker = Worker(store, settings)
    try:
        yield worker
    finally:
        await worker.ledger.close()
        await store.close()
