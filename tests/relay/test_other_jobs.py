"""Embeddings and token counts through the relay: hedges, mends and retries, on the simulated clock."""

import json

import pytest

from tests.simulation.network import HEAD
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import HI
from tests.support.upstream import CUT, FOR_EVER, Script

BUSY = Script([b'{"error": {"message": "Busy."}}'], 503)
NO_USER = Script([b'{"error": {"message": "Unsupported parameter: \'user\'."}}'], 400)
KEYS = ["the-first-clients-key", "the-second-clients-key"]


@pytest.fixture(scope="module")
def gateway():
    upstreams = {name: upstream(name, embedding_batch_size=1) for name in "ab"}
    upstreams |= {name: upstream(name, "anthropic") for name in "cd"}
    aliases = {
        "vectors": {"fallbacks": ["a/m", "b/m"], "hedge_after": 2},
        "counts": {"fallbacks": ["c/m", "d/m"], "hedge_after": 2},
    }
    return gateway_for({"upstreams": upstreams, "aliases": aliases, "server": {"client_keys": KEYS}})


def post(world, path, key=KEYS[0], **body):
    client = world.post(path, body, headers={"authorization": f"Bearer {key}"})
    return client, json.loads(client.content)


def embed(world, model, count, **fields):
    client, body = post(world, "/v1/embeddings", model=model, input=[*map(str, range(count))], **fields)
    return client, [tuple(entry["embedding"]) for entry in body.get("data", ())]


def vector(sent, *first):
    """It shows the upstream and the input that it is from."""
    numbers = ["ab".index(sent.upstream), int(sent.json["input"][0])]
    body = {"data": [{"embedding": numbers}], "usage": {"prompt_tokens": 1}}
    return Script([*first, json.dumps(body).encode()])


def test_two_targets_that_finish_at_once_do_not_mix_their_vectors(gateway):
    winners = set()
    for seed in range(20):
        with World(gateway, seed) as world:
            world.script(a=lambda sent: vector(sent, 2), b=lambda sent: vector(sent, 1))
            client, vectors = embed(world, "vectors", 6)
            winner = client.response_headers["x-ssegate-upstream"]
            assert vectors == [("ab".index(winner), at) for at in range(6)]
            assert all(sent.ended_at is not None for sent in world.requests)
            winners.add(winner)
    assert winners == {"a", "b"}


def test_the_batches_that_a_loser_got_are_counted_and_its_others_are_closed(world):
    world.script(a=lambda sent: vector(sent) if sent.json["input"] == ["0"] else Script([FOR_EVER]), b=vector)
    assert embed(world, "vectors", 3)[1] == [(1, 0), (1, 1), (1, 2)]
    assert world.outcomes == ["a: upstream_overtaken", "b: ok"]
    assert [attempt.prompt_tokens for attempt in world.records[0].attempts] == [1, 3]
    assert {sent.ended_at for sent in world.requests} == {0, 2}


def test_a_retry_asks_only_for_the_missing_batches(world):
    failures = [Script([1, CUT])]
    world.script(a=lambda sent: failures.pop() if failures and sent.json["input"] == ["1"] else vector(sent))
    assert embed(world, "a/m", 3)[1] == [(0, 0), (0, 1), (0, 2)]
    assert [sent.json["input"][0] for sent in world.requests] == ["0", "1", "2", "1"]


def test_a_refused_hint_is_mended_in_every_batch_and_remembered_for_that_client(world):
    world.script(a=lambda sent: NO_USER if "user" in sent.json else vector(sent))
    purposes = []
    for key in (KEYS[0], *KEYS):
        client, vectors = embed(world, "a/m", 5, user="u", key=key)
        assert (len(vectors), client.response_headers["x-ssegate-dropped"]) == (5, "user")
        purposes.append([attempt.purpose for attempt in world.records[-1].attempts])
    assert purposes == [["first", "mend"], ["first"], ["first", "mend"]]


def test_a_mend_that_gave_no_vectors_is_not_remembered(world):
    world.script(a=lambda sent: NO_USER if "user" in sent.json else BUSY)
    for _ in range(2):
        assert embed(world, "a/m", 1, user="u")[0].status == 503
    assert ["user" in sent.json for sent in world.requests] == [True, False, False] * 2


def test_refused_dimensions_are_not_left_out(world):
    world.script(a=Script([NO_USER.steps[0].replace(b"user", b"dimensions")], 400))
    assert (embed(world, "a/m", 1, dimensions=2)[0].status, world.asked) == (400, "a")


def test_a_failed_batch_is_logged_with_its_own_reply(world):
    """A reply to another batch comes between its head and its end."""
    slow = Script([1, *BUSY.steps], 401, {"x-request-id": "refused"})
    fast = Script([0.5, HEAD, FOR_EVER], headers={"x-request-id": "another"})
    world.script(a=lambda sent: slow if sent.json["input"] == ["0"] else fast)
    client, _ = embed(world, "a/m", 2)
    [attempt] = world.records[0].attempts
    assert (attempt.status, attempt.request_id) == (401, "refused")
    assert client.response_headers["x-ssegate-upstream-request-id"] == "refused"
    assert [sent.ended_at for sent in world.requests] == [1, 1]


@pytest.mark.parametrize(
    ("hedge", "is_estimated"), [(Script([b'{"input_tokens": 7}']), False), (Script([b"{}"], 404), True)]
)
def test_a_count_is_hedged(world, hedge, is_estimated):
    world.script(c=Script([FOR_EVER]), d=hedge)
    client, body = post(world, "/v1/messages/count_tokens", model="counts", messages=HI)
    assert ("x-ssegate-estimated" in client.response_headers, client.ended_at) == (is_estimated, 2)
    assert is_estimated or body == {"input_tokens": 7}
    assert world.outcomes == ["c: upstream_overtaken", "d: ok"]
