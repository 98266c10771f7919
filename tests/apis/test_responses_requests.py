import re
from unittest import mock

import pytest

from adapters.errors import RequestError
from tests.support.offline import adapter_for
from tests.support.responses import WEATHER, accept, function_call, message, response_for, result_of, sent_for
from tests.support.samples import CITY, PNG, anthropic_block, anthropic_message

CHAT = "openai-compatible"
USER = {"role": "user", "content": "Hi"}
PATCH = {
    "type": "custom",
    "name": "apply_patch",
    "description": "Edit files.",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: patch"},
}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "A group.", "tools": list(tools)}


def tool_names(sent):
    return [tool["function"]["name"] for tool in sent.body["tools"]]


def refusal(vendor="anthropic", **fields):
    with pytest.raises(RequestError) as caught:
        sent_for(vendor, **fields)
    return caught.value


def test_fields_go_under_their_chat_names():
    sent = sent_for(
        CHAT,
        instructions="Be brief.",
        max_output_tokens=9,
        temperature=0.5,
        reasoning={"effort": "low", "summary": "auto"},
        include=["reasoning.encrypted_content", "message.output_text.logprobs"],
        text={"format": {"type": "json_schema", "name": "city", "schema": CITY, "strict": True}},
        tools=[WEATHER],
        tool_choice={"type": "function", "name": "get_weather"},
        store=False,
        truncation="disabled",
        previous_response_id=None,
        background=False,
    )
    assert sent.dropped == []
    assert sent.body == {
        "model": "some-model",
        "messages": [{"role": "system", "content": "Be brief."}, USER],
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": 9,
        "temperature": 0.5,
        "reasoning_effort": "low",
        "logprobs": True,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "city", "schema": CITY, "strict": True},
        },
        "tools": [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}],
        "tool_choice": {"type": "function", "function": {"name": "get_weather"}},
    }


def test_what_a_vendor_lacks_is_dropped_by_name():
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    sent = sent_for(
        "anthropic",
        input=[USER, search, message("Found."), USER],
        tools=[WEATHER, {"type": "web_search"}],
        client_metadata={"a": "b"},
        store=True,
        include=["web_search_call.results"],
        reasoning={"mode": "pro"},
    )
    assert set(sent.dropped) == {
        *("tools.web_search", "input.web_search_call", "client_metadata", "store", "include"),
        "reasoning.mode",
    }
    assert [turn["role"] for turn in sent.body["messages"]] == ["user", "assistant", "user"]


def test_a_run_of_the_models_items_is_one_message():
    first, second = function_call(1), function_call(2)
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    items = [USER, thought, message("One."), first, message("Two."), second]
    messages = sent_for(CHAT, input=[*items, result_of(first), result_of(second)]).body["messages"]
    assert [m["role"] for m in messages] == ["user", "assistant", "tool", "tool"]
    assert (messages[1]["content"], messages[1]["reasoning_content"]) == ("One.\n\nTwo.", "Hm.")
    assert [call["id"] for call in messages[1]["tool_calls"]] == [m["tool_call_id"] for m in messages[2:]]


def test_images_and_files_reach_the_vendor_also_from_a_tool():
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}", "detail": "original"}
    file = {"type": "input_file", "file_data": "JVBERi0=", "filename": "a.pdf"}
    asked = {"role": "user", "content": [{"type": "input_text", "text": "See."}, image, file]}
    items = [asked, function_call(), result_of(function_call(), [image])]
    first, _, last = sent_for("anthropic", input=items).body["messages"]
    assert [block["type"] for block in first["content"]] == ["text", "image", "document"]
    assert first["content"][2]["source"]["media_type"] == "application/pdf"
    assert last["content"][0]["content"][0]["source"]["data"] == PNG


def test_a_namespace_is_flattened_in_tools_history_and_choice():
    call = function_call(namespace="mcp__maps__")
    sent = sent_for(
        CHAT,
        tools=[namespace("mcp__maps__", WEATHER)],
        tool_choice={"type": "function", "name": "get_weather", "namespace": "mcp__maps__"},
        input=[USER, call, result_of(call)],
    )
    assert tool_names(sent) == ["mcp__maps__get_weather"]
    assert sent.body["tool_choice"]["function"]["name"] == "mcp__maps__get_weather"
    assert sent.body["messages"][1]["tool_calls"][0]["function"]["name"] == "mcp__maps__get_weather"


def test_flattened_names_are_valid_and_never_clash():
    long = [WEATHER | {"name": "n" * 60 + end} for end in "ab"]
    tools = [namespace("a.b", WEATHER, *long), WEATHER | {"name": "a_b__get_weather"}]
    names = tool_names(sent_for(CHAT, tools=tools))
    assert len(set(names)) == 4 and names[0] == "a_b__get_weather"
    assert all(len(name) <= 64 and name.replace("_", "").isalnum() for name in names)


def test_a_tool_added_later_is_not_lost_to_a_flattened_name():
    added = {"type": "additional_tools", "tools": [WEATHER | {"name": "maps__get_weather"}] * 2}
    first, later = tool_names(sent_for(CHAT, tools=[namespace("maps", WEATHER)], input=[added, USER]))
    assert first == "maps__get_weather" and later.startswith("maps__get_weather_")


def test_a_long_namespace_is_not_rewritten_whole_for_each_tool():
    tools = [namespace("é" * 1024, *(WEATHER | {"name": name} for name in "ab"))]
    with mock.patch.object(re, "sub", wraps=re.sub) as sub:
        names = [tool.name for tool in accept(tools=tools)[0].tools]
    assert len(set(names)) == 2 and max(len(call.args[2]) for call in sub.call_args_list) < 100


def test_a_namespace_is_described_once():
    tools = [namespace("maps", *(WEATHER | {"name": name, "description": name} for name in "ab"))]
    declared = sent_for(CHAT, tools=tools).body["tools"]
    assert [tool["function"]["description"] for tool in declared] == ["A group.\n\na", "b"]


def test_a_custom_tool_is_a_function_of_one_string():
    call = {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": '+ "x"'}
    body = sent_for(CHAT, tools=[PATCH], input=[USER, call, result_of(call, "Done")]).body
    function = body["tools"][0]["function"]
    assert function["parameters"]["required"] == ["input"] and "start: patch" in function["description"]
    assert body["messages"][1]["tool_calls"][0]["function"]["arguments"] == r'{"input":"+ \"x\""}'
    assert body["messages"][2] == {"role": "tool", "tool_call_id": "c", "content": "Done"}


def test_tools_that_the_input_adds_are_declared_once():
    added = {"type": "additional_tools", "role": "developer", "tools": [WEATHER, PATCH]}
    assert tool_names(sent_for(CHAT, tools=[WEATHER], input=[added, USER])) == ["get_weather", "apply_patch"]


def test_allowed_tools_limit_what_is_declared():
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "custom", "name": "apply_patch"}]}
    body = sent_for("anthropic", tools=[WEATHER, PATCH], tool_choice=choice).body
    assert [tool["name"] for tool in body["tools"]] == ["apply_patch"]


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "whole conversation"),
        ({"conversation": {"id": "conv_1"}}, "conversation", "whole conversation"),
        ({"background": True}, "background", "stream: true"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]", "store: false"),
        ({"input": [USER, {"id": "fc_1"}]}, "input[1]", ".chat("),
        ({"input": None, "messages": [USER]}, "input", "/v1/chat/completions"),
        ({"input": [{"type": "compaction", "encrypted_content": "x"}, USER]}, "input", "compaction"),
        ({"tools": [{"type": "web_search"}], "tool_choice": "required"}, "tools", "web_search"),
        ({"tools": [{"type": "web_search_preview"}]}, "tools", "web_search"),
        ({"tools": [WEATHER], "tool_choice": {"type": "file_search"}}, "tool_choice", "file_search"),
        ({"tool_choice": "required"}, "tool_choice", "no `tools`"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt", "anthropic"),
        ({"n": 2}, "n", "one answer"),
        ({"response_format": {"type": "json_object"}}, "response_format", "text.format"),
        ({"input": [{"role": "robot", "content": "x"}]}, "input[0].role", "robot"),
        ({"input": [{"type": "function_call", "name": "f"}]}, "input[0].call_id", "missing"),
        ({"input": [USER | {"content": [{"type": "input_text"}]}]}, "input[0].content[0].text", "str"),
        ({"input": [{"type": ["x"]}]}, "input[0].type", "str"),
        ({"tools": [namespace("a", {"type": "function"})]}, "tools[0].tools[0].name", "missing"),
        ({"tools": [namespace("n" * 2000, WEATHER)]}, "tools[0].name", "1024"),
        ({"text": {"format": {"type": "yaml"}}}, "text.format", "json_schema"),
        ({"reasoning": {"effort": []}}, "reasoning.effort", "str"),
        ({"vendor_params": {"model": "other"}}, "vendor_params", "model"),
    ],
)
def test_a_request_that_cannot_be_served_is_told_why(fields, param, words):
    error = refusal(**fields)
    assert (error.status, error.param) == (400, param) and words in error.message


def test_a_reference_to_reasoning_is_ignored():
    assert sent_for(CHAT, input=[{"type": "item_reference", "id": "rs_1"}, USER]).body["messages"] == [USER]


def test_fields_that_name_other_models_stay_visible_to_the_access_check():
    assert "models" in accept(models=["other"])[0].params


@pytest.fixture(scope="module")
def signed_turn():
    reply = anthropic_message(anthropic_block(0, THINKING), anthropic_block(1, USE), stop="tool_use")
    return response_for("anthropic", reply)["output"]


@pytest.mark.parametrize("kept_in", ["both", "call_id", "encrypted_content"])
def test_state_comes_back_once_wherever_the_client_kept_it(signed_turn, kept_in):
    thought, call = signed_turn
    call = call | {"call_id": "toolu_1"} if kept_in == "encrypted_content" else call
    items = [USER, *([] if kept_in == "call_id" else [thought]), call, result_of(call)]
    assert sent_for("anthropic", input=items).body["messages"][1]["content"] == [THINKING, USE]


@pytest.mark.parametrize(
    "other",
    [adapter_for("anthropic", "http://localhost:9"), "openai-responses", CHAT],
    ids=["another-anthropic", "responses", "chat"],
)
def test_state_never_goes_to_another_issuer(signed_turn, other):
    for call in (signed_turn[1], signed_turn[1] | {"call_id": "toolu_1"}):
        body = str(sent_for(other, input=[USER, signed_turn[0], call, result_of(call)]).body)
        assert "toolu_1" in body and "c2ln" not in body and "sg1" not in body


@pytest.mark.parametrize("sizes", [(4, 8), (100_000, 4), (4, 300_000)])
def test_a_client_that_asks_for_encrypted_content_gets_plain_ids_and_loses_no_state(sizes):
    blocks = [
        block
        for at, size in enumerate(sizes)
        for block in (THINKING | {"signature": "s" * size}, USE | {"id": f"toolu_{at}"})
    ]
    reply = anthropic_message(*(anthropic_block(at, block) for at, block in enumerate(blocks)))
    output = response_for("anthropic", reply, include=["reasoning.encrypted_content"])["output"]
    assert [call["call_id"] for call in output[1::2]] == ["toolu_0", "toolu_1"]
    _, asked, answered = sent_for("anthropic", input=[USER, *output, *map(result_of, output[1::2])]).body[
        "messages"
    ]
    assert asked["content"] == blocks
    assert [block["tool_use_id"] for block in answered["content"]] == ["toolu_0", "toolu_1"]


def test_large_state_stays_in_the_id_for_a_client_that_did_not_ask_for_encrypted_content():
    thinking = THINKING | {"signature": "s" * 200_000}
    reply = anthropic_message(anthropic_block(0, thinking), anthropic_block(1, USE))
    _, call = response_for("anthropic", reply)["output"]
    asked = sent_for("anthropic", input=[USER, call, result_of(call)]).body["messages"][1]
    assert asked["content"] == [thinking, USE]


def test_reasoning_that_comes_back_as_a_tagged_message_is_not_text(signed_turn):
    tagged, call = {"role": "assistant", "content": "<think>\nHm.\n</think>"}, signed_turn[1]
    items = [USER, tagged, call, result_of(call)]
    assert sent_for("anthropic", input=items).body["messages"][1]["content"] == [THINKING, USE]
    with_answer = tagged | {"content": tagged["content"] + "Yes."}
    assert sent_for(CHAT, input=[USER, with_answer]).body["messages"][1] == with_answer


def test_the_stored_form_of_encrypted_content_stays_as_it_is(signed_turn):
    stored = (
        "ssegate__sg1_d8c08cc6_W3sidHlwZSI6InRoaW5raW5nIiwidGhpbmtpbmciOiJIbS4iLCJzaWduYXR1cmUiOiJjMmxuIn1d"
    )
    assert signed_turn[0]["encrypted_content"] == stored
    call = function_call()
    items = [USER, {"type": "reasoning", "encrypted_content": stored}, call, result_of(call)]
    assert sent_for("anthropic", input=items).body["messages"][1]["content"][0] == THINKING


@pytest.mark.parametrize(("vendor", "model"), [("openai", "gpt-5.1"), ("anthropic", "claude-sonnet-4-6")])
def test_an_adjusted_field_is_named_as_the_client_named_it(vendor, model):
    sent = sent_for(vendor, model=model, max_output_tokens=999_999, reasoning={"effort": "minimal"})
    assert sorted(sent.adjusted) == ["max_output_tokens", "reasoning.effort"]
