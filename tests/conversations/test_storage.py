"""Chains as they are encrypted and read back, without a server."""

import time
from types import SimpleNamespace

import pytest

from adapters.errors import GatewayError, RequestError
from app.conversations.links import Keys, encoded
from app.conversations.loaded import Loaded
from app.conversations.storage import ClientsResponses, Storage
from app.encryption import NONCE_BYTES, new_secret
from app.relay.job import NoBody
from app.settings.root import Settings
from app.settings.server import ServerSettings
from app.store import conversations, open_store
from app.store.conversations.model import PAGE_ROWS, Terms
from app.upstream.caller import Caller

pytestmark = pytest.mark.anyio

CLIENT = "name:one"
TURN_OF_0_3 = (
    "9d2ecffc767f37274a450a9dac293da18f8cffe46f07f52eb67d8770abe259c497c468eefef719e3ffda5e5133357dd7db8e"
    "48a1eada9ce512fd7c707c63debb8e3cae36af043b8ee6fcf08a7c7b5b204497a22fb23a4fb30c5c73add344875f643cb63b"
    "d0f76ba2b7e768f37b9183a441057702400fd3e9ae8a23c63329"
)


def response(number, previous=None):
    output = [{"id": f"msg_{number}", "content": f"answer {number}"}]
    return {"id": f"resp_{number}", "previous_response_id": previous, "output": output}


def loaded(**limits):
    return Loaded(NoBody(), ServerSettings(**limits))


@pytest.fixture
async def storage():
    made = Storage(open_store(None))
    yield made
    await made.close()
    await made.store.close()


@pytest.fixture
async def responses(storage):
    return ClientsResponses(storage, Settings.model_validate({"conversations": {"keep": 60}}), Caller("one"))


async def test_a_chain_of_several_pages_comes_whole_and_in_order(responses):
    numbers = range(2 * PAGE_ROWS + 1)
    for number in numbers:
        previous = f"resp_{number - 1}" if number else None
        assert await responses.save(response(number, previous), encoded([{"content": number}]))
    chain = await responses.chain(f"resp_{numbers[-1]}", loaded())
    assert [link.input[0]["content"] for link in chain] == list(numbers)
    items = [item async for item in responses.items([f"msg_{number}" for number in numbers], loaded())]
    assert items == [link.output[0] for link in chain]


@pytest.mark.parametrize("change", ["turn", "details for the turn", "another's turn", "a shorter chain"])
async def test_a_link_that_was_changed_in_the_store_is_missing(storage, responses, change):
    keys = Keys(CLIENT)
    entry = keys.entry(response(1, "resp_0"), [], CLIENT)
    if change == "a shorter chain":
        entry.previous = ""
    else:
        await responses.save(response(0), [])
        flipped = entry.turn[:-1] + bytes([entry.turn[-1] ^ 1])
        others = {
            "details for the turn": entry.details,
            "another's turn": keys.entry(response(2), [], CLIENT).turn,
        }
        entry.turn = others.get(change, flipped)
    await conversations.save(storage.store, entry, Terms(60, 10**6, 10**6))
    with pytest.raises(RequestError, match="was not found"):
        await responses.chain("resp_1", loaded())


async def test_the_values_of_all_turns_count_towards_the_limit(responses):
    await responses.save(response(0), encoded([{"content": [0] * 600}]))
    await responses.save(response(1, "resp_0"), encoded([{"content": [0] * 600}]))
    assert await responses.chain("resp_0", loaded(max_request_values=1000))
    with pytest.raises(GatewayError, match="max_request_values"):
        await responses.chain("resp_1", loaded(max_request_values=1000))


async def test_a_use_renews_a_chain_of_several_pages(responses, monkeypatch):
    last = PAGE_ROWS + 1
    for number in range(last + 1):
        await responses.save(response(number, f"resp_{number - 1}" if number else None), [])
    started = time.time()
    monkeypatch.setattr("app.store.sqlite.time", SimpleNamespace(time=lambda: started + 50))
    await responses.renew(f"resp_{last}")
    monkeypatch.setattr("app.store.sqlite.time", SimpleNamespace(time=lambda: started + 100))
    assert len(await responses.chain(f"resp_{last}", loaded())) == last + 1


async def test_a_response_is_stored_though_more_than_a_page_of_others_must_go(storage):
    settings = Settings.model_validate({"conversations": {"keep": 60, "max_client_bytes": 300_000}})
    responses = ClientsResponses(storage, settings, Caller("one"))
    for number in range(2 * PAGE_ROWS):
        await responses.save(response(number), [])
    assert await responses.save(response("large"), encoded([{"content": "x" * 290_000}]))


def test_no_nonce_or_secret_comes_twice():
    cipher = Keys(CLIENT).of_response("resp_1")
    assert cipher.encrypt(b"same")[:NONCE_BYTES] != cipher.encrypt(b"same")[:NONCE_BYTES]
    assert new_secret() != new_secret()


def test_what_version_0_3_stored_still_opens():
    keys, turn = Keys(CLIENT), bytes.fromhex(TURN_OF_0_3)
    [link] = keys.links("resp_1", [turn])
    assert (link.previous_id, link.input, link.output) == (
        "resp_0",
        [{"content": "Hi"}],
        response(1)["output"],
    )
    assert keys.of_response("resp_1").address == "b48874277f4bf06380bd144a9b04bc08"


async def test_a_team_with_many_keys_pushes_out_its_own_responses_and_not_another_teams(storage):
    clients = {name: {"keys": [f"key-of-{name}"]} for name in ("one", "many")}
    bounds = {"keep": 60, "max_bytes": 20 * Keys(CLIENT).entry(response(10), [], CLIENT).size}
    settings = Settings.model_validate({"conversations": bounds, "clients": clients})
    one = ClientsResponses(storage, settings, Caller("one"))
    for number in range(10, 15):
        assert await one.save(response(number), [])
    for number in range(20, 60):
        issued = ClientsResponses(storage, settings, Caller("many", key_id=f"key_{number}"))
        assert await issued.save(response(number), [])
    assert await one.delete("resp_10") and await issued.delete("resp_59")
    assert not await issued.delete("resp_58")  # That is another key's.
