"""Forwarded answers on the simulated clock, with hedges, retries, cuts, ties and slow clients."""

import json
import random
from types import SimpleNamespace

import pytest

from app.relay.reading import EVENTS_PER_TURN
from tests.simulation.client import Client
from tests.simulation.world import World, gateway_for, upstream
from tests.support.upstream import CUT, FOR_EVER, Script

PIECES = 4


@pytest.fixture(scope="module")
def gateway():
    upstreams = {name: upstream(name) for name in "ab"}
    aliases = {"m": {"fallbacks": ["a/m", "b/m"], "hedge_after": 2}}
    stream = {"network_timeout": 4, "retries": 1, "keepalive_interval": 3}
    return gateway_for({"upstreams": upstreams, "aliases": aliases, "stream": stream})


def words(number):
    return [f"attempt {number:02} piece {at}." for at in range(PIECES)]


def script(chance, number, is_audio):
    """Whole seconds, so that outputs, hedges and timeouts often fall in one instant."""
    if is_audio:
        pieces = [word.encode() for word in words(number)]
    else:
        events = [{"type": "transcript.text.delta", "delta": word} for word in words(number)]
        pieces = [
            b"data: %b\n\n" % json.dumps(e).encode() for e in [*events, {"type": "transcript.text.done"}]
        ]
    steps = [step for piece in pieces for step in (chance.choice([0, 0, 1, 2, 2, 4]), piece) if step]
    if chance.random() < 0.5:
        steps[chance.randrange(len(steps)) :] = [chance.choice([CUT, FOR_EVER])]
    return Script(steps, headers={"content-type": "audio/mpeg" if is_audio else "text/event-stream"})


@pytest.mark.parametrize("is_audio", [True, False], ids=["audio", "events"])
def test_a_client_gets_one_attempts_answer_whole_or_sees_that_it_failed(gateway, is_audio):
    path, outcomes = "/v1/audio/speech" if is_audio else "/v1/audio/transcriptions", set()
    api = SimpleNamespace(request=lambda body: (path, body))
    for seed in range(300):
        chance = random.Random(seed)
        with World(gateway, seed) as world:
            world.network.respond = lambda _, c=chance, w=world: script(c, len(w.requests), is_audio)
            stalls = chance.choice([(), ((1, 9),)])
            world.finish(client := world.start(Client(api, {"model": "m", "stream": True}, stalls=stalls)))
            world.wait(2)
        [record], text = world.records, client.content.decode()
        if not is_audio:
            events = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: ")]
            text = "".join(event.get("delta", "") for event in events)
        looks_whole = (
            client.status == 200 and client.ended_at is not None and b'"error"' not in client.content
        )
        answers = ["".join(words(number + 1)) for number in range(len(world.requests))]
        assert looks_whole == (not record.error), seed
        assert (
            text in answers
            if looks_whole
            else client.status != 200 or any(a.startswith(text) for a in answers)
        ), seed
        assert sum(attempt.request_bytes > 0 for attempt in record.attempts) == len(world.requests), seed
        assert (
            all(sent.ended_at is not None for sent in world.requests) and not world.worker.room.by_client
        ), seed
        outcomes.add((client.status, record.error))
    assert {(200, None), (200, "upstream_truncated"), (200, "upstream_network_timeout")} <= outcomes


@pytest.mark.parametrize("seed", range(8))  # It orders what happens in one instant.
def test_an_attempt_that_loses_while_it_reads_a_burst_is_not_heard(gateway, seed):
    def says(wait, word, times):
        event = b'data: {"type": "transcript.text.delta", "delta": "%b"}\n\n' % word
        return Script([wait, event * times, 1, b'data: {"type": "transcript.text.done"}\n\n'])

    burst = 2 * EVENTS_PER_TURN
    with World(gateway, seed) as world:
        world.script(a=says(3, b"long", burst), b=says(1, b"short", 1))
        client = world.post("/v1/audio/transcriptions", {"model": "m", "stream": True})
    assert (client.content.count(b"long"), client.content.count(b"short")) in ((burst, 0), (0, 1))
