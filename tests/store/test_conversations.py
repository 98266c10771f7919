"""One set of rules for stored responses, whichever the store."""

import asyncio

import pytest

from app.store import conversations
from app.store.conversations.model import PAGE_BYTES, PAGE_ROWS, ROW_BYTES, Entry, Stretch, Terms

pytestmark = pytest.mark.anyio

TERMS = Terms(keep=60, max_bytes=10**8, max_client_bytes=10**8)
UNIT = 1000


async def save(store, address, previous="", client="name:one", terms=TERMS, size=UNIT, items=None):
    turn = address.encode().ljust(size - ROW_BYTES - 1, b"\0")
    return await conversations.save(
        store, Entry(address, previous, client, turn, b"\xff", items or {}), terms
    )


async def present(store, addresses):
    return "".join([address for address in addresses if await conversations.read(store, address)])


async def chain(store, address, keep=60):
    """The addresses in each stretch, and None for a missing link."""
    stretches = []
    while address:
        if not (stretch := await conversations.follow(store, address, keep, True)):
            return [*stretches, None]
        stretches.append([turn.rstrip(b"\0").decode() for turn in stretch.turns])
        address = stretch.previous
    return stretches


async def test_a_chain_is_read_from_its_end_and_a_missing_link_shows(store):
    for address, previous in ("a", ""), ("b", "a"), ("c", "b"), ("d", "a"):
        await save(store, address, previous)
    assert (await chain(store, "c"), await chain(store, "d")) == ([["c", "b", "a"]], [["d", "a"]])
    assert await conversations.follow(store, "c", 60, False) == Stretch([], "")
    assert [await conversations.delete(store, "b") for _ in "12"] == [True, False]
    assert await chain(store, "c") == [["c"], None]
    assert await conversations.follow(store, "c", 60, False) == Stretch([], "b")


@pytest.mark.parametrize(("size", "page"), [(UNIT, PAGE_ROWS), (PAGE_BYTES // 2, 2)])
async def test_a_long_chain_comes_in_pages(store, size, page):
    names = [str(number) for number in range(page + 1)]
    for previous, address in zip(["", *names], names, strict=False):
        await save(store, address, previous, size=size)
    assert await chain(store, names[-1]) == [names[:0:-1], ["0"]]


async def test_items_live_as_long_as_their_response(store):
    await save(store, "a", items={"x": b"\0x", "y": b"y"})
    await save(store, "b", items={"y": b"later"})
    assert await conversations.read_items(store, ["y", "z", "x"], 60) == [b"later", b"", b"\0x"]
    await conversations.delete(store, "a")
    assert await conversations.read_items(store, ["x", "y"], 60) == [b"", b"later"]


async def test_a_use_sets_when_every_link_expires(store):
    await save(store, "a", items={"x": b"x"})
    await save(store, "b", "a")
    await save(store, "c", items={"y": b"y"})
    await save(store, "d")
    await chain(store, "b", keep=0.01)
    await conversations.read_items(store, ["y"], 0.01)
    await asyncio.sleep(0.03)
    assert await present(store, "abcd") == "d"
    assert await conversations.read_items(store, ["x", "y"], 60) == [b"", b""]
    assert await chain(store, "b") == [None]


async def test_a_sweep_gives_the_room_back(store):
    for number in range(PAGE_ROWS + 1):
        await save(store, str(number), terms=Terms(0.001, 10**8, 10**8), client="gone")
    await asyncio.sleep(0.01)
    assert [await conversations.sweep(store) for _ in "12"] == [True, False]
    assert await save(store, "a", terms=Terms(60, UNIT, UNIT)) == "saved"


async def test_a_client_at_its_bound_loses_what_it_used_least(store):
    terms = Terms(60, 10**8, 3 * UNIT)
    await save(store, "z", client="name:two", terms=terms)
    for address in "abbc":  # A step that is taken again counts once.
        await save(store, address, terms=terms)
    await chain(store, "a")
    assert await save(store, "d", terms=terms) == "saved"
    assert await save(store, "e", terms=terms, size=3 * UNIT + 1) == "no_room"
    assert await present(store, "zabcde") == "zacd"


async def test_in_a_full_store_the_client_that_holds_most_gives_way(store):
    terms = Terms(60, 4 * UNIT, 10**8)
    for address, client in zip("zabcdy", ["small", *["greedy"] * 4, "new"], strict=True):
        assert await save(store, address, client=client, terms=terms) == "saved"
    assert await present(store, "zabcdy") == "zcdy"


async def test_room_is_made_in_steps(store):
    terms = Terms(60, 10**8, (PAGE_ROWS + 1) * UNIT)
    for number in range(PAGE_ROWS + 1):
        await save(store, str(number), terms=terms)
    assert [await save(store, "a", terms=terms, size=terms.max_client_bytes) for _ in "12"] == [
        "again",
        "saved",
    ]
