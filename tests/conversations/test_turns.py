"""Stored turns beside the gateway's other features, on the simulated clock."""

from types import SimpleNamespace

import pytest
from msgspec.json import decode

from app.conversations.links import Keys
from tests.conversations.talking import reference, user
from tests.simulation.loop import NoThread
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import DONE, chunk
from tests.support.upstream import CUT, Script

STOP = chunk(finish="stop") + DONE
HELLO = Script([chunk("Hello") + STOP])
LIMITS = {
    "free": {},
    "requests": {"requests_per_minute": 2},
    "tokens": {"tokens_per_minute": 5},
    "budget": {"budget_usd": 0.01},
    "open": {"max_open_requests": 1},
}


@pytest.fixture
def world(monkeypatch, tmp_path):
    config = {
        "conversations": {"keep": 600},
        "resume": {"keep": 60},
        "store": {"path": tmp_path / "store.db"},
        "stream": {"retries": 0},
        "clients": {name: {"keys": [name], **limits} for name, limits in LIMITS.items()},
        "upstreams": {
            "a": upstream("a"),
            "held": upstream("held", stream={"hold": "answer", "retries": 1}),
            "going": upstream("going", prefill="vllm", stream={"continuations": 1}),
            "slow": upstream("slow"),
        },
        "aliases": {"hedged": {"fallbacks": ["slow/m", "a/m"], "hedge_after": 1}},
        "prices": {"a/m": {"input": 1000, "output": 1000}},
    }
    monkeypatch.setattr("app.store.sqlite.ThreadPoolExecutor", NoThread)
    with World(gateway_for(config)) as world:
        monkeypatch.setattr(
            "app.store.sqlite.time", SimpleNamespace(time=world.loop.time, monotonic=world.loop.time)
        )
        world.script(a=HELLO)
        yield world
        closing = world.loop.create_task(world.worker.cleanup.aclose())
        world.loop.run(closing.done, world.loop.now + 10)


@pytest.fixture
def loads(monkeypatch):
    """The id of each response whose chain has been decrypted."""
    ids, links = [], Keys.links
    monkeypatch.setattr(Keys, "links", lambda keys, name, turns: ids.append(name) or links(keys, name, turns))
    return ids


def begin(world, model="a/m", after=None, client="free", headers=None, **fields):
    headers = {"authorization": f"Bearer {client}", **(headers or {})}
    return world.begin(
        model, "responses", headers=headers, previous_response_id=after and after["id"], **fields
    )


def ask(world, *arguments, **options):
    world.finish(client := begin(world, *arguments, **options))
    return client


def fetch(world, response, rest=""):
    path = f"/v1/responses/{response['id']}{rest}"
    return world.post(path, None, headers={"authorization": "Bearer free"}, method="GET")


def response_of(client):
    return client.api.events(client.content)[-1]["response"]


def history_after(world, response):
    assert ask(world, after=response, input="Next").status == 200
    return [message["content"] for message in world.requests[-1].json["messages"]][:-1]


@pytest.mark.parametrize("client", ["requests", "tokens", "budget"])
def test_a_client_that_is_past_a_limit_loads_nothing(world, loads, client):
    first = response_of(ask(world, client=client))
    assert ask(world, after=first, client=client, input="word " * 100).status in (200, 429)
    assert client != "requests" or len(world.requests) == 2, "the early look used up a request"
    loads.clear()
    assert ask(world, after=first, client=client).status == 429
    assert ask(world, client=client, input=[{"id": "msg_unknown"}]).status == 429
    assert not loads


def test_a_client_without_a_free_place_loads_nothing(world, loads):
    first = response_of(ask(world, client="open"))
    assert ask(world, after={"id": "resp_unknown"}, client="open").status == 400
    assert ask(world, after=first, client="open").status == 200
    loads.clear()
    world.script(a=Script([10, chunk("Hello") + STOP]))
    running = begin(world, client="open")
    world.wait(1)
    assert ask(world, after=first, client="open", headers={"idempotency-key": "k"}).status == 429
    world.finish(running)
    assert not loads


def test_a_count_is_not_held_to_the_limits_of_a_minute(world):
    first = response_of(ask(world, client="tokens", input="word " * 100))
    body = {"model": "a/m", "input": "More", "previous_response_id": first["id"]}
    count = world.post("/v1/responses/input_tokens", body, headers={"authorization": "Bearer tokens"})
    assert decode(count.content)["input_tokens"] > 100


@pytest.mark.parametrize(
    "way",
    [{}, {"headers": {"idempotency-key": "k"}}, {"background": True}],
    ids=["plain", "key", "background"],
)
@pytest.mark.parametrize("model", ["held/m", "going/m", "hedged"])
def test_what_is_stored_is_the_one_answer_that_the_client_got(world, model, way):
    world.script(
        a=HELLO,
        held=[Script([chunk("Lost"), 1, CUT]), HELLO],
        going=[Script([chunk("Hel"), 1, CUT]), Script([chunk("lo") + STOP])],
        slow=Script([5, chunk("Late") + STOP]),
    )
    client = ask(world, model, **way)
    assert (client.read().text, len(world.requests), response_of(client)["store"]) == ("Hello", 2, True)
    assert history_after(world, response_of(client)) == ["Hi", "Hello"]


def test_two_turns_on_one_response_at_once_are_two_branches(world):
    root = response_of(ask(world))
    world.script(a=lambda sent: Script([1, chunk(sent.json["messages"][-1]["content"].upper()), 1, STOP]))
    clients = {word: begin(world, after=root, input=word) for word in ("left", "right")}
    world.finish(*clients.values())
    for word, client in clients.items():
        assert history_after(world, response_of(client)) == ["Hi", "Hello", word, word.upper()]


def test_a_conversation_does_not_expire_before_the_slow_answer_that_ends_it(world):
    root = response_of(ask(world))
    world.script(a=[Script([chunk("Hel"), 50, chunk("lo") + STOP]), HELLO])
    slow = response_of(ask(world, after=root))
    world.wait(590)
    assert history_after(world, slow) == ["Hi", "Hello", "Hi", "Hello"]


def test_a_turn_keeps_the_items_that_it_referred_to(world):
    first = response_of(ask(world))
    world.wait(400)
    second = response_of(ask(world, input=[user("Hi"), reference(first["output"][0]), user("More")]))
    world.wait(400)
    assert history_after(world, second) == ["Hi", "Hello", "More", "Hello"]
    world.wait(400)
    assert ask(world, after=first).status == 400
    assert history_after(world, second) == ["Hi", "Hello", "More", "Hello"]


def test_nothing_renews_a_conversation_once_its_answer_has_ended(world):
    root = response_of(ask(world))
    ask(world, after=root)
    world.wait(700)
    assert ask(world, after=root).status == 400


def test_a_loaded_history_and_the_input_to_be_stored_count_as_held_bytes(world):
    root, room = response_of(ask(world, input="x" * 50_000)), world.worker.room
    world.script(a=Script([2, chunk("Hel"), 2, chunk("lo") + STOP]))
    client = begin(world, after=root, input="y" * 10_000)
    world.wait(1)
    assert room.total.bytes > 60_000
    world.wait(2)
    assert 10_000 < room.total.bytes < 11_000
    world.finish(client)
    assert room.total.bytes == 0


def test_to_fetch_a_response_or_refer_to_its_input_renews_its_chain(world):
    root = response_of(ask(world))
    second = response_of(ask(world, after=root))
    world.wait(400)
    assert fetch(world, second).status == 200
    world.wait(400)
    listed = decode(fetch(world, second, "/input_items").content)["data"][0]
    world.wait(400)
    assert ask(world, input=[reference(listed)]).status == 200
    world.wait(400)
    assert history_after(world, second) == ["Hi", "Hello", "Hi", "Hello"]
