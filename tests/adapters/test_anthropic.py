import json

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from adapters.deltas import Citation
from adapters.errors import RequestError
from adapters.registry import create_adapter
from tests.support.offline import adapter_for, build, read
from tests.support.properties import check_protocol
from tests.support.samples import (
    CITY,
    CONVERSATION,
    HI,
    WEATHER,
    anthropic_block,
    anthropic_message,
    anthropic_stream,
    call,
    result,
    typed,
)
from tests.support.sdk_types import assert_fits

BUDGET_MODEL, EFFORT_MODEL = "claude-sonnet-4-5", "claude-opus-4-8"
THOUGHT = {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "b3BhcXVl"}


def use(index, call_id, *pieces):
    deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
    return anthropic_block(
        index, {"type": "tool_use", "id": call_id, "name": "get_weather", "input": {}}, *deltas
    )


THINKS_AND_CALLS = anthropic_message(
    anthropic_block(
        0,
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": "Look "},
        {"type": "thinking_delta", "thinking": "it up."},
        {"type": "signature_delta", "signature": "c2ln"},
    ),
    anthropic_block(1, REDACTED),
    anthropic_block(2, {"type": "text", "text": "One moment."}),
    use(3, "toolu_a", '{"city"', ':"Oslo"}'),
    use(4, "toolu_b", ""),
    stop="tool_use",
)


def second_turn(first):
    return {"messages": [*HI, first.message, *map(result, first.call_ids)], "tools": [WEATHER]}


def test_streams_hold_under_any_cuts():
    check_protocol("anthropic", anthropic_stream)


def test_reasoning_text_and_calls_are_read():
    outcome = read("anthropic", THINKS_AND_CALLS)
    assert (outcome.reasoning, outcome.text, outcome.finish) == ("Look it up.", "One moment.", "tool_calls")
    assert outcome.calls == [("get_weather", '{"city":"Oslo"}'), ("get_weather", "{}")]


def test_only_message_stop_finishes_an_answer():
    body = anthropic_stream(["a"]).removesuffix(typed("message_stop"))
    assert read("anthropic", body).code == "upstream_truncated"


@pytest.mark.parametrize(
    ("stop", "finish", "code"),
    [
        ("stop_sequence", "stop", None),
        ("pause_turn", "length", None),
        ("refusal", "content_filter", None),
        ("schema_enforcement_failed", None, "schema_enforcement_failed"),
    ],
)
def test_stop_reasons(stop, finish, code):
    outcome = read(
        "anthropic", anthropic_message(anthropic_block(0, {"type": "text", "text": "a"}), stop=stop)
    )
    assert (outcome.finish, outcome.code) == (finish, code)


def test_an_overload_inside_the_stream_is_transient():
    error = read("anthropic", typed("error", error={"type": "overloaded_error", "message": "Busy"})).error
    assert (error.status, error.message, error.transient) == (503, "Busy", True)


def test_usage_includes_cached_and_reasoning_tokens():
    counts = {"input_tokens": 3, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 100}
    later = {"input_tokens": None, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}
    body = typed("message_start", message={"usage": counts})
    body += typed("message_delta", delta={"stop_reason": "end_turn"}, usage=later) + typed("message_stop")
    usage = read("anthropic", body).usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (123, 9)
    assert (usage.prompt_details["cached_tokens"], usage.completion_details) == (20, {"reasoning_tokens": 4})


def test_a_search_that_anthropic_ran_is_no_call_and_its_citation_is_kept():
    cited = {"type": "citations_delta", "citation": {"url": "https://example.com", "title": "Ex"}}
    body = anthropic_message(
        anthropic_block(0, {"type": "text", "text": "So: "}),
        anthropic_block(1, {"type": "server_tool_use", "id": "s", "name": "web_search"}),
        anthropic_block(2, {"type": "text", "text": ""}, cited, {"type": "text_delta", "text": "rain"}),
    )
    outcome = read("anthropic", body)
    assert (outcome.calls, outcome.finish) == ([], "stop")
    assert outcome.of(Citation) == [Citation("https://example.com", "Ex", 4, 8)]


def test_a_whole_message_in_place_of_a_stream():
    message = {"type": "message", "content": [{"type": "text", "text": "a"}], "stop_reason": "max_tokens"}
    outcome = read("anthropic", json.dumps(message).encode())
    assert (outcome.text, outcome.finish) == ("a", "length")


def test_a_conversation_fits_the_sdks_types():
    body = build("anthropic", EFFORT_MODEL, **CONVERSATION, reasoning_effort="high", stop="END").body
    assert_fits(body, MessageCreateParamsStreaming)
    assert [[block["type"] for block in message["content"]] for message in body["messages"]] == [
        ["text", "image"],
        ["text", "tool_use", "tool_use"],
        ["tool_result", "tool_result"],
    ]
    assert body["system"] == [{"type": "text", "text": "Be brief."}]
    assert body["output_config"]["format"]["schema"] == CITY | {"additionalProperties": False}
    assert body["stop_sequences"] == ["END"]


def test_signed_blocks_come_back_verbatim_and_first_from_a_stock_client():
    turn = second_turn(read("anthropic", THINKS_AND_CALLS))
    body = build("anthropic", BUDGET_MODEL, **turn, reasoning_effort="low").body
    assert_fits(body, MessageCreateParamsStreaming)
    _, asked, answered = (message["content"] for message in body["messages"])
    assert asked[:3] == [THOUGHT, REDACTED, {"type": "text", "text": "One moment."}]
    assert [b["id"] for b in asked[3:]] == [b["tool_use_id"] for b in answered] == ["toolu_a", "toolu_b"]
    assert body["thinking"] == {"type": "enabled", "budget_tokens": 2048}


@pytest.mark.parametrize("target", [adapter_for("openai"), adapter_for("anthropic", "http://localhost")])
def test_no_other_vendor_or_host_gets_the_signature(target):
    sent = json.dumps(build(target, **second_turn(read("anthropic", THINKS_AND_CALLS))).body)
    assert sent.count('"toolu_a"') == 2 and "c2ln" not in sent and "__sg" not in sent


def test_a_loop_whose_thinking_was_lost_goes_on_without_thinking():
    forgetful = create_adapter("anthropic", max_state_bytes=40)
    first = read(forgetful, THINKS_AND_CALLS)
    assert first.call_ids == ["toolu_a", "toolu_b"]
    sent = build(forgetful, BUDGET_MODEL, **second_turn(first), reasoning_effort="low")
    assert "thinking" not in sent.body and sent.dropped == ["reasoning_effort"]


@pytest.mark.parametrize(
    ("model", "effort", "thinking", "level"),
    [
        (EFFORT_MODEL, "minimal", "adaptive", "low"),
        ("claude-opus-4-6", "xhigh", "adaptive", "max"),
        (EFFORT_MODEL, "none", "disabled", None),
        ("claude-opus-5-5", "none", "adaptive", "low"),
        (BUDGET_MODEL, "high", "enabled", None),
    ],
)
def test_effort_takes_the_form_that_the_model_knows(model, effort, thinking, level):
    body = build("anthropic", model, reasoning_effort=effort).body
    assert (body["thinking"]["type"], body.get("output_config", {}).get("effort")) == (thinking, level)


def test_a_budget_leaves_room_for_the_answer():
    body = build("anthropic", BUDGET_MODEL, reasoning_effort="high", max_tokens=4000).body
    assert body["thinking"]["budget_tokens"] == 3000


def test_hints_that_the_model_lacks_are_dropped_by_name():
    hints = {"temperature": 0.5, "seed": 1, "n": 1}
    assert build("anthropic", EFFORT_MODEL, **hints).dropped == ["temperature", "seed"]
    assert build("anthropic", BUDGET_MODEL, **hints).body["temperature"] == 0.5


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 2},
        {"stop": ["END", "\n"]},
        {"tool_choice": "required", "tools": [WEATHER]},
        {
            "messages": [
                {
                    "role": "user",
                    "content": [{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}],
                }
            ]
        },
    ],
)
def test_what_would_change_the_meaning_is_refused_by_field_and_vendor(fields):
    with pytest.raises(RequestError, match="anthropic") as refusal:
        build("anthropic", "claude-opus-5-5", **fields)
    assert refusal.value.param == next(iter(fields))


def test_tool_choice_and_tools_without_parameters():
    clock = {"type": "function", "function": {"name": "clock"}}
    body = build("anthropic", tools=[WEATHER, clock], tool_choice=clock, parallel_tool_calls=False).body
    assert body["tool_choice"] == {"type": "tool", "name": "clock", "disable_parallel_tool_use": True}
    assert body["tools"][1] == {"name": "clock", "input_schema": {"type": "object", "properties": {}}}


def test_a_strict_schema_keeps_its_shape_and_says_its_bounds_in_words():
    age = {"anyOf": [{"type": "integer", "minimum": 0}, {"const": "unknown"}]}
    schema = {"type": "object", "properties": {"minimum": {"$ref": "#/$defs/Age"}}, "$defs": {"Age": age}}
    tool = {"type": "function", "function": {"name": "f", "parameters": schema, "strict": True}}
    sent = build("anthropic", tools=[tool]).body["tools"][0]["input_schema"]
    assert sent["properties"] == schema["properties"]
    assert sent["$defs"]["Age"]["anyOf"] == [
        {"type": "integer", "description": '{"minimum":0}'},
        {"enum": ["unknown"]},
    ]


def test_pdfs_cache_marks_and_vendor_params():
    mark = {"cache_control": {"type": "ephemeral"}}
    pdf = {"type": "file", "file": {"file_data": "JVBERg==", "filename": "a.pdf"}, **mark}
    body = build("anthropic", messages=[{"role": "user", "content": [pdf]}], vendor_params={"top_k": 3}).body
    source = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}
    assert body["messages"][0]["content"] == [
        {"type": "document", "source": source, "title": "a.pdf", **mark}
    ]
    assert body["top_k"] == 3


def test_an_awkward_history_has_no_blank_text_and_no_refused_id():
    asked = {"role": "assistant", "content": "", "tool_calls": [call("functions.f:0", '{"city":"Os')]}
    body = build(
        "anthropic", messages=[{"role": "user", "content": " "}, asked, result("functions.f:0", "")]
    ).body
    assert_fits(body, MessageCreateParamsStreaming)
    [opening], [used], [answered] = (message["content"] for message in body["messages"])
    assert opening["text"].strip() and used["id"].startswith("toolu_")
    assert answered == {"type": "tool_result", "tool_use_id": used["id"]}


@pytest.mark.parametrize("slip", ["", "/", "/v1", "/v1/v1/", "/v1/messages"])
def test_the_usual_slips_in_an_address(slip):
    assert (
        build(adapter_for("anthropic", f"http://127.0.0.1/x{slip}")).url == "http://127.0.0.1/x/v1/messages"
    )


def test_a_draft_7_schema_is_closed_throughout_and_loses_no_bound():
    place = {"type": "object", "properties": {}, "additionalProperties": True}
    home = {"$ref": "#/definitions/Place", "minProperties": 1}
    schema = {"type": "object", "properties": {"home": home}, "definitions": {"Place": place}}
    wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
    assert build("anthropic", response_format=wanted).body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"home": {"$ref": "#/$defs/Place", "description": '{"minProperties":1}'}},
        "$defs": {"Place": place | {"additionalProperties": False}},
        "additionalProperties": False,
    }
