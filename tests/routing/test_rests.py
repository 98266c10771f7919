"""The log lines and the gauge of a target that rests, on the simulated clock."""

import pytest
from structlog.testing import capture_logs

from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import chat_stream
from tests.support.upstream import Script

ANSWERS = Script([chat_stream("a")])
FAILS = Script([b"{}"], 500)


def limited(seconds):
    return Script([b"{}"], 429, {"retry-after": str(seconds)})


@pytest.fixture
def world():
    upstreams = {"a": upstream("a"), "b": upstream("b"), "r": upstream("r", "openai-responses")}
    config = {"upstreams": upstreams, "aliases": {"pair": ["a/m", "b/m"], "responses": ["r/m", "b/m"]}}
    gateway = gateway_for(config | {"stream": {"retries": 0}})
    health = gateway.worker.health
    with World(gateway) as world, capture_logs() as world.lines:
        world.worker.health = health  # A world brings its own, which reports nothing.
        yield world


def seen(world):
    """The events so far, and the gauge."""
    [samples] = (family.samples for family in world.worker.metrics.resting_targets.collect())
    return [line["event"] for line in world.lines], sum(sample.value for sample in samples)


def test_a_rest_is_reported_when_it_begins_and_when_its_time_is_up(world):
    world.script(a=FAILS, b=ANSWERS)
    for _ in range(3):
        assert seen(world) == ([], 0)
        world.ask("pair")
    fields = {"upstream": "a", "model": "m", "operation": "chat", "cause": "upstream_http_500", "seconds": 30}
    assert world.lines == [{"event": "rest_began", "log_level": "warning", **fields}]
    world.wait(29)
    assert seen(world) == (["rest_began"], 1)
    world.wait(1)
    assert seen(world) == (["rest_began", "rest_ended"], 0)
    world.ask("pair")
    assert (world.lines[-1]["seconds"], seen(world)[1]) == (60, 1)


def test_a_rest_that_is_made_longer_is_one_rest(world):
    world.script(a=[limited(5), limited(100)], b=[ANSWERS, FAILS])
    for _ in range(2):
        world.ask("pair")
    world.wait(99)
    assert seen(world) == (["rest_began"], 1)
    world.wait(1)
    assert seen(world) == (["rest_began", "rest_ended"], 0)


def test_an_answer_ends_a_rest_early_and_only_once(world):
    world.script(a=[limited(5), ANSWERS], b=[ANSWERS, FAILS])
    for _ in range(2):
        world.ask("pair")
    assert (world.loop.now, seen(world)) == (0, (["rest_began", "rest_ended"], 0))
    assert not world.loop.timers


@pytest.mark.parametrize(
    ("path", "operation"),
    [
        ("/v1/embeddings", "embeddings"),
        ("/v1/audio/speech", "speech"),
        ("/v1/responses/input_tokens", "count_tokens"),
        ("/v1/responses/compact", "compaction"),
    ],
)
def test_a_rest_is_for_one_operation_and_outlasts_a_reload(world, path, operation):
    def first_asked(ask, *arguments):
        world.requests.clear()
        ask(*arguments)
        return world.asked[:1]

    question = (world.post, path, {"model": "responses", "input": "Hi"})
    world.script(r=limited(100), b=FAILS)
    assert first_asked(*question) == "r"
    assert (world.lines[0]["operation"], seen(world)) == (operation, (["rest_began"], 1))
    world.gateway.apply(world.gateway.settings)
    assert first_asked(*question) != "r"
    assert first_asked(world.ask, "responses") == "r"
