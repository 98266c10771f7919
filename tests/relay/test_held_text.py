"""Text that a stage or `hold` keeps back, when its upstream breaks. On the simulated clock."""

import pytest

from tests.simulation.world import gateway_for, upstream
from tests.support.samples import DONE, WEATHER, chat_stream, chunk, sse
from tests.support.upstream import CUT, Script

STOP = chunk(finish="stop")
REST = Script([chat_stream([" rest"])])


@pytest.fixture(scope="module")
def gateway():
    upstreams = {
        "a": upstream("a", prefill="vllm", think_tags="tagged", max_stops=0),
        "held": upstream("held", prefill="vllm", stream={"hold": "answer"}),
    }
    stream = {"retries": 0, "continuations": 2, "max_repetition": 200}
    return gateway_for({"stream": stream, "upstreams": upstreams, "aliases": {"mixed": ["held/m", "a/m"]}})


@pytest.mark.parametrize(
    ("text", "fields"),
    [("<thi", {}), ("Look. <tool_ca", {"tools": [WEATHER]}), ("One EN", {"stop": ["END"]})],
)
def test_it_is_sent_before_the_error_and_is_not_continued(world, text, fields):
    world.script(a=[Script([chunk(text), 1, CUT]), REST])
    reading = world.ask("a/m", **fields).read()
    assert (reading.text, reading.error, world.asked) == (text, "upstream_truncated", "a")


def test_a_model_that_loops_is_not_continued(world):
    world.script(a=[Script([*[chunk("again and ")] * 50, 1, STOP + DONE]), REST])
    assert (world.ask("a/m").read().error, world.asked) == ("upstream_repetition", "a")


def test_a_held_start_stays_held_when_an_upstream_that_streams_goes_on(world):
    world.script(held=Script([chunk("One"), CUT]), a=Script([chunk(" two"), 1, STOP + DONE]))
    client = world.ask("mixed")
    assert (client.read().text, len(client.pieces)) == ("One two", 1)


def test_a_held_start_outlives_a_continuation_with_no_output(world):
    world.script(held=[Script([chunk("One"), CUT]), Script([chunk(role="assistant"), 1, CUT]), REST])
    assert world.ask("held/m").read().text == "One rest"


def test_the_output_tokens_of_every_attempt_are_added_up(world):
    usage = sse({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 10}})
    last = Script([chunk(" three") + STOP + usage + DONE])
    world.script(a=[Script([chunk("One") + usage, CUT]), Script([chunk(" two") + usage, CUT]), last])
    assert b'"completion_tokens":30' in world.ask("a/m", stream=False).content


@pytest.mark.parametrize(
    "ending", [[CUT], [b'data: {"choices":[{"text":"","finish_reason":"stop"}]}\n\n', DONE]]
)
def test_a_forwarded_stream_is_held_too(world, ending):
    world.script(held=Script([sse({"choices": [{"text": "One"}]}), 1, *ending]))
    client = world.post("/v1/completions", {"model": "held/m", "prompt": "Hi", "stream": True})
    assert (len(client.pieces), b"One" in client.content) == (1, DONE in ending)
