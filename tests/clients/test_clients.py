"""What must hold for every client, with every vendor."""

import json
import re
from threading import Event

import pytest

from adapters.base import DEFAULT_MAX_STATE_BYTES
from tests.clients.vendors import THOUGHT, Anthropic, signature_of
from tests.support.responses import message, reasoning, responses_stream
from tests.support.upstream import CUT

CODEX = "codex-responses"
WORDS = ["Sunny", " and 19 °C", " 🌍\u2028你好", "\n\ndata: [DONE]\n\n", "in both."]
ANSWER = "".join(WORDS)
CITIES = ["Oslo", "Rome"]
FULL_STATE = DEFAULT_MAX_STATE_BYTES - 100  # The rest is for the JSON around it.
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+Sunny\n*** End Patch\n"
IDLE_LIMIT, SILENCE = 2, 3.5


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def stream(request, client):
    if client == CODEX and not request.param:
        pytest.skip("Codex always streams.")
    return request.param


@pytest.fixture
def calls(client):
    if client == CODEX:
        return [("exec_command", {"cmd": f"echo Sunny in {city}"}) for city in CITIES]
    return [("get_weather", {"city": city}) for city in CITIES]


def split_after(events, text):
    place = next(number for number, event in enumerate(events, 1) if text.encode() in event)
    return events[:place], events[place:]


def test_an_answer_arrives_piece_by_piece(run, client, vendor, upstream):
    start, rest = split_after(vendor.says(*WORDS, thought=THOUGHT), WORDS[0])
    seen = Event()
    if client == CODEX:  # `codex exec` prints only whole messages.
        seen.set()
    upstream.play(*start, seen, *rest)
    outcome = run(on_piece=seen.set)
    assert (outcome.error, outcome.answer) == (None, ANSWER)
    assert client == CODEX or outcome.pieces == WORDS


def test_a_second_question_carries_the_first_answer(run, vendor, upstream):
    upstream.play(*vendor.says("Sunny.", thought=THOUGHT))
    upstream.play(*vendor.says("Rain."))
    outcome = run(prompts=["Today?", "Tomorrow?"])
    assert (outcome.error, outcome.answer) == (None, "Rain.")
    (_, first), answer, (_, second) = vendor.turns(upstream.requests[1].json)
    assert (first[-1], answer, second[-1]) == ("Today?", (True, ["Sunny."]), "Tomorrow?")


@pytest.mark.parametrize("state_bytes", [400, FULL_STATE], ids=["small", "full"])
def test_a_tool_loop_brings_the_signature_back(run, vendor, upstream, calls, stream, state_bytes):
    upstream.play(*vendor.calls(calls, state_bytes))
    upstream.play(*vendor.says(*WORDS))
    outcome = run(tools=True, stream=stream)
    assert (outcome.error, outcome.answer, sorted(outcome.calls)) == (None, ANSWER, CITIES)
    first, second = (request.json for request in upstream.requests)
    for city, result in zip(CITIES, vendor.results(first, second, calls), strict=True):
        assert f"Sunny in {city}" in result


@pytest.mark.parametrize("client", ["pydantic-ai-responses", "ai-sdk-responses", "agents-sdk-responses"])
def test_the_signature_comes_back_under_the_name_of_an_openai_model(run, vendor, upstream, calls, stream):
    """Given such a name, a client may ask for `encrypted_content`, and then its call ids hold no state."""
    upstream.play(*vendor.calls(calls, FULL_STATE))
    upstream.play(*vendor.says(*WORDS))
    assert run(f"gpt-5-{vendor.name}", tools=True, stream=stream).answer == ANSWER
    first, second = (request.json for request in upstream.requests)
    assert len(vendor.results(first, second, calls)) == len(CITIES)


# Codex picks its tools by the model's name.
CODEX_TOOLS = {
    "namespace": ("some-model", "goals__get_goal", {}, "remainingTokens"),
    "custom": ("gpt-5.5", "apply_patch", {"input": PATCH}, "blocked by read-only sandbox"),
    "custom in a namespace": ("gpt-6-sol", "functions__exec", {"input": "text('Sunny' + 19)"}, "Sunny19"),
}


@pytest.mark.parametrize("client", [CODEX])
@pytest.mark.parametrize("kind", CODEX_TOOLS)
def test_codex_runs_each_kind_of_its_tools(run, vendor, upstream, kind):
    model, name, arguments, expected = CODEX_TOOLS[kind]
    upstream.play(*vendor.calls([(name, arguments)]))
    upstream.play(*vendor.says(*WORDS))
    assert run(f"{vendor.name}/{model}").answer == ANSWER
    first, second = (request.json for request in upstream.requests)
    [result] = vendor.results(first, second, [(name, arguments)])
    assert expected in result


@pytest.mark.parametrize(("client", "vendor"), [(CODEX, Anthropic())], ids=[CODEX])  # `vendor` plays no part.
def test_codex_runs_its_code_mode_on_an_openai_responses_upstream(run, upstream):
    thought = reasoning("Hm.", secret=signature_of(4000))
    call = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_1", "name": "exec"}
    upstream.play(responses_stream(thought, call | {"input": "text('Sunny' + 19)"}))
    upstream.play(responses_stream(message(ANSWER)))
    assert run("openai/gpt-6-sol").answer == ANSWER
    *_, returned, asked, result = upstream.requests[1].json["input"]
    assert (returned, asked["id"], result["call_id"]) == (thought, "ctc_1", "call_1")
    assert "Sunny19" in str(result["output"])


def test_structured_output_is_parsed(run, vendor, upstream, stream):
    upstream.play(*vendor.says('{"city":', ' "Tromsø"}', thought=THOUGHT))
    outcome = run(structured=True, stream=stream)
    assert (outcome.error, outcome.answer) == (None, {"city": "Tromsø"})
    schema = vendor.schema(upstream.requests[0].json)
    assert (schema["properties"]["city"]["type"], schema["required"]) == ("string", ["city"])


def test_an_answer_that_is_cut_is_an_error(run, vendor, upstream, stream):
    start, _ = split_after(vendor.says(*WORDS), WORDS[1])
    upstream.play(*start, CUT)
    outcome = run(stream=stream)
    assert outcome.answer is None
    assert re.search("before the answer|upstream_truncated", outcome.error)


def test_a_turn_that_is_cut_after_its_calls_is_an_error(run, client, vendor, upstream, calls):
    upstream.play(*vendor.calls(calls)[: -vendor.ending])
    upstream.play(*vendor.says(*WORDS))
    outcome = run(tools=True)
    assert (outcome.answer, len(upstream.requests)) == (None, 1)
    # Codex starts a call as soon as the next one opens.
    assert set(outcome.calls) <= ({CITIES[0]} if client == CODEX else set())
    assert re.search("before the answer|upstream_truncated", outcome.error)


def test_a_prompt_that_is_too_long_is_named(run, client, vendor, upstream):
    upstream.play(json.dumps({"error": vendor.too_long}).encode(), status=400)
    outcome = run()
    assert outcome.answer is None
    assert ("ran out of room" if client == CODEX else vendor.too_long["message"]) in outcome.error


@pytest.mark.parametrize("client", ["agents-sdk-responses"])
def test_the_agents_sdk_as_shipped_needs_an_alias(run, vendor, upstream):
    upstream.play(*vendor.says(*WORDS))
    assert "Unknown prefix" in run(as_shipped=True).error
    assert run(f"gpt-5-{vendor.name}", as_shipped=True).answer == ANSWER


@pytest.mark.parametrize("client", ["ai-sdk-responses"])
def test_the_ai_sdk_as_shipped_is_told_to_turn_store_off(run, vendor, upstream):
    upstream.play(*vendor.says("Sunny."))
    outcome = run(prompts=["Today?", "Tomorrow?"], as_shipped=True)
    assert (outcome.answer, len(upstream.requests)) == (None, 1)
    assert "store: false" in outcome.error


def with_silence(vendor, seconds):
    """One vendor falls silent in the middle of its text, and the other before its first byte."""
    events = vendor.says(*WORDS)
    start, rest = split_after(events, WORDS[0]) if vendor.name == "anthropic" else ([], events)
    return [*start, seconds, *rest]


def test_a_silence_past_the_clients_idle_limit_is_survived(run, vendor, upstream):
    upstream.play(*with_silence(vendor, SILENCE))
    outcome = run(idle_limit=IDLE_LIMIT)
    assert (outcome.error, outcome.answer, len(upstream.requests)) == (None, ANSWER, 1)


def test_the_idle_limit_bites_without_keepalives_and_heartbeats(run, client, vendor, upstream):
    if (client, vendor.name) == (CODEX, "gemini"):
        pytest.skip("Its clock starts with the response's headers, which nothing sends here.")
    upstream.play(*with_silence(vendor, 5 * SILENCE))
    assert_timed_out(run(f"{vendor.name}-mute/{vendor.model}", idle_limit=IDLE_LIMIT))


@pytest.mark.parametrize("client", ["langchain-chat", "langchain-responses", CODEX])
def test_the_idle_limit_of_a_client_that_counts_events_bites_without_heartbeats(run, vendor, upstream):
    upstream.play(*with_silence(vendor, 5 * SILENCE))
    assert_timed_out(run(f"{vendor.name}-comments/{vendor.model}", idle_limit=IDLE_LIMIT))


def assert_timed_out(outcome):
    assert outcome.answer is None
    assert re.search("timeout|timed out", outcome.error, re.IGNORECASE)
