"""Vendors with several protocols: which one a request gets, and whose reasoning state goes with it."""

import json

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from adapters.history.packed_ids import pack
from tests.released.vendors import SIGNATURE, _anthropic, _bedrock, _gemini, _responses
from tests.support.offline import BASE_URL, adapter_for, read
from tests.support.outgoing import send
from tests.support.samples import HI, WEATHER, call, result
from tests.support.sdk_types import assert_fits

ENCRYPTED = "reasoning.encrypted_content"
FLAT_WEATHER = {"type": "function", **WEATHER["function"]}
LLAMA, CLAUDE, GPT = (
    "us.meta.llama4-scout-17b-instruct-v1:0",
    "us.anthropic.claude-opus-4-8",
    "us.openai.gpt-6-sol",
)


def gets_state_back(vendor, first_model, reply, second_model, **second):
    first = read(send(vendor, first_model, tools=[WEATHER]).adapter, reply)
    history = [*HI, first.message, *map(result, first.call_ids)]
    sent = json.dumps(send(vendor, second_model, messages=history, tools=[WEATHER], **second).body)
    assert "__sg" not in sent
    return SIGNATURE in sent


@pytest.mark.parametrize("vendor", ["openai", "azure"])
@pytest.mark.parametrize(
    ("model", "fields", "route"),
    [
        ("gpt-5.6", {"tools": [WEATHER]}, "responses"),
        ("gpt-5.6", {"tools": [WEATHER], "reasoning_effort": "none"}, "chat/completions"),
        ("gpt-5.6", {"tools": [WEATHER], "thinking": {"type": "disabled"}}, "chat/completions"),
        ("gpt-5.6", {}, "chat/completions"),
        ("gpt-5.6", {"reasoning_effort": "max"}, "responses"),
        ("gpt-5.6", {"tools": [WEATHER], "n": 1, "stop": []}, "responses"),
        ("gpt-5.5", {"tools": [WEATHER], "n": 2}, "chat/completions"),
        ("gpt-5.4", {"tools": [WEATHER]}, "chat/completions"),
        ("gpt-5.4-mini", {"tools": [WEATHER], "reasoning_effort": "low"}, "responses"),
        ("gpt-6-astra", {"tools": [WEATHER], "reasoning_effort": "none"}, "responses"),
        ("gpt-7", {"tools": [WEATHER]}, "responses"),
        ("gpt-5.2", {"tools": [WEATHER], "reasoning_effort": "high"}, "chat/completions"),
        ("gpt-5.5-pro", {}, "responses"),
        ("gpt-5.3-codex", {}, "responses"),
    ],
)
def test_a_chat_client_goes_to_responses_where_the_model_needs_it(vendor, model, fields, route):
    sent = send(vendor, model, **fields)
    assert sent.path.removeprefix("/openai/v1") == f"/{route}"
    assert sent.adapter.reads_as == ("openai-responses" if route == "responses" else vendor)
    if route == "responses":
        assert_fits(sent.body, ResponseCreateParamsStreaming)
        assert sent.body["store"] is False


@pytest.mark.parametrize("vendor", ["openai", "azure"])
def test_a_responses_client_reaches_responses_with_its_own_fields(vendor):
    own = {"prompt_cache_key": "k", "service_tier": "flex", "text": {"verbosity": "low"}}
    own["tools"] = [FLAT_WEATHER, {"type": "web_search"}]
    sent = send(vendor, "gpt-5", "responses", **own)
    assert sent.path.endswith("/responses") and sent.dropped == []
    assert {name: sent.body[name] for name in own} == own


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_an_upstreams_default_params_hold_on_responses_too(api):
    defaults = {"service_tier": "flex", "user": "anyone", "reasoning_effort": "low", "max_tokens": 99}
    upstream = adapter_for("openai", default_params=defaults)
    body = send(upstream, "gpt-5.4", api, user="me", tools=[WEATHER if api == "chat" else FLAT_WEATHER]).body
    assert (body["service_tier"], body["user"], body["max_output_tokens"]) == ("flex", "me", 99)
    assert body["reasoning"]["effort"] == "low"


@pytest.mark.parametrize(
    ("model", "fields", "reasons"),
    [
        ("gpt-5", {}, True),
        ("production", {}, False),
        ("production", {"reasoning": {"effort": "low"}}, True),
        ("ft:gpt-4o:acme::1", {"reasoning": {"summary": "auto"}, "include": [ENCRYPTED]}, False),
    ],
)
def test_encrypted_reasoning_is_asked_only_of_a_model_that_reasons(model, fields, reasons):
    body = send("azure", model, "responses", **fields).body
    assert body.get("include", []) == [ENCRYPTED] * reasons and (reasons or "reasoning" not in body)


def test_chat_names_in_a_responses_request_are_translated():
    body = send("openai", "gpt-5", "responses", max_tokens=9, reasoning_effort="low").body
    assert_fits(body, ResponseCreateParamsStreaming)
    assert (body["max_output_tokens"], body["reasoning"]) == (9, {"effort": "low"})


@pytest.mark.parametrize(
    ("upstream", "model", "fields"),
    [
        ("openai", "gpt-4o-search-preview", {}),
        ("openai", "gpt-4o", {"stop": ["END"]}),
        ("azure", "Llama-3.3-70B-Instruct", {}),
        (adapter_for("azure", api_version="2024-10-21"), "gpt-4o", {}),
        (adapter_for("openai", responses_api=False), "gpt-5.6", {"tools": [FLAT_WEATHER]}),
        ("openai-compatible", "gpt-5.6", {"tools": [FLAT_WEATHER]}),
    ],
)
def test_a_responses_client_stays_on_chat_where_only_that_serves(upstream, model, fields):
    assert "/chat/completions" in send(upstream, model, "responses", **fields).path


@pytest.mark.parametrize(
    ("address", "path", "name"),
    [
        ("", "/openai/v1/responses", "gpt-5.6"),
        ("?api-version=2024-10-21", "/openai/v1/responses", "gpt-5.6"),
        ("?api-version=2025-04-01-preview", "/openai/responses?api-version=2025-04-01-preview", "gpt-5.6"),
        ("/openai/deployments/prod?api-version=2024-10-21&a=b", "/openai/v1/responses?a=b", "prod"),
    ],
)
def test_azures_responses_are_never_under_a_deployment(address, path, name):
    sent = send(adapter_for("azure", BASE_URL + address), "gpt-5.6", tools=[WEATHER])
    assert (sent.path, sent.body["model"]) == (path, name)


def test_openais_state_goes_back_to_responses_and_never_to_chat():
    assert gets_state_back("openai", "gpt-5.6", _responses(), "gpt-5.6")
    assert not gets_state_back("openai", "gpt-5.6", _responses(), "gpt-4o")


def test_a_loop_that_holds_a_relays_chat_state_stays_on_chat():
    detail = {"type": "reasoning.encrypted", "data": SIGNATURE}
    call_id = pack("call_1", "openai", [{"detail": detail}])
    items = [
        {"type": "function_call", "call_id": call_id, "name": "get_weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": call_id, "output": "Sunny"},
    ]
    sent = send("openai", "some-model", "responses", input=[*HI, *items])
    assert sent.body["messages"][1]["reasoning_details"] == [detail]


@pytest.mark.parametrize("prefix", ["", "anthropic/", "publishers/anthropic/models/"])
def test_claude_on_vertex_gets_messages_at_anthropics_path(prefix):
    sent = send(adapter_for("vertex", project="p", location="us-east5"), f"{prefix}claude-haiku-4-5@20251001")
    models = "/v1/projects/p/locations/us-east5/publishers/anthropic/models"
    assert sent.path == f"{models}/claude-haiku-4-5@20251001:streamRawPredict"
    assert sent.body.pop("anthropic_version") == "vertex-2023-10-16" and "model" not in sent.body
    assert_fits(sent.body | {"model": "m"}, MessageCreateParamsStreaming)
    assert sent.adapter.reads_as == "anthropic"


def test_a_claude_cannot_choose_the_path_on_vertex():
    assert send("vertex", "anthropic/../x?y").path.endswith("/anthropic/models/..%2Fx%3Fy:streamRawPredict")


def test_claude_and_gemini_on_vertex_get_only_their_own_state():
    claude, gemini = "claude-opus-4-8", "gemini-3.5-flash"
    assert gets_state_back("vertex", claude, _anthropic(), claude)
    assert gets_state_back("vertex", gemini, _gemini(), gemini)
    assert not gets_state_back("vertex", claude, _anthropic(), gemini)
    assert not gets_state_back("vertex", gemini, _gemini(), claude)


@pytest.mark.parametrize("first", [CLAUDE, GPT])
@pytest.mark.parametrize("second", [CLAUDE, GPT])
def test_on_bedrock_state_goes_back_only_to_its_maker(first, second):
    assert gets_state_back("bedrock", first, _bedrock(), second) == (first == second)


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_state_that_was_stored_under_bedrocks_one_issuer_still_goes_back(model):
    block = {"reasoningContent": {"redactedContent": SIGNATURE}}
    call_id = pack("tooluse_1", "bedrock", [block])
    history = [*HI, {"role": "assistant", "tool_calls": [call(call_id)]}, result(call_id)]
    assert (
        send("bedrock", model, messages=history, tools=[WEATHER]).body["messages"][1]["content"][0] == block
    )


@pytest.mark.parametrize(
    ("model", "tools", "operation"),
    [
        (LLAMA, [WEATHER], "converse"),
        (LLAMA, [], "converse-stream"),
        ("mistral.mistral-large-2407-v1:0", [WEATHER], "converse"),
        ("mistral.mistral-large-3-675b-instruct", [WEATHER], "converse-stream"),
        (CLAUDE, [WEATHER], "converse-stream"),
    ],
)
def test_a_model_that_cannot_stream_a_call_is_asked_for_the_whole_answer(model, tools, operation):
    assert send("bedrock", model, tools=tools).path.rpartition("/")[2] == operation


def test_the_whole_answer_is_read_as_a_stream():
    use = {"toolUse": {"toolUseId": "t", "name": "get_weather", "input": {"city": "Oslo"}}}
    reply = {"output": {"message": {"content": [use]}}, "stopReason": "tool_use"}
    outcome = read(send("bedrock", LLAMA, tools=[WEATHER]).adapter, json.dumps(reply).encode())
    assert (outcome.calls, outcome.finish) == ([("get_weather", '{"city":"Oslo"}')], "tool_calls")
