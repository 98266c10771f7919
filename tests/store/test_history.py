"""The history, the counts of traffic and workers' statuses, in each store."""

from itertools import count
from time import time

import pytest

from adapters.errors import GatewayError
from app.history import entries, journal, traffic
from app.history.journal import Journal
from app.history.status import Rest, Status, all_workers
from app.history.traffic import Counts, Tally, by_target
from app.observability.record import Record
from app.observability.request_log import request_line
from app.results import AttemptResult
from app.store import history
from app.store.base import StoreError
from app.store.history import sqlite, valkey
from app.store.history.model import Batch

pytestmark = pytest.mark.anyio

numbers = count(1)


def attempt(upstream="a", model="m", error=None, wait=None):
    error = error and GatewayError(502, error, "")
    times = {"started": 1, "first_output": wait and 1 + wait, "ended": 99}
    return AttemptResult(upstream=upstream, vendor="v", model=model, error=error, **times)


def request(**fields):
    return Record("/v1/chat/completions", started=1, **fields)


def a_journal(store, keep=100, pid=1):
    made = Journal(store, lambda: Status("host", pid, "1", 0, 0, [Rest("a/m", "upstream_http_503", 9)]))
    made.keep = keep
    return made


async def save(store, records, keep=100, first_end=0):
    saved = [
        entries.entry_of(each, request_line(each), first_end + at + 1) for at, each in enumerate(records)
    ]
    await history.save(store, Batch("worker", next(numbers), saved, keep, [], ""))


async def found(store, failed=None, **filters):
    """The models of all pages."""
    lines, before = await entries.find(store, filters, failed, 2)
    while before:
        more, before = await entries.find(store, filters, failed, 2, before)
        assert more, "the last page is empty"
        lines += more
    return [line["model"] for line in lines]


async def requests_counted(store, width=60):
    start = int(time()) // width * width
    slots = await history.traffic(store, width, range(start - width, start + 1, width))
    return Counts.sum(by_target(slots)[""]).total


async def test_requests_are_in_the_order_of_their_ends_whichever_worker_saves_first(store):
    await save(store, [request(model="c"), request(model="d")], first_end=2)
    await save(store, [request(model="a"), request(model="b")])
    assert await found(store) == list("dcba")


async def test_filters_match_whole_values_and_add_up(store, monkeypatch):
    monkeypatch.setattr(valkey, "SCAN", 2)
    records = [
        request(
            model="1",
            client="team",
            key="ann",
            attempts=[attempt("a", error="upstream_truncated"), attempt("b")],
        ),
        request(model="2", client="team", key="anna", error="upstream_truncated", attempts=[attempt("a")]),
        request(model="3", client="teams", client_request_id="mine"),
        request(model="4", key='","c=team', client_request_id='x","failed'),
        request(model="\ud83d", key="a\0b"),
    ]
    await save(store, records)
    assert await found(store, client="team") == ["2", "1"]
    assert await found(store, key="ann") == await found(store, False, client="team") == ["1"]
    assert await found(store, True) == await found(store, error="upstream_truncated") == ["2"]
    assert (await found(store, upstream="a"), await found(store, tried="a")) == (["2"], ["2", "1"])
    assert await found(store, request_id="mine") == await found(store, request_id=records[2].id) == ["3"]
    assert await found(store, key='","c=team') == ["4"]
    assert await found(store, key="a\0b") == ["\ufffd"]


async def test_a_client_cannot_take_another_requests_place_by_its_id(store):
    await save(store, [real := request(model="real"), request(model="other", client_request_id=real.id)])
    assert (await entries.with_id(store, real.id))["model"] == "real"


async def test_only_the_latest_are_kept_also_when_the_history_is_made_shorter(store):
    await save(store, [request(model=name) for name in "abcde"], keep=4)
    assert await found(store) == list("edcb")
    await save(store, [request(model="f")], keep=2, first_end=9)
    await save(store, [], keep=0)  # From a replica that keeps none of its own.
    assert await found(store) == list("fe")


async def test_a_store_with_no_room_lets_the_history_move_on_but_not_grow(place, store, monkeypatch):
    await save(store, [request(model=name) for name in "ab"])
    monkeypatch.setattr(sqlite, "spare_bytes", lambda database: 0)
    if hasattr(place, "command"):
        place.command("CONFIG", "SET", "maxmemory", int(place.command("INFO")["used_memory"] * 1.25))
    await save(store, [request(model="c")], first_end=9)
    assert await found(store) == list("cb")


async def test_a_client_cannot_make_a_line_huge(store):
    greedy = AttemptResult(upstream="a", vendor="v", model="m", started=1, ended=2, dropped=["x" * 99] * 9999)
    await save(store, [request(model="m", attempts=[greedy])])
    [line], _ = await entries.find(store, {}, None, 5)
    assert line["upstream"] == "a" and "dropped" not in line


@pytest.mark.parametrize("has_arrived", [True, False])
async def test_a_batch_whose_answer_was_lost_counts_once(store, monkeypatch, has_arrived):
    async def lose_the_answer(*given):
        monkeypatch.undo()
        if has_arrived:
            await history.save(*given)
        raise StoreError

    writer = a_journal(store)
    writer.note(record := request(model="a"), request_line(record))
    monkeypatch.setattr(history, "save", lose_the_answer)
    with pytest.raises(StoreError):
        await writer.save()
    writer.note(record := request(model="b"), request_line(record))
    await writer.save()
    assert sorted(await found(store)) == ["a", "b"]
    assert [await requests_counted(store, width) for width in traffic.WIDTHS] == [2, 2, 2]


async def test_no_name_of_a_model_can_block_the_journal(store):
    writer = a_journal(store)
    for model in ("\ud83d", "a\0b", "a b\n"):
        writer.note(record := request(model=model, attempts=[attempt(model=model)]), request_line(record))
    await writer.save()
    assert await requests_counted(store) == len(await found(store)) == 3


async def test_a_backlog_is_saved_whole_in_batches(store, monkeypatch):
    monkeypatch.setattr(journal, "MAX_BATCH", 2)
    writer = a_journal(store)
    for name in "abcde":
        writer.note(record := request(model=name), request_line(record))
    await writer.close()
    assert sorted(await found(store)) == list("abcde")


async def test_each_worker_shows_until_it_stops(store):
    one, two = a_journal(store, pid=1), a_journal(store, pid=2)
    await one.save()
    await two.save()
    assert sorted(status.pid for status in await all_workers(store)) == [1, 2]
    await one.close()
    assert await all_workers(store) == [two.status()]


def counted(records):
    tally = Tally()
    for record in records:
        tally.count(record, 0)
    return {name: counts for name, [counts] in by_target(tally.take()[:1]).items()}


def test_only_what_is_not_the_clients_fault_counts_as_failed():
    errors = [None, None, None, "upstream_truncated", "upstream_http_400", "invalid_api_key", "client_closed"]
    counts = counted([request(error=error) for error in errors])[""]
    assert (counts.total, counts.failed, counts.failed_share) == (7, 1, 0.25)


def test_the_quantiles_of_the_wait_are_near_the_true_ones():
    counts = counted([request(attempts=[attempt(wait=step / 10)]) for step in range(1, 201)])["a/m"]
    assert (counts.wait(0.5), counts.wait(0.95)) == pytest.approx((10, 19), rel=0.1)
    assert Counts().wait(0.5) is None


def test_the_names_of_models_are_bounded_and_a_mistyped_one_takes_no_place():
    mistyped = [request(attempts=[attempt(model="typo", error="upstream_http_404")])]
    counts = counted(mistyped + [request(attempts=[attempt(model=f"m {number}")]) for number in range(150)])
    assert "a/typo" not in counts and counts["a/m 99"].total == 1 and counts["a/(other)"].total == 51
