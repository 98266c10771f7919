import re

import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from adapters.errors import RequestError
from adapters.registry import create_adapter
from tests.support.offline import adapter_for, build, read
from tests.support.samples import CONVERSATION, DONE, HI, WEATHER, call, chunk, result
from tests.support.sdk_types import assert_fits

VENDOR = "openai-compatible"
CLOCK = {"type": "function", "function": {"name": "clock"}}
NAMED = {"type": "function", "function": {"name": "clock"}}
ALLOWED = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}
USUAL = ("model", "messages", "stream", "stream_options", "tools", "tool_choice")


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def calling(*ids):
    return [said("assistant", None, tool_calls=list(map(call, ids))), *map(result, ids)]


def messages_for(vendor, *messages):
    return build(vendor, messages=list(messages), tools=[WEATHER]).body["messages"]


def others(sent):
    return {name: value for name, value in sent.body.items() if name not in USUAL}


def calls_event(*ids, **fields):
    return chunk(tool_calls=[call(call_id) | {"index": at} | fields for at, call_id in enumerate(ids)])


def replayed(vendor, *events, to=None):
    """The assistant's message as it goes upstream on turn two, from a client that keeps only the usual."""
    first = read(vendor, b"".join([*events, chunk(finish="tool_calls"), DONE]))
    _, message, *results = messages_for(to or vendor, *HI, first.message, *map(result, first.call_ids))
    assert [each["tool_call_id"] for each in results] == [each["id"] for each in message["tool_calls"]]
    return message


@pytest.mark.parametrize("vendor", ["openai", "azure", VENDOR])
def test_a_whole_conversation_goes_unchanged_and_fits_the_sdks_types(vendor):
    body = build(vendor, **CONVERSATION, max_tokens=9, tool_choice="auto", reasoning_effort="low").body
    assert_fits(body, CompletionCreateParamsStreaming)
    assert {name: body[name] for name in CONVERSATION} == CONVERSATION


def test_audio_and_files_fit_the_sdks_types():
    parts = [
        {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,AA==", "filename": "a.pdf"}},
        {"type": "file", "file": {"file_id": "file-1"}},
    ]
    body = build("openai", messages=[said("user", parts)]).body
    assert_fits(body, CompletionCreateParamsStreaming)
    assert body["messages"][0]["content"] == parts


def test_what_an_sdk_adds_to_an_answer_does_not_go_back():
    made = call("a") | {"index": 0}
    made["function"]["parsed_arguments"] = {"city": "Oslo"}
    noisy = said(
        "assistant", None, tool_calls=[made], parsed=None, refusal=None, annotations=[], reasoning="Hm"
    )
    assert messages_for("openai", noisy, result("a")) == calling("a")


def test_unknown_fields_and_vendor_params_pass():
    sent = build(VENDOR, top_k=3, seed=1, n=1, vendor_params={"min_p": 0.1})
    assert (others(sent), sent.dropped) == ({"top_k": 3, "seed": 1, "min_p": 0.1}, [])


def test_schemas_go_as_written_and_a_tool_without_parameters_gets_an_object():
    schema = {
        "type": "object",
        "properties": {"a": {"anyOf": [{"$ref": "#/$defs/A"}, {"const": None}]}},
        "$defs": {"A": {"type": "integer", "exclusiveMinimum": 0}},
    }
    tools = build(VENDOR, tools=[{"function": {"name": "f", "parameters": schema}}, CLOCK]).body["tools"]
    assert [tool["function"]["parameters"] for tool in tools] == [
        schema,
        {"type": "object", "properties": {}},
    ]


def test_fields_about_tools_go_only_with_tools():
    sent = build(VENDOR, tools=[], tool_choice="auto", parallel_tool_calls=False)
    assert (sent.body.keys() & {"tools", "tool_choice"}, sent.dropped) == (set(), ["parallel_tool_calls"])


@pytest.mark.parametrize(("arguments", "sent"), [("", "{}"), ('{"ci', '{"invalid_arguments":"{\\"ci"}')])
def test_an_earlier_calls_arguments_are_always_json(arguments, sent):
    message, _ = messages_for(VENDOR, said("assistant", "", tool_calls=[call("a", arguments)]), result("a"))
    assert message["tool_calls"][0]["function"]["arguments"] == sent


@pytest.mark.parametrize(
    ("vendor", "limit", "has_stream_options", "role"),
    [
        ("openai", "max_completion_tokens", True, "developer"),
        ("mistral", "max_tokens", False, "system"),
        (VENDOR, "max_tokens", True, "system"),
    ],
)
@pytest.mark.parametrize("given", ["max_tokens", "max_completion_tokens"])
def test_each_vendor_gets_the_fields_that_it_knows(vendor, limit, has_stream_options, role, given):
    messages = [said("developer", "Be brief."), *HI]
    sent = build(vendor, messages=messages, stream_options={"include_usage": False}, **{given: 9})
    assert (others(sent), sent.body["messages"][0]["role"]) == ({limit: 9}, role)
    assert sent.body.get("stream_options") == ({"include_usage": True} if has_stream_options else None)


def test_fields_are_renamed_or_dropped_by_name():
    cached = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
    sent = build("mistral", messages=[said("user", [cached], name="Ann")] * 2, seed=1, user="u", store=False)
    assert sent.body["messages"] == [said("user", [{"type": "text", "text": "Hi"}])] * 2
    assert others(sent) == {"random_seed": 1}
    assert sorted(sent.dropped) == ["messages.cache_control", "messages.name", "user"]


def test_default_params_give_way_to_the_request():
    adapter = adapter_for(VENDOR, default_params={"max_tokens": 99, "top_k": 5, "stream": False})
    sent = build(adapter, max_completion_tokens=9)
    assert (others(sent), sent.body["stream"]) == ({"max_tokens": 9, "top_k": 5}, True)


@pytest.mark.parametrize(
    ("vendor", "fields"),
    [
        ("groq", {"n": 2}),
        ("zhipu", {"tool_choice": "required"}),
        ("zhipu", {"tool_choice": NAMED}),
        (adapter_for(VENDOR, drop_params=["response_format"]), {"response_format": {"type": "json_object"}}),
        (adapter_for(VENDOR, drop_params=["tool_choice"]), {"tool_choice": "required"}),
    ],
)
def test_what_changes_the_answer_is_refused_and_never_dropped(vendor, fields):
    with pytest.raises(RequestError) as refusal:
        build(vendor, tools=[CLOCK], **fields)
    assert (refusal.value.code, [refusal.value.param]) == ("unsupported_parameter", list(fields))


@pytest.mark.parametrize(
    ("vendor", "choice", "tools", "sent"),
    [
        ("openai", ALLOWED, ["get_weather", "clock"], ALLOWED),
        ("groq", NAMED, ["get_weather", "clock"], NAMED),
        ("groq", ALLOWED, ["clock"], "auto"),
        ("llama.cpp", NAMED, ["clock"], "required"),
        ("zhipu", "none", [], None),
    ],
)
def test_a_tool_choice_that_a_vendor_lacks_is_kept_by_offering_fewer_tools(vendor, choice, tools, sent):
    body = build(vendor, tools=[WEATHER, CLOCK], tool_choice=choice).body
    assert ([tool["function"]["name"] for tool in body.get("tools", ())], body.get("tool_choice")) == (
        tools,
        sent,
    )


ON, OFF = {"thinking": {"type": "enabled"}}, {"thinking": {"type": "disabled"}}


@pytest.mark.parametrize(
    ("vendor", "model", "effort", "fields"),
    [
        ("openai", "gpt-5.2", "none", {"reasoning_effort": "none"}),
        ("openai", "o3", "xhigh", {"reasoning_effort": "high"}),
        ("openai", "gpt-4o", "low", {}),
        ("groq", "qwen/qwen3-32b", "default", {"reasoning_effort": "default"}),
        ("groq", "qwen/qwen3-32b", "none", {"reasoning_effort": "none"}),
        ("deepseek", "deepseek-v4-pro", "none", OFF),
        ("deepseek", "deepseek-v4-pro", "medium", ON | {"reasoning_effort": "high"}),
        ("moonshot", "kimi-k2.6", "high", ON),
        ("moonshot", "kimi-k2.7-code", "none", {}),
        ("moonshot", "kimi-k3", "none", {"reasoning_effort": "low"}),
        ("zhipu", "glm-4.7", "low", ON),
        ("zhipu", "glm-5.2", "low", ON | {"reasoning_effort": "low"}),
        ("qwen", "qwen-plus", "none", {"enable_thinking": False}),
        ("qwen", "qwen-plus", "low", {"enable_thinking": True, "thinking_budget": 2048}),
        ("together", "some", "none", {"reasoning": {"enabled": False}}),
    ],
)
def test_reasoning_effort_becomes_the_vendors_switch_and_the_models_level(vendor, model, effort, fields):
    sent = build(vendor, model, reasoning_effort=effort)
    assert (others(sent), sent.dropped) == (fields, [] if fields else ["reasoning_effort"])
    assert others(build(vendor, model)) == {}


def test_a_clients_own_switch_is_merged_over_ours():
    adapter = adapter_for(VENDOR, thinking_switch="chat_template_kwargs")
    sent = build(adapter, reasoning_effort="none", chat_template_kwargs={"a": 1})
    assert others(sent) == {"chat_template_kwargs": {"enable_thinking": False, "a": 1}}


def test_a_forced_call_turns_thinking_off_where_the_two_exclude_each_other():
    forced = {"tools": [CLOCK], "tool_choice": "required"}
    sent = build("deepseek", **forced, reasoning_effort="high")
    assert (others(sent), sent.dropped) == (OFF, ["reasoning_effort"])
    assert others(build("qwen", **forced)) == {"enable_thinking": False}
    assert others(build("moonshot", "kimi-k3", **forced)) == {}


@pytest.mark.parametrize(
    ("vendor", "model", "fields", "is_dropped"),
    [
        ("openai", "gpt-5", {}, True),
        ("openai", "gpt-5.2", {}, False),
        ("openai", "gpt-5.2", {"reasoning_effort": "low"}, True),
        ("moonshot", "kimi-k2.5", {}, True),
        ("zhipu", "glm-5", {}, False),
        ("zhipu", "glm-5", {"temperature": 1.5}, True),
    ],
)
def test_a_temperature_that_the_model_rejects_is_dropped_by_name(vendor, model, fields, is_dropped):
    sent = build(vendor, model, **{"temperature": 0.2} | fields)
    assert ("temperature" in sent.body, sent.dropped) == (not is_dropped, ["temperature"] * is_dropped)


@pytest.mark.parametrize(("vendor", "shape"), [("mistral", r"[A-Za-z0-9]{9}"), ("openai", r".{1,40}")])
def test_ids_from_elsewhere_are_rewritten_in_pairs_without_collisions_and_always_alike(vendor, shape):
    history = [
        *calling("x" * 50 + "1", "x" * 50 + "2", "functions.f:0", "abcDEF123"),
        *calling("functions.f:0"),
    ]
    sent = messages_for(vendor, *history)
    ids = [each["id"] for message in sent for each in message.get("tool_calls", ())]
    assert ids == [message["tool_call_id"] for message in sent if message["role"] == "tool"]
    assert len(set(ids)) == 5 and "abcDEF123" in ids and all(re.fullmatch(shape, each) for each in ids)
    assert messages_for(vendor, *history[:5]) == sent[:5]


def test_a_vendor_that_reads_its_own_ids_gets_them_back_at_any_length():
    long_id = f"functions.{'f' * 50}:0"
    assert messages_for("moonshot", *calling(long_id))[1]["tool_call_id"] == long_id


def test_blank_content_is_left_out_or_filled_only_for_a_vendor_that_refuses_it():
    parts = [{"type": "text", "text": ""}, {"type": "text", "text": "Hi"}]
    asking, _ = calling("a")
    history = [said("system", ""), said("user", parts), said("assistant", ""), asking, result("a", " ")]
    assert messages_for(VENDOR, *history) == history
    assert messages_for("qianfan", *history) == [said("user", parts[1:]), asking, result("a", "(empty)")]


def test_a_late_instruction_and_a_user_after_a_result_are_fitted_for_a_strict_vendor():
    history = [said("system", "A"), *HI, *calling("abcDEF123"), said("developer", "B"), *HI]
    assert [message["role"] for message in messages_for(VENDOR, *history)][-3:] == ["tool", "system", "user"]
    assert messages_for("mistral", *history) == [
        *history[:4],
        said("assistant", "(empty)"),
        said("user", "<system>\nB\n</system>"),
        *HI,
    ]


@pytest.mark.parametrize(
    ("vendor", "fields"),
    [
        (VENDOR, {"reasoning_content": "Hm."}),
        ("deepseek", {"reasoning_content": "Hm."}),
        ("cerebras", {"reasoning": "Hm."}),
        ("openai", {}),
        ("mistral", {}),
    ],
)
def test_reasoning_that_a_client_replays_goes_under_the_vendors_name_or_not_at_all(vendor, fields):
    sent, _ = messages_for(vendor, said("assistant", "Yes.", reasoning_content="Hm."), *HI)
    assert sent == said("assistant", "Yes.", **fields)


THINKING = chunk(reasoning_content="Hm, ") + chunk(reasoning_content="你好.")


@pytest.mark.parametrize("vendor", ["deepseek", "moonshot", "zhipu"])
def test_reasoning_that_is_demanded_comes_back_in_the_calls_id(vendor):
    message = replayed(vendor, THINKING, calls_event("a", "b"))
    assert (message["reasoning_content"], message["tool_calls"]) == ("Hm, 你好.", [call("a"), call("b")])


def test_demanded_reasoning_that_is_lost_or_anothers_is_empty():
    assert replayed("moonshot", THINKING, calls_event("a"), to="deepseek")["reasoning_content"] == ""
    assert messages_for("deepseek", said("assistant", "Yes."))[0]["reasoning_content"] == ""
    body = THINKING + calls_event("a") + chunk(finish="stop") + DONE
    assert read(create_adapter("deepseek", max_state_bytes=9), body).call_ids == ["a"]
    assert read(VENDOR, body).call_ids == ["a"]


def test_reasoning_from_think_tags_can_go_back_in_them():
    adapter = adapter_for(
        VENDOR, think_tags="tagged", replay_reasoning="always", reasoning_field="think_tags"
    )
    message = replayed(adapter, chunk("<think>Hm.</think>Wait."), calls_event("a"))
    assert message == said("assistant", "<think>\nHm.\n</think>\n\nWait.", tool_calls=[call("a")])


def detail(**fields):
    return {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0} | fields


def details_event(**fields):
    return chunk(reasoning_details=[detail(**fields)])


@pytest.mark.parametrize("signs_last", [False, True])
def test_openrouters_signed_reasoning_goes_back_joined_and_to_nobody_else(signs_last):
    events = [details_event(signature="sig"), calls_event("a", "b")][:: -1 if signs_last else 1]
    events = [details_event(text="Hm, "), details_event(text="well."), *events]
    assert replayed("openrouter", *events)["reasoning_details"] == [detail(text="Hm, well.", signature="sig")]
    assert replayed("openrouter", *events, to="together") == calling("a", "b")[0]


def test_encrypted_reasoning_goes_back_after_its_summary():
    summary, sealed = (
        {"type": "reasoning.summary", "summary": "Hm."},
        {"type": "reasoning.encrypted", "data": "x"},
    )
    message = replayed("openrouter", details_event(**summary), details_event(**sealed), calls_event("a"))
    assert message["reasoning_details"] == [detail(**summary), detail(**sealed)]


def test_googles_signature_goes_back_on_its_call_and_a_lost_one_takes_the_way_out():
    adapter, signed = adapter_for(VENDOR, signed_calls=True), {"google": {"thought_signature": "sig"}}
    assert (
        replayed(adapter, calls_event("a", extra_content=signed))["tool_calls"][0]["extra_content"] == signed
    )
    first, second = messages_for(adapter, *calling("a", "b"))[0]["tool_calls"]
    assert first["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert second == call("b")
