"""One set of rules for limits and spend, whichever the store."""

import asyncio
import random
from collections import Counter
from types import SimpleNamespace

import pytest
from msgspec import msgpack

from app.accounting import reports
from app.store import counts, open_store
from app.store.base import StoreError
from app.store.counts import valkey
from app.store.counts.model import (
    Bounds,
    Claim,
    Counters,
    Labels,
    Report,
    Second,
    Settlement,
    Tally,
    Wish,
    add_to_window,
)
from tests.support.stores import Valkey, needs_valkey

pytestmark = pytest.mark.anyio

DAY, MONTH = "2026-03-14", "2026-03"


def spend(cost=1, client="team", key="", user="", tag="", model="a/m", day=DAY):
    return Labels(day, client, key, user, tag, model), Counters(requests=1, cost=cost)


def claim(account="team", used=(), holding=None, **bounds):
    return Claim(account, Bounds(**bounds), (MONTH,), [Second(*each) for each in used], holding or Tally())


def settlement(*spends, still_open=()):
    return Settlement(list(spends), msgpack.encode(still_open))


def wishes(count, claims=(0,), reserved=0):
    return [Wish(list(claims), reserved, spend(7))] * count


@pytest.fixture
def report(store):
    numbers = Counter()

    def send(worker, *claims, again=False, **fields):
        numbers[worker] += not again
        return counts.report(store, Report(worker, numbers[worker], 0, list(claims), **fields))

    return send


def obstacles(verdicts):
    return Counter(obstacle for _, _, obstacle in verdicts.refusals)


async def spent(store, account="team", periods=(MONTH,)):
    return (await counts.spent(store, [(account, periods)]))[0]


async def test_workers_admit_no_more_than_the_limit(report):
    assert not obstacles(await report("a", claim(requests=5), wishes=wishes(3)))
    assert (await report("b", claim(requests=5), wishes=wishes(3))).refusals == [(2, 0, "requests")]
    assert obstacles(await report("a", claim(used=[(60, 3, 0)], requests=5), wishes=wishes(1)))
    assert not obstacles(await report("c", claim("other", requests=5), wishes=wishes(5)))


async def test_a_place_is_held_until_its_request_ends(report):
    await report("a", claim(open=2), wishes=wishes(2))
    assert obstacles(await report("b", claim(open=2), wishes=wishes(1))) == {"open": 1}
    await report("a", claim(holding=Tally(open=1), open=2))
    assert obstacles(await report("b", claim(open=2), wishes=wishes(2))) == {"open": 1}


async def test_open_requests_reserve_the_budget_and_ended_ones_spend_it(report):
    assert obstacles(await report("a", claim(budget=35), wishes=wishes(9, reserved=10))) == {"reserved": 5}
    assert obstacles(await report("b", claim(budget=35), wishes=wishes(1))) == {"reserved": 1}
    await report("a", claim(holding=Tally(spent=20)), settlement=settlement(spend(15)))
    assert obstacles(await report("b", claim(budget=35), wishes=wishes(1))) == {"budget": 1}
    assert not obstacles(await report("b", claim(budget=36), wishes=wishes(1)))


async def test_a_request_that_one_account_refuses_counts_for_none(report):
    accounts = claim(requests=3), claim("team ada", requests=1)
    verdicts = await report("a", *accounts, wishes=wishes(5, (0, 1)) + wishes(3))
    assert verdicts.refusals == [*((place, 1, "requests") for place in (1, 2, 3, 4)), (7, 0, "requests")]


async def test_what_no_vendor_bills_needs_only_a_place(report):
    verdicts = await report("a", claim(budget=0, requests=1, open=3), wishes=[Wish([0])] * 4)
    assert obstacles(verdicts) == {"open": 1}
    assert not obstacles(await report("b", claim(requests=1), wishes=wishes(1)))


async def test_use_counts_until_its_time_by_the_workers_clock(store):
    used = [(1000 - 1, 9, 9), (1000 + 30, 2, 70), (1000 + 0.05, 1, 1)]
    verdicts = await counts.report(store, Report("a", 1, 1000, [claim(used=used)]))
    left = [each.until - verdicts.now for each in verdicts.standings[0].window]
    assert left == pytest.approx([0.05, 30], abs=1e-3)
    await asyncio.sleep(0.06)
    later = await counts.report(store, Report("b", 1, 5, [claim(tokens=70)], wishes(1)))
    assert [each.tokens for each in later.standings[0].window] == [70] and obstacles(later) == {"tokens": 1}


def test_tokens_do_not_keep_their_seconds_requests_counting():
    window = []
    for used in [(5.1, 1, 0), (7.5, 1, 0), (5.9, 0, 9), (6.2, 1, 0), (7.7, 1, 0)]:
        add_to_window(window, *used)
    assert window == [Second(5.1, 1, 9), Second(6.2, 1, 0), Second(7.7, 2, 0)]


async def test_a_report_counts_once_however_often_and_late_it_comes(store):
    used = [claim(used=[(60, 1, 9)])]
    first, second = (Report("a", n, 0, used, settlement=settlement(spend(400))) for n in (1, 2))
    for report in (first, first, second, first):
        await counts.report(store, report)
    [standing] = (await counts.report(store, second)).standings
    assert (standing.spent, sum(second.tokens for second in standing.window)) == (800, 18)


async def test_a_dead_workers_requests_are_charged_once_and_hold_nothing(store, report):
    await report("a", settlement=settlement(still_open=[spend(100)]))
    await report("a", claim(open=2), wishes=wishes(3))
    await report("a", claim(open=2), wishes=wishes(3), again=True, lease=0)
    for worker in "bcb":
        assert (await report(worker, claim(open=1))).standings[0].others == Tally()
        assert await spent(store) == 100 + 2 * 7


async def test_a_worker_that_was_only_out_of_reach_gets_its_estimates_back(store, report):
    await report("a", claim(), wishes=wishes(2), lease=0)
    await report("b")
    assert await spent(store) == 14
    back = await report("a", settlement=settlement(spend(50), still_open=[spend(7)]))
    assert (back.is_in_step, await spent(store)) == (False, 50)
    assert (await report("a", lease=0)).is_in_step
    await report("b")
    assert await counts.spend(store, [MONTH], ["client"]) == [(("team",), Counters(requests=2, cost=57))]


async def test_an_estimate_that_was_taken_back_leaves_no_row_in_a_report(store, report):
    await report("a", claim(), wishes=wishes(1), lease=0)
    await report("b")
    await report("a", settlement=settlement(spend(50, model="a/fallback")))
    assert [row["model"] for row in await reports.rows(store, MONTH)] == ["a/fallback"]


async def test_a_row_that_a_scan_returns_twice_counts_once():
    page = msgpack.encode({spend()[0][1:]: spend(5)[1]})
    replies = iter([msgpack.encode([]), (b"7", page), (b"0", page)])
    scripts = SimpleNamespace(run=lambda *_: asyncio.sleep(0, next(replies)))
    assert await valkey.spend(scripts, [MONTH], ["client"]) == [(("team",), Counters(requests=1, cost=5))]


async def test_a_worker_learns_that_the_store_has_lost_a_report(store):
    steps = [(await counts.report(store, Report("a", number, 0))).is_in_step for number in (1, 2, 2, 4, 5)]
    assert steps == [False, True, True, False, True]


async def test_spend_is_kept_exactly_under_its_labels(store, report, monkeypatch):
    monkeypatch.setattr(valkey, "PAGE_ROWS", 50)
    odd = spend(4, "", user="\0'", model="a/one two\n三")
    many = [spend(1, key="ada lovelace", user=f"u{n}", tag=f"t{n % 2}") for n in range(700)]
    await report("a", settlement=settlement(odd, spend(10**15 + 1, day="2026-03-15"), *many))
    await report("a", settlement=settlement(spend(9, day="2026-04-01"), many[0]))

    async def costs(periods, *by):
        return {labels: counters.cost for labels, counters in await counts.spend(store, periods, by)}

    assert await costs([MONTH], "model") == {("a/one two\n三",): 4, ("a/m",): 10**15 + 702}
    by_tag = {(DAY, ""): 4, (DAY, "t0"): 351, (DAY, "t1"): 350, ("2026-04-01", ""): 9}
    assert await costs([DAY, "2026-04-01"], "day", "tag") == by_tag
    assert (await costs([DAY], "user", "client"))["\0'", ""] == 4
    assert await costs(["2026-05"], "key") == {}
    asked = [("team", [MONTH]), ("team ada lovelace", [MONTH]), ("team", [DAY, "2026-04-01"]), ("x", [DAY])]
    assert await counts.spent(store, asked) == [10**15 + 702, 701, 710, 0]


@needs_valkey
@pytest.mark.parametrize("spoiled", ["account:team", f"details:{MONTH}", f"spent:{DAY}"])
async def test_a_script_that_meets_a_bad_value_has_written_nothing(tmp_path, spoiled):
    report = Report("a", 1, 0, [claim()], settlement=settlement(spend(5)))
    with Valkey(tmp_path) as server:
        store = open_store(server.settings)
        server.command("SET", f"ssegate:{spoiled}", b"\xc1junk")
        with pytest.raises(StoreError):
            await counts.report(store, report)
        server.command("DEL", f"ssegate:{spoiled}")
        await counts.report(store, report)
        assert await spent(store) == await spent(store, periods=[DAY]) == 5
        await store.close()


@needs_valkey
async def test_sqlite_and_valkey_answer_random_reports_alike(tmp_path):
    chance, numbers = random.Random(1), Counter()

    def a_spend():
        return spend(chance.randrange(9), key=chance.choice(["", "ada"]), tag=chance.choice("xy"))

    def a_claim(account, at):
        most = {"requests": at, "tokens": at * 3, "open": 20, "budget": at * 8}
        bounds = {name: chance.randint(1, bound) for name, bound in most.items()}
        holding = Tally(0, 0, *(chance.randrange(4) for _ in range(3)))
        used = [(chance.choice([-1, 600]), chance.randrange(3), chance.randrange(7))]
        return claim(account, used, holding, **dict(chance.sample(sorted(bounds.items()), 2)))

    async def answers(store, report):
        verdicts = await counts.report(store, report)
        standings = [(s.spent, s.others, sum(each.tokens for each in s.window)) for s in verdicts.standings]
        rows = dict(await counts.spend(store, [DAY], Labels._fields))
        return verdicts.is_in_step, verdicts.refusals, standings, rows

    with Valkey(tmp_path) as server:
        stores, seen = [open_store(None), open_store(server.settings)], set()
        for at in range(1, 400):
            numbers[worker := chance.choice("abc")] += chance.choice([1, 1, 1, 1, 0, 2])
            asked = [
                Wish(chance.choice([[0], [1, 0]]), chance.randrange(400), chance.choice([None, a_spend()]))
                for _ in range(chance.randrange(5))
            ]
            report = Report(
                worker,
                numbers[worker] + chance.choice([2, 2, 2, 1]),
                0,
                [a_claim("team", at), a_claim("team ada", at)],
                asked,
                chance.choice([None, settlement(a_spend(), still_open=[a_spend()])]),
                lease=chance.choice([0, 600, 600]),
            )
            one, other = [await answers(store, report) for store in stores]
            assert one == other
            seen |= {obstacle for _, _, obstacle in one[1]}
        assert seen == {"budget", "tokens", "requests", "open", "reserved"}
        await asyncio.gather(*(store.close() for store in stores))
