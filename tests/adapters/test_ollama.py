import json
from typing import Literal

import pytest
from ollama import _types as sdk
from pydantic import BaseModel, Field

from adapters.base import EmbeddingRequest
from adapters.deltas import Logprobs, Start
from adapters.errors import RequestError, VendorError
from tests.support.offline import BASE_URL, adapter_for, build, read
from tests.support.properties import check_protocol
from tests.support.samples import CITY, CONVERSATION, HI, PNG, WEATHER, call, result


def line(done=False, **message):
    fields = {"model": "qwen3", "message": {"role": "assistant", "content": "", **message}, "done": False}
    return json.dumps(fields | (done or {}), ensure_ascii=False).encode() + b"\n"


def end(**fields):
    return line({"done": True, **fields})


def whole_call(city, **fields):
    return {"function": {"index": 0, "name": "get_weather", "arguments": {"city": city}}, **fields}


def parameters_for(schema):
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    return build("ollama", tools=[tool]).body["tools"][0]["function"]["parameters"]


def assert_sdk_keeps(fields, kind, server_only=()):
    """The SDK's types forget a field that they do not have, so all must come back from them."""
    known = {name: value for name, value in fields.items() if name not in server_only}
    assert kind.model_validate(known).model_dump(exclude_none=True) == known


def test_a_conversation_fits_the_sdk_types():
    sampling = {"temperature": 0.2, "top_p": 0.9, "top_k": 5, "seed": 1, "presence_penalty": 1, "stop": "x"}
    asked = {"max_tokens": 9, "reasoning_effort": "low", "logprobs": True, "top_logprobs": 2}
    sent = build("ollama", **CONVERSATION, **sampling, **asked)
    assert (sent.url, sent.dropped) == (f"{BASE_URL}/api/chat", [])
    body = sent.body
    # The server's own types (api/types.go) have `truncate` and the two ids, and the SDK's lack them.
    assert [entry.pop("id") for entry in body["messages"][2]["tool_calls"]] == ["a", "b"]
    assert [message.pop("tool_call_id") for message in body["messages"][3:]] == ["a", "b"]
    assert_sdk_keeps(body, sdk.ChatRequest, ["truncate"])
    assert_sdk_keeps(body["options"], sdk.Options)
    assert body["messages"][1].pop("images") == [sdk.Image(value=PNG).model_dump()]
    for message in body["messages"]:
        assert_sdk_keeps(message, sdk.Message)
    assert body["options"] == sampling | {"stop": ["x"], "num_predict": 9}
    assert (body["format"], body["think"], body["truncate"]) == (CITY, "low", False)
    assert body["messages"][2]["tool_calls"][1]["function"]["arguments"] == {"city": "Rome"}
    assert body["messages"][4] == {"role": "tool", "content": "19 °C", "tool_name": "get_weather"}


def test_the_sdk_check_refuses_an_unknown_field():
    with pytest.raises(AssertionError):
        assert_sdk_keeps({"role": "user", "text": "Hi"}, sdk.Message)


def test_an_untidy_history_is_made_fit():
    calls = [call("x", '{"city": "Os'), call("x", "", "now")]
    messages = [
        {"role": "developer", "content": "Be brief."},
        *HI,
        {"role": "assistant", "tool_calls": [*calls, call("y", name="last")]},
        *(result("y", "3"), result("x", ""), result("x", "2")),
        {"role": "system", "content": "Be kind."},
    ]
    system, _, asked, *results, aside = build("ollama", messages=messages).body["messages"]
    assert system == {"role": "system", "content": "Be brief."}
    arguments = [entry["function"]["arguments"] for entry in asked["tool_calls"]]
    assert arguments[:2] == [{"invalid_arguments": '{"city": "Os'}, {}]
    assert [(r["tool_name"], r["content"]) for r in results] == [
        ("get_weather", ""),
        ("now", "2"),
        ("last", "3"),
    ]
    assert len({entry["id"] for entry in asked["tool_calls"]}) == 3
    assert [r["tool_call_id"] for r in results] == [entry["id"] for entry in asked["tool_calls"]]
    assert aside == {"role": "user", "content": "<system>\nBe kind.\n</system>"}


def test_thinking_comes_back_from_a_client_that_keeps_only_the_calls():
    stream = (
        line(thinking="I ") + line(thinking="wonder") + line(tool_calls=[whole_call("Oslo", id="c1")]) + end()
    )
    answer = read("ollama", stream)
    messages = [*HI, answer.message, result(answer.call_ids[0])]
    asked = build("ollama", messages=messages).body["messages"][1]
    assert (asked["thinking"], asked["tool_calls"][0]["id"]) == ("I wonder", "c1")
    assert "wonder" not in str(build("dashscope", messages=messages).body)

    never = adapter_for("ollama", replay_reasoning="never")
    assert read(never, stream).call_ids == ["c1"]
    assert "thinking" not in build(never, messages=messages).body["messages"][1]


@pytest.mark.parametrize(
    ("rules", "effort", "think"),
    [
        ({}, "none", False),
        ({}, "minimal", "low"),
        ({}, "xhigh", "high"),
        ({"thinking_off": "never"}, "none", "low"),
        ({"efforts": ["low", "high"]}, "max", "high"),
        ({"thinking": "none"}, "high", None),
    ],
)
def test_reasoning_effort_follows_the_model_rules(rules, effort, think):
    sent = build(adapter_for("ollama", models={"*": rules}), reasoning_effort=effort)
    assert (sent.body.get("think"), sent.dropped) == (think, ["reasoning_effort"] if think is None else [])


def test_hints_are_dropped_by_name_and_vendor_params_are_merged():
    strict = {"type": "function", "function": {"name": "now", "strict": True}}
    own = {"options": {"num_ctx": 8192}, "truncate": True}
    fields = {
        "user": "u",
        "parallel_tool_calls": False,
        "seed": 1,
        "response_format": {"type": "json_object"},
    }
    sent = build("ollama", tools=[strict], vendor_params=own, **fields)
    assert sorted(sent.dropped) == ["parallel_tool_calls", "tools.strict", "user"]
    assert sent.body["options"] == {"seed": 1, "num_ctx": 8192}
    assert (sent.body["truncate"], sent.body["format"]) == (True, "json")
    assert sent.body["tools"][0]["function"]["parameters"] == {"type": "object", "properties": {}}


def test_tool_choice_none_offers_no_tools():
    assert "tools" not in build("ollama", tools=[WEATHER], tool_choice="none").body


def said(part):
    return {"messages": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"n": 2}, "`n`"),
        ({"tools": [WEATHER], "tool_choice": "required"}, "tool_choice"),
        (said({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}), "image_url"),
        (said({"type": "file", "file": {"file_data": "data:application/pdf;base64,AA=="}}), "`file`"),
        (said({"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}}), "input_audio"),
    ],
)
def test_what_would_change_the_answer_is_refused(fields, named):
    with pytest.raises(RequestError, match=f"ollama does not support.*{named}"):
        build("ollama", **fields)


class Stop(BaseModel):
    kind: Literal["stop"]
    nights: int = Field(ge=1, description="How long.")
    then: "Stop | None"


class Trip(BaseModel):
    title: Stop


def test_a_pydantic_schema_is_written_out_in_the_keywords_that_ollama_keeps():
    assert parameters_for(Trip.model_json_schema())["properties"]["title"] == {
        "type": "object",
        "properties": {
            "kind": {"type": "string", "enum": ["stop"]},
            "nights": {"type": "integer", "description": 'How long.\n\n{"minimum":1}'},
            "then": {"anyOf": [{"type": "object"}, {"type": "null"}]},
        },
        "required": ["kind", "nights", "then"],
    }


def test_a_zod_schema_that_is_one_reference_keeps_its_properties():
    city = CITY | {"properties": {"city": {"oneOf": [{"allOf": [{"type": "string"}]}]}, "any": True}}
    schema = {"$schema": "x", "$ref": "#/definitions/a~1b", "definitions": {"a/b": city}}
    assert parameters_for(schema) == CITY | {
        "properties": {"city": {"anyOf": [{"type": "string"}]}, "any": {}}
    }


@pytest.mark.parametrize("uses", [1, 2])
def test_references_that_would_grow_without_bound_are_refused(uses):
    count = 500 if uses == 1 else 40
    steps = {f"d{at}": {"anyOf": [{"$ref": f"#/$defs/d{at + 1}"}] * uses} for at in range(count)}
    with pytest.raises(RequestError, match="written out"):
        parameters_for({"$ref": "#/$defs/d0", "$defs": steps})


def test_any_text_survives_any_cuts():
    check_protocol("ollama", lambda words: b"".join(line(content=word) for word in words) + end())


def test_an_answer_has_its_name_logprobs_and_usage():
    logprobs = {"logprobs": [{"token": "Hi", "logprob": -1.0}]}
    answer = read(
        "ollama", line(logprobs, content="Hi") + end(done_reason="length", eval_count=1, load_duration=7)
    )
    assert (answer.text, answer.finish, answer.of(Start)[0].model) == ("Hi", "length", "qwen3")
    assert answer.of(Logprobs)[0].content == [
        {"token": "Hi", "logprob": -1.0, "bytes": None, "top_logprobs": []}
    ]
    usage = answer.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.extra) == (0, 1, {"load_duration": 7})


def test_equal_calls_with_one_index_and_no_ids_stay_apart():
    answer = read("ollama", line(tool_calls=[whole_call("Oslo")]) * 2 + end(done_reason="stop"))
    assert answer.calls == [("get_weather", '{"city":"Oslo"}')] * 2
    assert (answer.finish, len(set(answer.call_ids))) == ("tool_calls", 2)


def test_a_whole_answer_in_place_of_a_stream_is_read():
    answer = read("ollama", json.dumps({"message": {"content": "Hi"}, "done": True}, indent=2).encode())
    assert (answer.text, answer.finish, answer.usage) == ("Hi", "stop", None)


@pytest.mark.parametrize(
    ("last", "code", "words"),
    [
        (b"", "upstream_truncated", "before the answer was finished"),
        (b'{"error":"runner crashed"}\n', "upstream_http_502", "runner crashed"),
        (b'{"error":"the input length exceeds the context length"}\n', "context_length_exceeded", "input"),
        (end(done_reason="unload"), "unload", "nothing was generated"),
        (line(content=5), "upstream_malformed", "does not have the shape"),
    ],
)
def test_an_answer_that_fails_keeps_its_text_and_says_why(last, code, words):
    answer = read("ollama", line(content="Hi") + last)
    assert (answer.text, answer.finish, answer.code) == ("Hi", None, code)
    assert words in answer.error.message


@pytest.mark.parametrize("slip", ["/", "/api", "/api/chat", "/v1", "/v1/chat/completions"])
def test_slips_in_the_address_work(slip):
    assert build(adapter_for("ollama", f"{BASE_URL}/llm{slip}")).url == f"{BASE_URL}/llm/api/chat"


def test_models_are_listed():
    adapter = adapter_for("ollama")
    assert adapter.models_request(None).url == f"{BASE_URL}/api/tags"
    assert adapter.read_models({"models": [{"model": "a:1b"}, {"name": "b"}]}).names == ["a:1b", "b"]


def test_embeddings_fit_the_sdk_types():
    adapter = adapter_for("ollama")
    [sent] = adapter.embedding_requests(EmbeddingRequest("e", ["a", "b"], 8, {"user": "u"}), "e")
    assert (sent.url, sent.dropped) == (f"{BASE_URL}/api/embed", ["user"])
    assert json.loads(sent.body) == {"model": "e", "input": ["a", "b"], "dimensions": 8, "truncate": False}
    assert_sdk_keeps(json.loads(sent.body), sdk.EmbedRequest)
    answer = adapter.read_embeddings({"embeddings": [[1.0], [2.0]], "prompt_eval_count": 3})
    assert (answer.vectors, answer.prompt_tokens) == ([[1.0], [2.0]], 3)
    with pytest.raises(RequestError, match="token arrays"):
        adapter.embedding_requests(EmbeddingRequest("e", [[1, 2]]), "e")
    with pytest.raises(VendorError, match="no memory"):
        adapter.read_embeddings({"error": "no memory"})
