"""Issued keys in each store, and a worker's copy of them."""

import asyncio

import pytest
from msgspec.structs import replace

from adapters.errors import GatewayError
from app.keys import ring
from app.keys.issuer import Issuer
from app.keys.ring import Keyring, digest_of
from app.observability.log import log
from app.settings.root import Settings
from app.store import keys, open_store
from app.store.base import StoreError
from app.store.keys.model import PAGE, Key, Stored
from bench.crowd import add_keys, key_numbered
from tests.support.stores import a_store

pytestmark = pytest.mark.anyio


def key(name, client="team", secret=None):
    return Key(f"key_{client}_{name}_{secret}", client, name, digest_of(secret or name), 1)


async def caught_up(store):
    await (keyring := Keyring(store)).catch_up()
    return keyring


async def test_a_name_and_a_digest_are_each_for_one_key(store):
    assert await keys.add(store, first := key("a")) == "added"
    assert await keys.add(store, first) == "added"  # Sent again, after an answer that was lost.
    assert await keys.add(store, key("a", secret="other")) == "name_taken"
    assert await keys.add(store, key("b", secret="a")) == "digest_taken"
    assert await keys.add(store, key("a", "others", "other")) == "added"
    assert await keys.add(store, key("b")) == "added"
    assert len(await caught_up(store)) == 3


async def test_revoking_frees_the_name_and_never_the_digest(store):
    await keys.add(store, key("a"))
    [stored] = (await keys.changes(store, 0)).keys
    assert await keys.replace(store, stored, replace(stored.key, revoked_at=2))
    assert await keys.add(store, key("b", secret="a")) == "digest_taken"
    assert await keys.add(store, second := key("a", secret="new")) == "added"
    assert not await keys.replace(store, stored, replace(stored.key, revoked_at=3))
    assert await keys.add(store, key("a", secret="third")) == "name_taken"
    keyring = await caught_up(store)
    assert (keyring.with_secret("a").revoked_at, keyring.with_name("team", "a")) == (2, second)


async def test_any_name_comes_back_as_it_was(store):
    names = ['"],[', "a\0b", "a\0c", "你好 🌍", "a/b", " "]
    for name in names:
        assert await keys.add(store, key(name)) == "added"
    keyring = await caught_up(store)
    assert [keyring.with_secret(name) for name in names] == [key(name) for name in names]


async def test_a_copy_is_read_in_pages_and_then_only_its_changes(store):
    for start in range(0, PAGE + 100, 100):
        await add_keys(store, [key_numbered(number) for number in range(start, start + 100)])
    keyring = await caught_up(store)
    first = keyring.with_id(key_numbered(0).id)
    version = keyring.with_id(key_numbered(PAGE + 99).id).version
    await keys.replace(store, first, changed := replace(first.key, expires_at=5))
    assert [stored.key for stored in (await keys.changes(store, version)).keys] == [changed]
    await keyring.catch_up()
    assert (len(keyring), keyring.with_secret("secret-0")) == (PAGE + 100, changed)


async def test_a_search_goes_on_where_it_stopped_and_lets_others_run(store, monkeypatch):
    monkeypatch.setattr(ring, "SEARCH_STEP", 2)
    await add_keys(store, [key(str(number)) for number in range(9)])
    keyring, other = await caught_up(store), asyncio.ensure_future(asyncio.sleep(0))
    first = await keyring.search(lambda key: int(key.name) % 2 == 0, 3, None)
    rest = await keyring.search(lambda key: int(key.name) % 2 == 0, 3, first[-1].number)
    assert [stored.key.name for stored in first + rest] == list("86420")
    assert other.done()


@pytest.mark.parametrize("new_keys", [0, 1, 2, 3])
async def test_a_store_that_has_begun_anew_leaves_no_old_key_working(place, store, tmp_path, new_keys):
    await add_keys(store, [key("old 1"), key("old 2")])
    keyring = await caught_up(store)
    (tmp_path / "new").mkdir()
    with a_store(type(place).__name__.lower(), tmp_path / "new") as new_place:
        keyring._store = emptied = open_store(new_place.settings)
        await add_keys(emptied, [key(f"new {number}") for number in range(new_keys)])
        await keyring.catch_up()
        await emptied.close()
    assert (len(keyring), keyring.with_secret("old 1"), keyring.with_secret("old 2")) == (
        new_keys,
        None,
        None,
    )


async def test_while_the_store_hangs_the_keys_are_as_last_known(shared_place):
    store = open_store(shared_place.settings)
    await keys.add(store, key("a"))
    known, unread = await caught_up(store), Keyring(store)
    with shared_place.hung():
        failures = await asyncio.gather(known.catch_up(), unread.catch_up(), return_exceptions=True)
    await store.close()
    assert all(isinstance(failure, StoreError) for failure in failures)
    assert (known.with_secret("a"), known.was_read, unread.was_read) == (key("a"), True, False)


async def test_changes_at_once_on_several_workers_all_hold(store, clean_environment):
    settings = Settings(clients={"team": {"keys": ["in-the-settings"]}})
    one, two, three = (Issuer(settings, store, Keyring(store)) for _ in range(3))
    issued, _ = await one.issue({"client": "team", "name": "a"}, log)
    await asyncio.gather(
        one.change(issued.id, {"budget_usd": 5}, log), two.change(issued.id, {"models": ["m"]}, log)
    )
    now = (await three.get(issued.id)).key
    assert (now.limits, now.models) == ({"budget_usd": 5}, ("m",))

    late, _ = await asyncio.gather(
        one.change(issued.id, {"budget_usd": 6}, log), two.revoke(issued.id, log), return_exceptions=True
    )
    assert (await three.get(issued.id)).key.revoked_at
    assert isinstance(late, Key) or (isinstance(late, GatewayError) and late.code == "key_revoked")


async def test_a_change_that_the_store_has_lost_is_not_hidden_by_a_later_one(store):
    """As when a replica of the store takes over before it has the last write."""
    await add_keys(store, [key("a"), key("b")])
    keyring = await caught_up(store)
    a, b = (await keys.changes(store, 0)).keys
    keyring._copy.put(replace(a, version=b.version + 1, key=replace(a.key, revoked_at=2)))
    await keys.replace(store, b, replace(b.key, expires_at=5))
    await keyring.catch_up()
    assert (keyring.with_id(a.key.id), keyring.with_secret("b").expires_at) == (a, 5)


async def test_a_copy_that_agrees_with_the_store_is_not_read_anew(store):
    await add_keys(store, [key("a"), key("b"), key("c")])
    keyring = await caught_up(store)
    copy = keyring._copy
    for expires_at, name in enumerate("acaab"):
        stored = keyring.with_id(key(name).id)
        await keys.replace(store, stored, replace(stored.key, expires_at=expires_at))
        await keyring.catch_up()
        await keyring.catch_up()
    assert keyring._copy is copy


async def test_a_changed_key_keeps_its_name(store):
    await keys.add(store, key("a"))
    [stored] = (await keys.changes(store, 0)).keys
    assert await keys.replace(store, stored, replace(stored.key, expires_at=5))
    assert await keys.add(store, key("a", secret="other")) == "name_taken"


def test_an_old_key_that_goes_leaves_its_name_to_the_key_that_has_it_now():
    copy, old, new = ring.Copy(), key("a"), key("a", secret="new")
    for stored in (Stored(1, 1, old), Stored(2, 2, new), Stored(1, 3, replace(old, revoked_at=2))):
        copy.put(stored)
    assert copy.by_name["team"] == {"a": new}
