"""Limits and budgets, for workers that share a store."""

import asyncio
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import AsyncExitStack, closing
from datetime import date
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from adapters.errors import GatewayError
from app.accounting import ledger, periods, refusals, reports
from app.accounting.accounts import Accounts, token_limit_of
from app.accounting.allowance import Allowance
from app.keys import ring
from app.keys.issuer import Issuer
from app.observability.log import log
from app.server import worker as worker_process
from app.settings.clients import Limits
from app.settings.root import Settings
from app.store import counts, open_store
from app.store.counts.model import Second, Standing, Tally
from app.store.sqlite import SqliteStore
from app.upstream.caller import Caller
from tests.accounting.workers import CENT, ROUTE, a_key, a_worker, settings
from tests.support.stores import Sqlite, Valkey, needs_valkey, switchable_address

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("clean_environment")]


@pytest.fixture
async def start():
    async def start_worker(place, **more):
        return await stack.enter_async_context(a_worker(settings(place and place.fields, **more)))

    async with AsyncExitStack() as stack:
        yield start_worker


async def spent(worker, caller="team"):
    return (await worker.usage(caller))["spent_usd"]


async def is_unavailable(worker):
    try:
        await worker.accounts.usage(Caller("team"))
    except GatewayError as error:
        return error.code == "store_unavailable"
    return False


async def test_a_burst_admits_exactly_the_limit(place, start):
    worker = await start(place, team={"requests_per_minute": 5}, other={"requests_per_minute": 5})
    refused = [refusal for refusal in await asyncio.gather(*(worker.ask() for _ in range(40))) if refusal]
    assert len(refused) == 35
    for refusal in refused:
        assert (refusal.status, refusal.code) == (429, "rate_limit_exceeded")
        assert "`team`" in refusal.message and "requests_per_minute" in refusal.message
        assert 50 <= int(refusal.headers["retry-after"]) <= 60
    assert await worker.ask("other") is None


async def test_busy_workers_admit_exactly_the_limit(shared_place, start):
    workers = [await start(shared_place, team={"requests_per_minute": 700}) for _ in range(4)]
    chance, answers = random.Random(1), []
    while len(answers) < 750:
        some, size = chance.sample(workers, chance.randint(1, 3)), chance.randint(1, 80)
        answers += await asyncio.gather(*(chance.choice(some).ask() for _ in range(size)))
    assert answers.count(None) == 700


async def test_a_place_is_free_for_another_worker_as_soon_as_its_request_ends(shared_place, start):
    one, two = [await start(shared_place, team={"max_open_requests": 1}) for _ in range(2)]
    async with one.open_request():
        assert "max_open_requests" in (await two.ask()).message
    assert [await worker.ask() for worker in (two, one) * 3] == [None] * 6


async def test_a_refused_request_uses_up_nothing(place, start):
    worker = await start(place, team={"max_open_requests": 1, "requests_per_minute": 2})
    async with worker.open_request():
        assert all([await worker.ask() for _ in range(3)])
    assert await worker.ask() is None


async def test_a_request_that_is_cancelled_while_it_waits_keeps_no_place(shared_place, start):
    worker, other = [await start(shared_place, team={"max_open_requests": 1}) for _ in range(2)]
    for turns in range(1, 14):
        waiting = asyncio.create_task(worker.ask())
        for _ in range(turns):
            await asyncio.sleep(0.0001 * (turns % 2))
        waiting.cancel()
        await asyncio.wait([waiting])
        await worker.usage()
        assert await other.ask() is None
        await other.usage()


async def test_a_request_that_is_cancelled_as_it_is_admitted_keeps_no_place(start, monkeypatch):
    worker, report = await start(None, team={"max_open_requests": 1}), counts.report

    async def report_and_cancel(store, sent):
        verdicts = await report(store, sent)
        if sent.wishes:
            asyncio.get_running_loop().call_soon(asking.cancel)
        return verdicts

    monkeypatch.setattr(counts, "report", report_and_cancel)
    await asyncio.wait([asking := asyncio.create_task(worker.ask())])
    assert asking.cancelled() and await worker.ask() is None


async def test_a_place_for_a_body_or_a_count_is_open_and_uses_up_nothing_else(shared_place, start):
    limits = {"max_open_requests": 1, "requests_per_minute": 1}
    one, two = [await start(shared_place, team=limits, free={}) for _ in range(2)]
    assert await one.accounts.take_place(Caller("free")) is None
    place = await one.accounts.take_place(Caller("team"), asks_store=True)
    for worker, asks_store in [(one, False), (two, True)]:
        with pytest.raises(GatewayError, match="max_open_requests"):
            await worker.accounts.take_place(Caller("team"), asks_store=asks_store)
    for each in (place, place, await one.accounts.take_place(Caller("team"), may_refuse=False)):
        each.release()
    assert await one.ask() is None


async def test_tokens_are_limited_after_the_fact(place, start):
    worker = await start(place, team={"tokens_per_minute": 100})
    assert [await worker.ask(cents=60) for _ in range(2)] == [None, None]
    refusal = await worker.ask()
    assert "tokens_per_minute" in refusal.message and 50 <= int(refusal.headers["retry-after"]) <= 60


async def test_a_busy_client_stops_at_its_budget(shared_place, start):
    worker = await start(shared_place, team={"budget_usd": 3, "budget_period": "day"})
    answers = [await worker.ask() for _ in range(310)]
    assert answers.count(None) == 300
    assert (answers[-1].code, answers[-1].headers) == ("insufficient_quota", {"x-should-retry": "false"})
    usage = await worker.usage()
    assert (usage["spent_usd"], usage["budget_usd"]) == (3, 3) and usage["resets_at"] in answers[-1].message


@pytest.mark.parametrize(("token_limit", "admitted"), [(3999, 4), (4095, 3), (10**6, 3), (None, 3)])
async def test_a_burst_stops_at_what_its_open_requests_reserve(shared_place, start, token_limit, admitted):
    workers = [await start(shared_place, team={"budget_usd": 121}) for _ in range(2)]
    decided, may_end = [], asyncio.Event()

    def note(outcome=None):
        decided.append(outcome)
        if len(decided) == 20:
            may_end.set()
        return may_end

    async def ask(worker):
        if refusal := await worker.ask(meanwhile=lambda: note().wait(), token_limit=token_limit):
            note((refusal.code, refusal.headers["retry-after"]))

    await asyncio.gather(*map(ask, workers * 10))
    assert Counter(decided) == {None: admitted, ("rate_limit_exceeded", "1"): 20 - admitted}
    assert await workers[0].ask(token_limit=token_limit) is None


async def test_a_request_must_pass_its_keys_limits_and_its_clients(shared_place, start):
    worker = await start(shared_place, team={"budget_usd": 0.05})
    ada, bob = a_key("ada", budget_usd=0.02, budget_period="week"), a_key("bob")
    answers = [await worker.ask(key) for key in [ada] * 3 + [bob] * 4]
    assert [answer and answer.message.partition(" has ")[0] for answer in answers] == [
        *(None, None, "The key `ada` of the client `team`"),
        *(None, None, None, "The client `team`"),
    ]
    usage = await worker.usage(ada)
    assert (usage["spent_usd"], usage["key"]["spent_usd"], usage["key"]["budget_usd"]) == (0.05, 0.02, 0.02)
    assert date.fromisoformat(usage["key"]["resets_at"][:10]).weekday() == 0
    assert (await worker.usage(bob))["key"]["spent_usd"] == 0.03


@pytest.mark.parametrize("length", periods.LENGTHS)
async def test_a_budget_lasts_for_its_period_and_then_begins_again(shared_place, start, monkeypatch, length):
    period = periods.current(length)
    end = periods.end_of(period).timestamp()
    worker = await start(shared_place, team={"budget_usd": 1, "budget_period": length})
    await worker.ask(cents=100)
    monkeypatch.setattr(periods, "time", lambda: end - 1)
    assert await worker.ask()
    monkeypatch.setattr(periods, "time", lambda: end)
    assert await worker.ask() is None


async def test_requests_that_come_together_share_a_call_to_the_store(start, monkeypatch):
    calls, take = [], SqliteStore.take
    monkeypatch.setattr(SqliteStore, "take", lambda *given: calls.append(1) or take(*given))
    worker = await start(None, team={"requests_per_minute": 10**6})
    assert not any(await asyncio.gather(*(worker.ask() for _ in range(300))))
    assert len(calls) < 5


@pytest.mark.parametrize(
    ("limit", "own", "wait"), [(6, 0, 11), (4, 0, 32), (6, 2, 32), (1, 0, 60), (2, 2, 60)]
)
def test_retry_after_lasts_until_enough_requests_have_left_the_minute(limit, own, wait):
    team = Allowance("team", "", Limits(requests_per_minute=limit))
    window = [Second(1010.2, 2, 0), Second(1030.9, 3, 0), Second(1060.4, 1, 0)]
    team.hear(team.claim(False), Standing(0, window, Tally()), now=7, stores_now=1000.5)
    team.count(7, own, 0, 0)
    assert refusals.past_limit(team, "requests", 7).headers == {"retry-after": str(wait)}


async def test_a_reload_keeps_the_counts_and_open_requests_keep_their_prices(place, start):
    worker = await start(place, team={"requests_per_minute": 2}, late={})
    await worker.ask()
    async with worker.open_request(), worker.open_request("late"):
        limits = {"team": {"requests_per_minute": 3}, "late": {"max_open_requests": 1}}
        worker.apply(settings(place.fields, price=0, **limits))
        assert [bool(await worker.ask(client)) for client in ("team", "team", "late")] == [False, True, True]
    assert await spent(worker) == 0.02


@pytest.mark.parametrize("on_failure", ["allow", "refuse"])
async def test_an_outage_loses_no_spend_and_counts_none_twice(shared_place, start, on_failure):
    worker = await start(shared_place, on_failure=on_failure, team={"budget_usd": 0.04}, free={})
    await worker.ask()
    with shared_place.hung():
        answers = [await worker.ask() for _ in range(4)]
        assert await worker.ask("free") is None
    codes = {"allow": [None, None, None, "insufficient_quota"], "refuse": ["store_unavailable"] * 4}
    assert [answer and answer.code for answer in answers] == codes[on_failure]
    assert await spent(worker) == (0.04 if on_failure == "allow" else 0.01)
    assert await spent(await start(shared_place, team={}), "free") == 0.01


async def test_a_budget_that_another_worker_spent_stays_spent_in_an_outage(tmp_path, start):
    one, two = [await start(Sqlite(tmp_path), team={"budget_usd": 1}, other={}) for _ in range(2)]
    await one.ask(cents=100)
    await one.usage(), await two.usage("other")
    Sqlite(tmp_path).path.unlink()
    assert await is_unavailable(two)
    assert (await two.ask()).code == "insufficient_quota"


async def test_a_keys_budget_stays_spent_in_an_outage_for_a_worker_that_never_served_it(
    tmp_path, start, monkeypatch
):
    monkeypatch.setattr(ring, "KEYS_PER_TURN", 2)
    its_settings = settings((place := Sqlite(tmp_path)).fields, team={})
    one, two = await start(place, team={}), worker_process.Worker(its_settings)
    async with two.cleanup:
        two.apply(its_settings)
        for name in ("ada", "bob", "eve"):
            await Issuer(its_settings, two.store, two.keyring).issue(
                {"client": "team", "name": name, "budget_usd": 1}, log
            )
        await two.read_keys()
        for name in ("ada", "eve"):
            await two.follow_some_budgets()
            await one.ask(a_key(name, budget_usd=1), cents=100)
        await one.usage()
        await two.follow_some_budgets(), await two.follow_some_budgets()

        one.accounts = Accounts(its_settings, two.ledger)  # From here on, the second worker is asked.
        await one.usage()
        place.path.unlink()
        assert await is_unavailable(one)
        refusals = [await one.ask(a_key(name, budget_usd=1)) for name in ("ada", "bob", "eve")]
    assert [each and each.code for each in refusals] == ["insufficient_quota", None, "insufficient_quota"]


async def test_the_store_hears_of_a_request_without_limits_before_the_next_settlement(start, monkeypatch):
    monkeypatch.setattr(ledger, "TICK", 1000)
    worker, told = await start(None, team={}), asyncio.Queue()
    await worker.usage()
    report = counts.report
    monkeypatch.setattr(counts, "report", lambda store, sent: told.put_nowait(sent) or report(store, sent))
    async with worker.open_request(prompt=3, cents=5), asyncio.timeout(1):
        assert [wish.estimate[1].cost for wish in (await told.get()).wishes] == [3 * CENT]
    assert await spent(worker) == 0.05


async def test_an_idle_keys_budget_stays_spent_in_an_outage(tmp_path, start, monkeypatch):
    monkeypatch.setattr(ledger, "WINDOW", 0)
    worker, ada = await start(place := Sqlite(tmp_path), team={}), a_key("ada", budget_usd=1)
    await worker.ask(ada, cents=100)
    await worker.usage()
    with monkeypatch.context() as for_a_moment:
        for_a_moment.setattr(ledger, "HEARTBEAT", 0)
        await worker.usage()
    place.path.unlink()
    assert await is_unavailable(worker)
    assert (await worker.ask(ada)).code == "insufficient_quota"


async def test_clients_budgets_are_read_in_turns(tmp_path, start, monkeypatch):
    monkeypatch.setattr(ledger, "BUDGETS_PER_HEARTBEAT", 1)
    clients = {name: {"budget_usd": 1} for name in ("team", "other")}
    one, two = [await start(place := Sqlite(tmp_path), **clients) for _ in range(2)]
    await one.ask("team", cents=100), await one.ask("other", cents=100), await one.usage()
    with monkeypatch.context() as for_a_moment:
        for_a_moment.setattr(ledger, "HEARTBEAT", 0)
        await two.usage(), await two.usage()
    place.path.unlink()
    assert await is_unavailable(two)
    assert [(await two.ask(name)).code for name in clients] == ["insufficient_quota"] * 2


async def test_a_new_limit_counts_the_requests_that_other_workers_have_open(shared_place, start):
    one, two = [await start(shared_place, team={}) for _ in range(2)]
    async with one.open_request():
        await one.usage()
        for worker in (one, two):
            worker.apply(settings(shared_place.fields, team={"max_open_requests": 1}))
        await one.usage()
        assert "max_open_requests" in (await two.ask()).message


async def test_a_worker_that_stops_with_spend_in_an_unanswered_report_says_so(tmp_path, capsys):
    async with a_worker(settings((place := Sqlite(tmp_path)).fields, team={})) as worker:
        await worker.usage()
        await worker.ask()
        place.path.unlink()
    assert "spend_not_stored" in capsys.readouterr().out


async def test_a_request_reserves_the_price_of_its_dearest_target(start, tmp_path, monkeypatch):
    worker = await start(Sqlite(tmp_path), team={"budget_usd": 1})
    [dear] = ROUTE.targets
    monkeypatch.setattr(ROUTE, "targets", [SimpleNamespace(upstream=dear.upstream, model="cheap"), dear])
    async with worker.open_request(token_limit=100):
        assert "open requests" in (await worker.ask()).message


@pytest.mark.parametrize(
    ("params", "limit"), [({}, None), ({"max_tokens": 5}, 5), ({"max_completion_tokens": 5, "n": 3}, 15)]
)
def test_the_token_limit_covers_all_choices(params, limit):
    assert token_limit_of(SimpleNamespace(params=params)) == limit


async def test_a_worker_that_was_taken_for_killed_holds_its_places_again(tmp_path, start):
    one, two = [await start(place := Sqlite(tmp_path), team={"max_open_requests": 1}) for _ in range(2)]
    async with one.open_request():
        await one.usage()
        with closing(sqlite3.connect(place.path, timeout=20, isolation_level=None)) as database:
            database.execute("UPDATE living_workers SET lease_until = 0")
        await two.ask()
        await one.usage(), await one.usage()
        assert "max_open_requests" in (await two.ask()).message


async def test_a_removed_file_is_an_outage_until_one_is_there_again(tmp_path, start):
    worker = await start(place := Sqlite(tmp_path), team={"budget_usd": 9})
    await worker.ask()
    await worker.usage()
    with closing(sqlite3.connect(place.path)) as database:
        database.execute("VACUUM INTO ?", (str(backup := tmp_path / "backup"),))
    for file in tmp_path.glob("ssegate.db*"):
        file.unlink()
    assert await worker.ask() is None
    assert await is_unavailable(worker) and not place.path.exists()
    shutil.move(backup, place.path)
    assert await spent(worker) == 0.02


async def test_a_backup_is_not_opened_with_the_log_of_the_file_that_it_replaced(tmp_path, start):
    worker = await start(place := Sqlite(tmp_path), team={"budget_usd": 9})
    await worker.usage()
    with closing(sqlite3.connect(place.path)) as database:
        database.execute("VACUUM INTO ?", (str(backup := tmp_path / "backup"),))
    await worker.ask()
    await worker.usage()
    backup.replace(place.path)
    assert await is_unavailable(worker)
    for file in tmp_path.glob("ssegate.db-*"):
        file.unlink()
    assert await spent(worker) == 0


async def test_a_damaged_row_is_an_outage_until_it_is_deleted(tmp_path, start):
    worker = await start(place := Sqlite(tmp_path), team={"budget_usd": 9})
    await worker.ask()
    with closing(sqlite3.connect(place.path, timeout=20, isolation_level=None)) as database:
        database.execute("UPDATE accounts SET state = x'c1'")
        assert await worker.ask() is None
        assert await is_unavailable(worker)
        database.execute("DELETE FROM accounts")
    assert await spent(worker) == 0.02


@needs_valkey
async def test_spend_follows_a_failover(tmp_path):
    (tmp_path / "second").mkdir()
    with Valkey(tmp_path, "--repl-diskless-sync-delay", "0") as first, Valkey(tmp_path / "second") as second:
        second.follow(first)
        async with (
            switchable_address(first.port) as address,
            a_worker(settings({"url": address.url}, team={"budget_usd": 0.03})) as worker,
        ):
            await worker.ask()
            assert await spent(worker) == 0.01
            await asyncio.to_thread(first.fail_over_to, second)
            address.port = second.port
            assert [await worker.ask() for _ in range(2)] == [None, None]
            assert await spent(worker) == 0.03
            assert (await worker.ask()).code == "insufficient_quota"
        assert second.command("HGET", f"ssegate:spent:{periods.current('day')}", "team") == b"%d" % (3 * CENT)


async def test_spend_is_written_without_being_asked_for_and_at_the_end(shared_place):
    store = open_store(shared_place.settings)
    async with a_worker(settings(shared_place.fields)) as worker, asyncio.timeout(20):
        await worker.ask(None)
        while await counts.spent(store, [("", [periods.current("day")])]) != [CENT]:
            await asyncio.sleep(0.05)
        await worker.ask(None)
    [row] = await reports.rows(store, periods.current("month"))
    assert (row["client"], row["model"], row["requests"], row["spent_usd"]) == (None, "local/m", 2, 0.02)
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
