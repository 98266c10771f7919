"""One set of rules for resumable answers, whichever the store."""

import asyncio
import shutil
from types import SimpleNamespace

import pytest

from app.store import answers, counts, open_store
from app.store.answers.model import PAGE_BYTES, Opening, Page, Terms, Update
from app.store.counts.model import Report
from tests.support.stores import Sqlite, Valkey, needs_valkey

pytestmark = pytest.mark.anyio

TERMS = Terms(keep=60, max_bytes=10**7)


async def begin(store, answer="a", key="k", terms=TERMS):
    return (await answers.begin(store, Opening(answer, key, b"\xffhead"), terms))[0]


async def save(store, answer="a", terms=TERMS, **fields):
    [receipt] = await answers.save(store, [Update(id=answer, **fields)], terms)
    return receipt


async def read(store, answer="a", offset=0):
    [page] = await answers.read(store, [(answer, offset)])
    return page


async def test_a_key_belongs_to_the_first_answer(store):
    assert [await begin(store, answer) for answer in "aba"] == ["a", "a", "a"]
    assert [await begin(store, answer, key="") for answer in "cd"] == ["c", "d"]
    assert await read(store, "b") == Page("gone")


async def test_pieces_that_are_sent_again_are_stored_once(store):
    await begin(store)
    pieces = [(0, b"\x00ab"), (0, b"\x00abcd"), (0, b"\x00"), (5, b"ef")]
    assert [(await save(store, offset=at, piece=piece)).size for at, piece in pieces] == [3, 5, 5, 7]
    assert await read(store, offset=4) == Page("open", b"\xffhead", b"def")
    await save(store, offset=7, state="ended", head=b"new", has_output=True)
    await save(store, offset=5, piece=b"ef", head=b"late")
    assert await read(store) == Page("ended", b"new", b"\x00abcdef")


async def test_a_piece_past_the_end_leaves_no_gap(store):
    await begin(store)
    assert (await save(store, offset=3, piece=b"d", state="ended")).size == 0
    assert await read(store) == Page("open", b"\xffhead")


async def test_several_answers_are_saved_and_read_at_once(store):
    await begin(store, "a", "1"), await begin(store, "b", "2")
    updates = [Update(id=name, head=name.encode(), piece=name.encode() * 3) for name in "axb"]
    assert [receipt.is_lost for receipt in await answers.save(store, updates, TERMS)] == [False, True, False]
    pages = await answers.read(store, [("b", 1), ("x", 0), ("a", 0)])
    assert pages == [Page("open", b"b", b"bb"), Page("gone"), Page("open", b"a", b"aaa")]


async def test_a_long_answer_has_ended_only_on_its_last_page(store):
    await begin(store)
    body = bytes(range(251)) * 1500
    await save(store, piece=body, state="ended")
    first, second = await read(store), await read(store, offset=PAGE_BYTES)
    assert (first.state, second.state, first.piece + second.piece) == ("open", "ended", body)


async def test_an_answer_without_output_gives_its_key_up(store):
    await begin(store)
    await save(store, piece=b"error", state="ended")
    assert await begin(store, "b") == "b"
    assert (await read(store)).piece == b"error"
    await save(store, "b", state="ended", has_output=True)
    assert await begin(store, "c") == "b"


async def test_an_answer_whose_writer_died_is_abandoned(store):
    terms = Terms(60, 100, lease=0.1)
    await begin(store, "a", "1", terms), await begin(store, "b", "2", terms)
    await save(store, "a", terms, piece=b"half", has_output=True)
    await asyncio.sleep(0.15)
    assert await read(store) == Page("abandoned", b"\xffhead", b"half")
    assert [await begin(store, "c", key) for key in "12"] == ["a", "c"]


async def test_past_the_bound_an_answer_is_lost_whole_and_keeps_its_key(store):
    terms = Terms(60, max_bytes=10)
    await begin(store, "a", "1", terms), await begin(store, "b", "2", terms)
    await save(store, "a", terms, piece=b"aaaa")
    await save(store, "b", terms, piece=b"bbbb")
    assert (await save(store, "b", terms, offset=4, piece=b"bbbb", has_output=True)).is_lost
    assert (await save(store, "b", terms, offset=8, piece=b"b", state="ended")).is_lost
    assert (await read(store, "b"), await begin(store, "c", "2")) == (Page("lost", b"\xffhead"), "b")
    assert not (await save(store, "a", terms, offset=4, piece=b"aaaaaa")).is_lost
    assert await answers.begin(store, Opening("c", "3", b"head"), terms) == ("c", False)


async def test_an_expired_answer_gives_its_key_and_its_room_back(store):
    terms = Terms(keep=0.1, max_bytes=4)
    await begin(store, terms=terms)
    await save(store, "a", terms, piece=b"aaaa", state="ended", has_output=True)
    await asyncio.sleep(0.15)
    assert await read(store) == Page("gone")
    assert await answers.begin(store, Opening("b", "k", b"head"), terms) == ("b", True)
    assert not (await save(store, "b", terms, piece=b"bbbb")).is_lost


async def test_the_writer_learns_of_readers_and_of_a_cancel(store):
    await begin(store)
    before = await save(store)
    await read(store)
    await answers.cancel(store, "a"), await answers.cancel(store, "unknown")
    after = await save(store)
    assert before.unread_for > 1000 > after.unread_for
    assert (before.is_cancelled, after.is_cancelled) == (False, True)


async def store_whole(store, answer, client, size, terms):
    """Whether it was begun with room, and whether it was kept."""
    _, has_room = await answers.begin(store, Opening(answer, "", b"head", client), terms)
    receipt = await save(store, answer, terms, piece=bytes(size), state="ended", has_output=True)
    return has_room, not receipt.is_lost


async def test_no_client_can_fill_the_room_or_cost_another_a_begun_answer(store):
    terms = Terms(60, max_bytes=1000)
    for answer, client in [("theirs", "two"), ("endless", "one")]:
        await answers.begin(store, Opening(answer, "", b"head", client), terms)
        await save(store, answer, terms, piece=bytes(10))
    outcomes = [await store_whole(store, f"a{n}", "one", 97, terms) for n in range(7)]
    assert outcomes == [(True, True)] * 5 + [(False, False)] * 2
    assert not (await save(store, "endless", terms, offset=10, piece=bytes(240))).is_lost
    assert not (await save(store, "theirs", terms, offset=10, piece=bytes(50))).is_lost
    assert await store_whole(store, "b", "three", 100, terms) == (True, True)
    assert (await save(store, "endless", terms, offset=250, piece=b"x")).is_lost
    assert await store_whole(store, "c", "", 355, terms) == (True, True)


async def test_a_share_is_given_back_by_what_is_deleted_lost_or_expired(store):
    terms = Terms(60, max_bytes=1000)
    await store_whole(store, "other", "two", 2, terms)
    await store_whole(store, "deleted", "one", 499, terms)
    await answers.delete(store, "deleted")
    await answers.begin(store, Opening("lost", "", b"head", "one"), terms)
    await save(store, "lost", terms, piece=bytes(499))
    await save(store, "lost", terms, is_lost=True)
    assert await store_whole(store, "expired", "one", 499, Terms(0.01, 1000)) == (True, True)
    await asyncio.sleep(0.02)
    assert await store_whole(store, "next", "one", 499, terms) == (True, True)
    assert await store_whole(store, "more", "one", 1, terms) == (False, False)


async def check_that_heads_cannot_fill(store):
    """The store's own space runs out long before `max_bytes`, and the greedy client goes on asking."""
    terms = Terms(600, 10**9, lease=600)
    await answers.begin(store, Opening("begun", "", b"head", "two"), terms)
    await save(store, "begun", terms, piece=b"a")
    for n in range(500):
        await answers.begin(store, Opening(f"a{n}", f"k{n}", bytes(2**15), "one"), terms)
        await save(store, f"a{n}", terms, piece=bytes(2**15), state="ended", has_output=True)
    assert (await read(store, "a499")).state == "gone"
    assert not (await save(store, "begun", terms, offset=1, piece=b"b")).is_lost
    assert await store_whole(store, "new", "two", 2**15, terms) == (True, True)
    await store.close()


async def test_a_client_past_its_share_cannot_fill_a_small_disk_with_heads(tmp_path, monkeypatch):
    def disk_usage(_):
        return SimpleNamespace(total=size, free=size - (tmp_path / "ssegate.db").stat().st_size)

    size = 16 * 2**20
    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    await check_that_heads_cannot_fill(open_store(Sqlite(tmp_path).settings))


@needs_valkey
async def test_a_client_past_its_share_cannot_fill_valkey_with_heads(tmp_path):
    with Valkey(tmp_path, "--maxmemory", "16mb", "--appendonly", "no") as server:
        await check_that_heads_cannot_fill(open_store(server.settings))


async def test_answers_leave_a_quarter_of_a_small_disk_free_and_give_it_back(tmp_path, monkeypatch):
    def disk_usage(_):
        return SimpleNamespace(
            total=size, free=size - sum(file.stat().st_size for file in tmp_path.iterdir())
        )

    size, terms = 16 * 2**20, Terms(600, 10**9)
    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    store = open_store(Sqlite(tmp_path).settings)
    kept = [(await store_whole(store, f"a{n}", "", 2**18, terms))[1] for n in range(64)]
    assert 10 < sum(kept) < 48 and disk_usage("").free > size / 5
    monkeypatch.setattr("app.store.sqlite.time", SimpleNamespace(time=lambda: 1e10))
    for _ in range(3):
        await answers.save(store, [], terms)
        assert disk_usage("").free > 0
    assert await store_whole(store, "later", "", 2**18, terms) == (True, True)
    await store.close()


@needs_valkey
async def test_answers_leave_valkey_the_memory_that_spend_needs(tmp_path):
    with Valkey(tmp_path, "--maxmemory", "16mb", "--appendonly", "no") as server:
        store = open_store(server.settings)
        kept = [(await store_whole(store, f"a{n}", "", 2**18, Terms(600, 10**9)))[1] for n in range(80)]
        assert 10 < sum(kept) < 48
        await counts.report(store, Report("worker", 1, 0))
        await store.close()
