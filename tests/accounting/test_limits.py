"""Limits and budgets, for workers that share a store."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack

import pytest
from pydantic import ValidationError

from adapters.errors import GatewayError
from app.accounting import allowance, periods, refusals
from app.settings.clients import ClientSettings
from app.settings.root import Settings
from app.store import counts, open_store
from app.store.counts.model import Second, Standing
from app.store.sqlite import SqliteStore
from tests.accounting.attempts import a_worker, accounts_on, cents, ledger_for, settings

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("clean_environment")]


@pytest.fixture
async def start():
    async def start_worker(place, **more):
        return await stack.enter_async_context(a_worker(settings(place and place.fields, **more)))

    async with AsyncExitStack() as stack:
        yield start_worker


async def ask(worker, client="team", cost=1):
    """The refusal, if there is one."""
    try:
        ticket = await worker.admit(client)
    except GatewayError as refusal:
        return refusal
    await asyncio.sleep(0)
    worker.settle(ticket, cents(cost))
    return None


async def spent(worker, client="team"):
    async with asyncio.timeout(20):
        while True:
            try:
                return (await worker.usage(client))["spent_usd"]
            except GatewayError:
                await asyncio.sleep(0.05)


async def test_a_burst_admits_exactly_the_limit(place, start):
    worker = await start(place, team={"requests_per_minute": 5}, other={"requests_per_minute": 5})
    refused = [refusal for refusal in await asyncio.gather(*(ask(worker) for _ in range(40))) if refusal]
    assert len(refused) == 35
    for refusal in refused:
        assert (refusal.status, refusal.code) == (429, "rate_limit_exceeded")
        assert "`team`" in refusal.message and "requests_per_minute" in refusal.message
        assert 50 <= int(refusal.headers["retry-after"]) <= 60
    assert await ask(worker, "other") is None


@pytest.mark.parametrize("seed", range(3))
async def test_busy_workers_admit_exactly_the_limit(shared_place, start, seed):
    workers = [await start(shared_place, team={"requests_per_minute": 700}) for _ in range(4)]
    chance, answers = random.Random(seed), []
    while len(answers) < 700:  # Each burst goes to some of them, while the others sit on their spare permits.
        some, size = chance.sample(workers, chance.randint(1, 3)), chance.randint(1, 80)
        answers += await asyncio.gather(*(ask(chance.choice(some)) for _ in range(size)))
    answers += await asyncio.gather(*map(ask, workers))
    assert answers.count(None) == 700


async def test_open_requests_never_pass_the_limit(shared_place, start):
    workers = [await start(shared_place, team={"max_open_requests": 20}) for _ in range(3)]
    chance, now_open = random.Random(1), Counter()

    async def client(pause):
        for _ in range(20):
            worker = chance.choice(workers)
            try:
                ticket = await worker.admit("team")
            except GatewayError:
                continue
            now_open["now"] += 1
            now_open["most"] = max(now_open["most"], now_open["now"])
            await asyncio.sleep(chance.random() * pause)
            now_open["now"] -= 1
            worker.settle(ticket, cents(1))

    await asyncio.gather(
        *(client(0.002) for _ in range(4))
    )  # Few enough for each worker to get spare places.
    await asyncio.gather(*(client(0.06) for _ in range(40)))
    assert now_open["most"] == 20


async def test_a_place_is_free_for_another_worker_as_soon_as_its_request_ends(shared_place, start):
    one, two = [await start(shared_place, team={"max_open_requests": 1}) for _ in range(2)]
    ticket = await one.admit("team")
    assert "max_open_requests" in (await ask(two)).message
    one.settle(ticket, [])
    assert [await ask(worker) for worker in (two, one) * 10] == [None] * 20


async def test_a_refused_request_uses_up_nothing(place, start):
    worker = await start(place, team={"max_open_requests": 1, "requests_per_minute": 2})
    ticket = await worker.admit("team")
    assert all([await ask(worker) for _ in range(3)])
    worker.settle(ticket, [])
    assert await ask(worker) is None


async def test_a_request_that_is_cancelled_while_it_waits_keeps_no_place(place, start):
    worker = await start(place, team={"max_open_requests": 1})
    for turns in range(1, 30):
        waiting = asyncio.create_task(worker.admit("team"))
        for _ in range(turns):
            await asyncio.sleep(0.0001 * (turns % 2))
        if not waiting.cancel():
            worker.settle(waiting.result(), [])
        await asyncio.wait([waiting])
        assert await ask(worker) is None


async def test_tokens_are_limited_after_the_fact(place, start):
    worker = await start(place, team={"tokens_per_minute": 100})
    assert [await ask(worker, cost=60) for _ in range(2)] == [None, None]
    refusal = await ask(worker)
    assert "tokens_per_minute" in refusal.message and 50 <= int(refusal.headers["retry-after"]) <= 60


async def test_a_busy_client_stops_at_its_budget(shared_place, start):
    worker = await start(shared_place, team={"budget_usd": 3, "budget_period": "day"})
    answers = [await ask(worker) for _ in range(310)]
    assert answers.count(None) == 300
    assert (answers[-1].code, answers[-1].headers) == ("insufficient_quota", {"x-should-retry": "false"})
    usage = await worker.usage("team")
    assert (usage["spent_usd"], usage["budget_usd"]) == (3, 3) and usage["resets_at"] in answers[-1].message


async def test_a_budget_begins_again_with_its_period(shared_place, start, monkeypatch):
    worker = await start(shared_place, team={"budget_usd": 1})
    await ask(worker, cost=100)
    assert await ask(worker)
    monkeypatch.setattr(periods, "time", periods.end_of(periods.current("month")).timestamp)
    assert await ask(worker) is None


async def test_a_busy_client_seldom_asks_the_store(start, monkeypatch):
    reports, report = [], SqliteStore.take
    monkeypatch.setattr(SqliteStore, "take", lambda *given: reports.append(1) or report(*given))
    limits = {"requests_per_minute": 10**6, "tokens_per_minute": 10**9, "max_open_requests": 50}
    worker = await start(None, team=limits)
    assert not any([await ask(worker) for _ in range(3000)])
    assert len(reports) < 100


async def test_what_happens_during_a_report_sets_off_no_other_if_its_answer_will_do(start, monkeypatch):
    reports, report = [], SqliteStore.take

    async def slow_report(*given):
        reports.append(1)
        await asyncio.sleep(0.01)
        return await report(*given)

    monkeypatch.setattr(SqliteStore, "take", slow_report)
    worker = await start(None, team={"requests_per_minute": 10**6})

    async def client():
        for _ in range(200):
            assert await ask(worker) is None
            await asyncio.sleep(random.random() * 0.005)

    began = time.monotonic()
    await asyncio.gather(*(client() for _ in range(16)))
    assert len(reports) < 15 + (time.monotonic() - began) / allowance.TICK * 3


@pytest.mark.parametrize(
    ("limit", "unreported", "wait"), [(6, 0, 11), (4, 0, 31), (6, 2, 31), (1, 0, 60), (2, 2, 60)]
)
def test_retry_after_lasts_until_enough_requests_have_left_the_minute(limit, unreported, wait):
    window = [Second(1010.2, 2, 0), Second(1030.9, 3, 0), Second(1060.4, 1, 0)]
    standing = Standing(0, 0, 0, False, False, 0, now=1000.5, window=window)
    limits = ClientSettings(keys=["k"], requests_per_minute=limit)
    assert refusals.requests("team", limits, standing, unreported)().headers == {"retry-after": str(wait)}


def test_a_claim_says_how_long_ago_its_last_request_was_admitted(monkeypatch):
    team = allowance.Allowance("team", ClientSettings(keys=["k"], requests_per_minute=1))
    monkeypatch.setattr(allowance, "monotonic", iter([1, 2, 7, 8]).__next__)
    team.enter()
    team.enter()
    assert [team.claim().age, team.claim().age] == [5, 0]


async def test_a_reload_keeps_the_counts_and_open_requests_keep_their_prices(place):
    before = settings(place.fields, team={"requests_per_minute": 2}, late={})
    limits = {"team": {"requests_per_minute": 3}, "late": {"max_open_requests": 1}}
    after = settings(place.fields, {"local/m": {"input": 0, "output": 1}}, **limits)
    async with ledger_for(before) as ledger:
        old = accounts_on(ledger, before)
        await ask(old)
        tickets = [await old.admit(client) for client in ("team", "late")]
        new = accounts_on(ledger, after)
        assert [bool(await ask(new, client)) for client in ("team", "team", "late")] == [False, True, True]
        assert [old.settle(ticket, cents(1)).dollars for ticket in tickets] == [0.01] * 2


@pytest.mark.parametrize("on_failure", ["allow", "refuse"])
async def test_an_outage_loses_no_spend_and_counts_none_twice(shared_place, start, on_failure):
    worker = await start(shared_place, on_failure=on_failure, team={"budget_usd": 9}, free={})
    ticket = await worker.admit("team")
    with shared_place.hung():
        worker.settle(ticket, cents(1))
        answers = [await ask(worker) for _ in range(3)]
        assert await ask(worker, "free") is None
    if on_failure == "refuse":
        assert [(answer.status, answer.code) for answer in answers] == [(503, "store_unavailable")] * 3
    assert await spent(worker) == (0.04 if on_failure == "allow" else 0.01)
    assert await spent(await start(shared_place, team={}), "free") == 0.01
    assert await ask(worker) is None


async def test_spend_is_written_without_being_asked_for_and_at_the_end(shared_place):
    store = open_store(shared_place.settings)
    async with a_worker(settings(shared_place.fields)) as worker, asyncio.timeout(20):
        await ask(worker, None)
        while not await counts.spent(store, periods.current("day"), ""):
            await asyncio.sleep(0.05)
        await ask(worker, None)
    [spend] = await counts.spend(store, periods.current("month"))
    assert (spend.model, spend.requests, spend.completion_tokens, spend.cost) == ("local/m", 2, 2, 2 * 10**7)
    await store.close()


@pytest.mark.parametrize(
    "fields",
    [
        {"clients": {"team": {"keys": ["k"], "budget_usd": 0}}},
        {"clients": {"team": {"keys": ["k"], "max_open_requests": 1}}, "server": {"workers": 2}},
        {"resume": {"keep": 1}, "server": {"workers": 2}},
    ],
)
def test_what_needs_a_store_says_so(fields):
    with pytest.raises(ValidationError, match=r"Add a \[store\]"):
        Settings(**fields)
