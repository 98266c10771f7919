"""One set of rules for limits and spend, whichever the store."""

import asyncio
from itertools import count

import pytest

from app.store import counts
from app.store.counts.model import Claim, Report, Spend

pytestmark = pytest.mark.anyio

MONTH = "2026-03"
numbers = count(1)


async def claim(store, worker="a", client="team", times=None, **fields):
    report = Report(worker, next(numbers), [Claim(client=client, period=MONTH, **fields)], [], **times or {})
    [standing] = await counts.report(store, report)
    return standing


async def test_workers_get_no_more_permits_than_the_limit(store):
    assert (await claim(store, "a", max_requests=5, waiting=3)).granted == 3
    second = await claim(store, "b", max_requests=5, waiting=3)
    assert (second.granted, second.lacks_places) == (2, False)
    assert (await claim(store, "a", max_requests=5, requests=3, waiting=1)).granted == 0
    assert (await claim(store, "c", "other", max_requests=5, waiting=5)).granted == 5


async def test_permits_that_were_not_used_come_back(store):
    await claim(store, "a", max_requests=5, waiting=5)
    await claim(store, "a", max_requests=5, requests=2)
    assert (await claim(store, "b", max_requests=5, waiting=5)).granted == 3


async def test_a_place_is_held_until_its_request_ends(store):
    await claim(store, "a", max_open=2, waiting=2)
    await claim(store, "a", max_open=2, requests=2, open=2)
    refused = await claim(store, "b", max_open=2, waiting=1)
    assert (refused.granted, refused.lacks_places) == (0, True)
    await claim(store, "a", max_open=2, open=1)
    assert (await claim(store, "b", max_open=2, waiting=2)).granted == 1


async def test_spare_permits_count_against_the_limit_and_stop_short_of_it(store):
    first = await claim(store, "a", max_requests=100, waiting=10, expected=1000)
    assert (first.granted, first.spare) == (10, 35)
    second = await claim(store, "b", max_requests=100, waiting=100, expected=1000)
    assert (second.granted, second.spare, second.others_have_spare) == (55, 0, True)
    assert (await claim(store, "a", max_requests=100, requests=30, expected=1000)).spare == 0


async def test_use_leaves_the_window_and_a_dead_worker_loses_its_places(store):
    times = {"window": 0.3, "lease": 0.3}
    standing = await claim(store, "a", times=times, max_open=1, requests=2, tokens=70, open=1)
    [second] = standing.window
    assert (second.requests, second.tokens) == (2, 70)
    assert second.until - standing.now == pytest.approx(0.3, abs=1e-3)
    await asyncio.sleep(0.35)
    later = await claim(store, "b", max_open=1, max_requests=1, waiting=1)
    assert (later.granted, later.window) == (1, [])


async def test_a_report_that_is_sent_again_counts_once(store):
    used = [Claim(client="team", period=MONTH, requests=1, tokens=9)]
    first, second = (Report("a", n, used, [Spend(MONTH, "team", "a/m", 1, 2, 3, 400)]) for n in (1, 2))
    for report in (first, first, second, first):
        await counts.report(store, report)
    [standing] = await counts.report(store, second)
    assert standing.spent == 800
    assert sum(second.tokens for second in standing.window) == 18


async def test_a_request_counts_from_its_admission_and_not_from_its_report_or_its_tokens(store):
    claims = [
        Claim(client="team", period=MONTH, **used) for used in ({"requests": 1, "age": 5}, {"tokens": 9})
    ]
    [first] = await counts.report(store, Report("a", 1, claims[:1], []))
    [second] = await counts.report(store, Report("a", 2, claims[1:], [], window=55))
    assert first.window[0].until == second.window[0].until == pytest.approx(first.now + 55, abs=0.001)
    assert sum(each.tokens for each in second.window) == 9


async def test_spend_is_kept_exactly_by_period_client_and_model(store):
    spends = [
        Spend(MONTH, "", "a/one two\n三", 1, 2, 3, 4),
        Spend(MONTH, "team", "a/m", 1, 10**9, 3, 10**15 + 1),
        Spend(MONTH, "team", "b/m", 1, 0, 0, 1, unpriced=2),
    ]
    await counts.report(store, Report("a", 1, [], [*spends, Spend("2026-04", "team", "a/m", 1, 1, 1, 1)]))
    assert sorted(await counts.spend(store, MONTH), key=lambda spend: (spend.client, spend.model)) == spends
    assert await counts.spent(store, MONTH, "team") == 10**15 + 2
    assert await counts.spent(store, MONTH, "stranger") == 0
    assert await counts.spend(store, "2026-05") == []
