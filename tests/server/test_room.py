"""No client can take all of a worker's room, and its own limit counts from before its body."""

import asyncio

import pytest

from adapters.errors import GatewayError
from app.keys.ring import digest_of
from app.server.room import Room
from app.settings.server import ServerSettings
from app.store.keys.model import Key, Stored
from tests.server.wire import bearer
from tests.simulation.client import APIS, Client, Messages
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import chat_stream
from tests.support.upstream import Script

LIMITS = ServerSettings(max_open_requests=16, max_held_bytes=1600, max_request_bytes=100)


def fill(room, client, is_shared=True, size=0, limits=LIMITS):
    """The seats that a client gets before it is refused."""
    seats = []
    with pytest.raises(GatewayError) as refusal:
        while True:
            seat = room.enter(client, is_shared, limits)
            try:
                seat.add(size, limits)
            except GatewayError:
                seat.leave()
                raise
            seats.append(seat)
    assert refusal.value.status == 503
    return seats


@pytest.mark.parametrize("size", [0, 100], ids=["requests", "bytes"])
def test_each_greedy_client_leaves_room_for_the_next_and_gives_all_back(size):
    room, limits = Room(), LIMITS.model_copy(update={"max_open_requests": 1000} if size else {})
    seats = [fill(room, client, size=size, limits=limits) for client in "ab"]
    assert list(map(len, seats)) == [12, 3]
    (last := room.enter("c", True, limits)).add(size // 2, limits)
    for seat in (*seats[0], *seats[1], last):
        seat.leave()
    assert (room.total.requests, room.total.bytes, room.by_client) == (0, 0, {})


@pytest.mark.parametrize("size", [0, 100])
def test_an_only_client_may_use_it_all(size):
    assert len(fill(Room(), "", is_shared=False, size=size)) == 16


def test_the_largest_body_fits_in_a_shared_room_that_is_no_larger_and_leaves_some():
    room, limits = Room(), ServerSettings(max_held_bytes=100, max_request_bytes=100)
    assert len(fill(room, "a", size=100, limits=limits)) == 1
    room.enter("b", True, limits).add(20, limits)


class Uploading(Client):
    """Its body comes after ten seconds."""

    sends_at_once = False

    async def _receive(self):
        if self._request:
            await asyncio.sleep(10)
        return await super()._receive()


class Counts(Messages):
    path = "/v1/messages/count_tokens"


def world_with(resume=None, **server):
    clients = {"one": {"keys": ["key-of-one"]}, "two": {"keys": ["key-of-two"]}}
    clients["narrow"] = {"keys": ["key-of-narrow"], "max_open_requests": 1}
    upstreams = {"a": upstream("a"), "claude": upstream("claude", "anthropic")}
    config = {"server": server, "clients": clients, "upstreams": upstreams, "resume": resume or {}}
    return World(gateway_for(config))


def test_the_gate_gives_each_client_its_own_share():
    with world_with(max_open_requests=4) as world:
        world.script(a=Script([5, chat_stream(["a"])]))
        clients = [world.begin("a/m", headers=bearer("key-of-one")) for _ in range(5)]
        world.wait(1)
        clients.append(world.begin("a/m", headers=bearer("key-of-two")))
        world.finish(*clients)
    assert sorted(client.status for client in clients[:5]) == [200] * 3 + [503] * 2
    assert clients[5].status == 200


@pytest.mark.parametrize(
    ("clients", "secrets", "served"),
    [(["team", "other"], "abcde", 3), (["team"], "abcde", 4), (["team"], "aaaaa", 3)],
    ids=["a team among others", "an only team", "one key of an only team"],
)
def test_issued_keys_take_their_clients_share(clients, secrets, served, tmp_path):
    config = {"server": {"max_open_requests": 4}, "store": {"path": tmp_path / "db"}}
    config |= {"clients": {name: {} for name in clients}, "upstreams": {"a": upstream("a")}}
    with World(gateway_for(config)) as world:
        for number, secret in enumerate("abcde", 1):
            key = Key(f"key_{secret}", "team", secret, digest_of(secret), 0)
            world.worker.keyring._copy.put(Stored(number, number, key))
        world.script(a=Script([5, chat_stream(["a"])]))
        world.finish(*(asked := [world.begin("a/m", headers=bearer(secret)) for secret in secrets]))
    assert sorted(client.status for client in asked) == [200] * served + [503] * (5 - served)


@pytest.mark.parametrize("first", ["upload", "count"])
def test_an_upload_and_a_token_count_are_open_requests_of_their_client(first):
    key = bearer("key-of-narrow") | {"content-length": "100"}
    with world_with() as world:
        world.script(a=Script([chat_stream(["a"])]), claude=Script([10, b'{"input_tokens": 9}']))
        if first == "upload":
            held = world.start(Uploading(APIS["chat"], APIS["chat"].question("a/m", "Hi", True), key))
        else:
            held = world.start(Client(Counts(), APIS["chat"].question("claude/m", "Hi", False), key))
        world.wait(1)
        assert world.ask("a/m", headers=key).status == 429
        world.finish(held)
        assert (held.status, world.ask("a/m", headers=key).status) == (200, 200)


def test_a_client_at_its_limit_may_still_resume():
    key = bearer("key-of-narrow") | {"content-length": "100", "idempotency-key": "the-first-request"}
    with world_with(resume={"keep": 60}) as world:
        world.script(a=Script([10, chat_stream(["a"])]))
        first = world.begin("a/m", headers=key)
        world.wait(1)
        world.finish(first, again := world.begin("a/m", headers=key))
    assert (again.status, again.read().text, world.asked) == (200, "a", "a")


def test_a_body_that_will_not_fit_is_refused_before_it_is_sent():
    with world_with(max_held_bytes=1000, max_request_bytes=1000) as world:
        world.script(a=Script([20, chat_stream(["a"])]))
        first = world.begin("a/m", headers=bearer("key-of-one"))
        world.wait(1)
        headers = bearer("key-of-one") | {"content-length": "1000"}
        world.finish(second := world.start(Uploading(APIS["chat"], {}, headers)))
        assert (second.status, world.loop.now) == (503, 1)
        world.finish(first)


def test_a_token_count_is_not_observed_as_an_answer():
    with world_with() as world:
        world.worker.observers.append(world.worker.metrics.observe)
        world.script(claude=Script([b'{"input_tokens": 9}']))
        question = APIS["chat"].question("claude/m", "Hi", False)
        world.finish(world.start(Client(Counts(), question, bearer("key-of-one"))))
        metrics = world.worker.metrics.render().decode()
    assert 'outcome="ok",route="/v1/messages/count_tokens"' in metrics
    assert "gen_ai_server_request_duration_seconds_count" not in metrics
