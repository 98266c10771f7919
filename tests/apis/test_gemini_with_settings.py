"""Gemini's routes beside the settings that change a request or an answer."""

import json

import pytest

from tests.simulation.world import World, gateway_for, upstream
from tests.support.gemini import (
    EVENTS,
    WEATHER,
    candidates_in,
    event,
    parts_in,
    responses_in,
    use,
    user,
)
from tests.support.samples import DONE, chunk, sse
from tests.support.upstream import CUT, Script

STOP = event("", finishReason="STOP")
SEARCH = {"googleSearch": {}}
LEAK = '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'


@pytest.fixture(scope="module")
def gateway():
    upstreams = {
        "google": upstream("google", "gemini", stream={"continuations": 1, "retries": 0}),
        "calls": upstream("calls", "gemini", stream={"hold": "calls"}),
        "answer": upstream("answer", "gemini", stream={"hold": "answer", "retries": 1}),
        "lift": upstream("lift", "gemini", stream={"leaked_calls": "lift"}),
        "vllm": upstream("vllm", prefill="vllm", stream={"continuations": 1}),
    }
    defaults = {"reasoning_effort": "low", "vendor_params": {"tools": [SEARCH]}}
    aliases = {
        "going": ["google/m", "vllm/m"],
        "preset": {"fallbacks": ["google/gemini-3-pro-preview"], "defaults": defaults},
    }
    return gateway_for({"upstreams": upstreams, "aliases": aliases})


@pytest.fixture
def world(gateway):
    with World(gateway) as world:
        yield world


def ask(world, name, **fields):
    client = world.post(f"/v1beta/models/{name}:{EVENTS}", {"contents": [user("Hi")], **fields})
    assert client.status == 200
    return responses_in(client.content)


@pytest.mark.parametrize("name", ["google", "calls", "answer", "lift"])
def test_googles_signed_call_stays_whole_while_a_stage_holds_the_text_before_it(world, name):
    calls = [use(id="a") | {"thoughtSignature": "c2ln"}, use(city="Lima", id="b")]
    world.script(**{name: Script([event("See <tool_call>"), *map(event, calls), STOP])})
    *texts, first, second = parts_in(ask(world, f"{name}/m", tools=[WEATHER]))
    assert [first, second] == calls
    assert [[*part] for part in texts] == [["text"]] * len(texts)
    assert "".join(part["text"] for part in texts) == "See <tool_call>"


def test_a_call_that_is_lifted_from_googles_text_is_sent(world):
    world.script(lift=Script([event(LEAK), STOP]))
    [part] = parts_in(ask(world, "lift/gemma", tools=[WEATHER]))
    assert part["functionCall"].items() >= use()["functionCall"].items()


def test_nothing_of_a_held_answer_that_failed_is_in_the_next(world):
    failed = Script([event("a", use(), safetyRatings=[{"category": "X"}]), 1, CUT])
    world.script(answer=[failed, Script([event("b"), STOP])])
    responses = ask(world, "answer/m", tools=[WEATHER])
    assert parts_in(responses) == [{"text": "b"}] and "safetyRatings" not in str(responses)


@pytest.mark.parametrize("part", [{"inlineData": {"data": "AAAA"}}, {"executableCode": {"code": "1"}}])
def test_an_answer_with_googles_media_or_tools_is_not_begun_again_or_continued(world, part):
    world.script(google=Script([event(part), 1, CUT]))
    responses = ask(world, "going")
    assert (parts_in(responses), "error" in responses[-1], world.asked) == ([part], True, "google")


def test_an_answer_that_another_vendor_continued_has_the_usage_of_both(world):
    counts = {"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 12}
    usage = sse({"choices": [], "usage": {"prompt_tokens": 12, "completion_tokens": 50}})
    world.script(
        google=Script([event("Hello", beside={"usageMetadata": counts}), 1, CUT]),
        vllm=Script([chunk(" world") + chunk(finish="stop") + usage + DONE]),
    )
    responses = ask(world, "going")
    assert parts_in(responses) == [{"text": "Hello"}, {"text": " world"}]
    assert candidates_in(responses)[-1]["finishReason"] == "STOP"
    assert responses[-1]["usageMetadata"]["candidatesTokenCount"] == 52


def test_an_aliases_effort_does_not_turn_thoughts_on(world):
    world.script(google=Script([event("a"), STOP]))
    ask(world, "preset")
    assert json.loads(world.requests[0].body)["generationConfig"] == {
        "thinkingConfig": {"thinkingLevel": "LOW"}
    }


@pytest.mark.parametrize(("given", "own"), [(None, []), (WEATHER, [WEATHER]), ([WEATHER], [WEATHER])])
def test_an_aliases_tools_join_the_clients_in_each_of_their_forms(world, given, own):
    world.script(google=Script([event("a"), STOP]))
    ask(world, "preset", tools=given)
    assert json.loads(world.requests[0].body)["tools"] == [*own, SEARCH]
