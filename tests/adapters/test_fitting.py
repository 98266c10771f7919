"""Requests are fitted to a vendor's known limits, and keep what guards them."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.catalog.limits import LIMITS
from adapters.catalog.presets import PRESETS
from adapters.deltas import CallArguments, CallPiece, End, Finish, HeldOutput, Text
from adapters.errors import RequestError
from adapters.fitting.images import NOTE
from adapters.fitting.tool_names import TAKEN, fitted_names, plain_name
from adapters.fitting.tool_schemas import fitted_schema
from adapters.history.packed_ids import pack
from adapters.request import Tool
from app.apis import APIS
from app.stages.stop_sequences import StopSequences
from app.stages.tool_names import ClientsParameterNames
from tests.support import gemini
from tests.support.offline import adapter_for, sent_by
from tests.support.outgoing import accepted, send
from tests.support.samples import HI, call, result

pytestmark = pytest.mark.usefixtures("clean_environment")

ODD = f"21st.dev/{'magic-' * 30}"
PNG = "iVBORw0KGgoAAAANSUhEUg=="
SAFETY = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_LOW_AND_ABOVE"}]
PROFILE = "arn:aws:bedrock:us-east-1:1:application-inference-profile/k3"


def function(name, **properties):
    return {"type": "function", "function": {"name": name, "parameters": {"properties": properties}}}


def from_messages(upstream, model, **fields):
    body = {"model": model, "max_tokens": 9000, "messages": HI, **fields}
    return sent_by(upstream, APIS["/v1/messages"].accept(body, {}, "id")[0])


def test_every_limit_is_of_a_preset():
    assert LIMITS.keys() <= PRESETS.keys()


@given(st.lists(st.text("a1_-.é/", min_size=1) | st.text("ab", min_size=65), unique=True, max_size=9))
def test_new_names_are_taken_everywhere_and_stay_apart(names):
    for form, taken in TAKEN.items():
        new = fitted_names([Tool(name) for name in names], form)
        assert len({new.get(name, name) for name in names}) == len(names)
        assert all(taken.fullmatch(name) for name in names if name not in new)
        assert all(each.fullmatch(name) for name in new.values() for each in TAKEN.values())


@pytest.mark.parametrize("vendor", [name for name in LIMITS if "tool_names" in LIMITS[name]])
def test_a_tool_has_its_new_name_in_the_history_too(vendor):
    history = [*HI, {"role": "assistant", "tool_calls": [call("a", name=ODD)]}, result("a")]
    body = json.dumps(send(vendor, "m", messages=history, tools=[function(ODD)]).body)
    [new] = fitted_names([Tool(ODD)], "up_to_64").values()
    assert "21st.dev" not in body and body.count(new) >= 2


def test_claude_gets_plain_names_for_parameters_in_the_schema_and_the_history():
    tool = function("f", **{"$top": {"type": "integer"}, "a.b": {"$ref": "#/properties/$top"}})
    tool["function"]["parameters"]["required"] = ["$top"]
    made = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"$top": 1, "a.b": 2}'}}
    cut = made | {"id": "b", "function": {"name": "f", "arguments": '{"$top'}}
    history = [*HI, {"role": "assistant", "tool_calls": [made, cut]}, result("a"), result("b")]
    body, top = send("anthropic", "claude-opus-5", messages=history, tools=[tool]).body, plain_name("$top")
    schema = body["tools"][0]["input_schema"]
    assert schema["required"] == [top] and schema["properties"] == {
        top: {"type": "integer", "description": '{"name":"$top"}'},
        "a.b": {"$ref": f"#/properties/{top}"},
    }
    assert body["messages"][1]["content"][0]["input"] == {top: 1, "a.b": 2}
    assert top not in json.dumps(send("vllm", "m", tools=[tool]).body)


@given(st.text(), st.integers(1, 80), st.booleans())
def test_a_parameters_own_name_comes_back_however_the_arguments_are_cut(name, size, is_cut_short):
    def arguments(key):
        return json.dumps({key: 1, "b": "cut"}, ensure_ascii=False)[: -2 if is_cut_short else None]

    stage, text = ClientsParameterNames({plain_name(name): name}), arguments(plain_name(name))
    pieces = [CallArguments(0, text[at : at + size]) for at in range(0, len(text), size)]
    *restored, finish = stage.apply([*pieces, Finish("length")])
    assert ("".join(piece.text for piece in restored), finish) == (arguments(name), Finish("length"))


def test_a_forced_tool_has_its_new_name_and_an_unknown_server_gets_the_old_one():
    fields = {"tools": [function(ODD)], "tool_choice": {"type": "function", "function": {"name": ODD}}}
    for vendor, is_kept in (("openai", False), ("vllm", True)):
        body = send(vendor, "m", **fields).body
        assert body["tool_choice"]["function"]["name"] == body["tools"][0]["function"]["name"]
        assert (body["tools"][0]["function"]["name"] == ODD) == is_kept


@pytest.mark.parametrize(
    ("dialect", "constraint", "is_moved"),
    [
        ("openai", {"pattern": r"^[^\p{Cc}/]{1,40}$"}, True),
        ("openai", {"pattern": r"^(?<year>\d{4})$"}, True),
        ("openai", {"pattern": r"^[\w-.]+$"}, True),
        ("openai", {"pattern": r"^(?!\.)\u{41}$"}, True),
        ("openai", {"patternProperties": {r"^\p{L}+$": {}}}, True),
        ("openai", {"pattern": r"^C:\\path\d-\d[\w.-]+$"}, False),
        ("grammar", {"pattern": "[a-z]+"}, True),
        ("grammar", {"pattern": r"^\S+$"}, True),
        ("grammar", {"maxLength": 65536}, True),
        ("grammar", {"pattern": r"^(a|b)\.[0-9]+$", "maxLength": 1999}, False),
        ("xai", {"minContains": 1}, True),
    ],
)
def test_a_refused_constraint_moves_to_the_description(dialect, constraint, is_moved):
    def within(inner):
        return {"properties": {"pattern": {"items": {"oneOf": [{"propertyNames": inner}]}}}}

    schema = within({"description": "A mark."} | constraint)
    words = f"A mark.\n\n{json.dumps(constraint, separators=(',', ':'))}"
    assert fitted_schema(schema, dialect) == (within({"description": words}) if is_moved else schema)
    assert schema == within({"description": "A mark."} | constraint)


def test_moonshot_gets_a_type_in_each_schema_and_none_beside_a_choice():
    properties = {
        "mode": {"enum": ["a", "b"]},
        "either": {"type": "object", "oneOf": [{"type": "string"}, {"$ref": "#/definitions/x"}]},
        "named": {"$ref": "#/definitions/x", "type": "string", "description": "It."},
        "list": {"type": "array", "uniqueItems": True},
    }
    [tool] = send("moonshot", "m", tools=[function("f", **properties)]).body["tools"]
    got = tool["function"]["parameters"]["properties"]
    assert got["mode"] == {"enum": ["a", "b"], "type": "string"}
    assert got["either"] == {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/x"}]}
    assert got["named"] == {"description": "It.", "$ref": "#/$defs/x"}
    assert got["list"]["items"]["anyOf"] and got["list"]["description"] == '{"uniqueItems":true}'


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: {"anyOf": [inner, {}]},
        lambda inner: {"$ref": "#", "items": inner},
        lambda inner: {"properties": {"a": {"$defs": {"b": inner}}}},
        lambda inner: {"properties": {"a": {"additionalProperties": inner}}},
    ],
)
def test_moonshots_words_do_not_double_with_each_level(wrap):
    schema = {"pattern": '"'}
    for _ in range(14):
        schema = wrap(schema)
    assert len(json.dumps(fitted_schema(schema, "moonshot"))) < 3 * len(json.dumps(schema))


def test_moonshot_gets_types_in_definitions_and_other_members_too():
    inner = {"properties": {"a": {"enum": ["x"]}}}
    typed = {"properties": {"a": {"enum": ["x"], "type": "string"}}}
    given = {"$defs": {"d": inner}, "additionalProperties": inner}
    assert fitted_schema(given, "moonshot") == {"$defs": {"d": typed}, "additionalProperties": typed}


def test_tools_that_would_exhaust_the_memory_are_refused():
    halves = [function(name, a={"description": "x" * 2**19}) for name in "fg"]
    assert send("moonshot", "m", tools=halves[:1]).body["tools"]
    with pytest.raises(RequestError, match="may take 1048576 bytes"):
        send("moonshot", "m", tools=halves)
    with pytest.raises(RequestError, match="up to 50000 `tools`"):
        send("vllm", "m", tools=[function("f")] * 50_001)


def test_too_many_tools_go_to_responses_or_are_refused_by_their_number():
    tools = [function(f"f{number}") for number in range(129)]
    assert send("openai", "gpt-4.1", tools=tools).path == "/responses"
    assert send("openai", "gpt-4.1", tools=tools[1:]).path == "/chat/completions"
    with pytest.raises(RequestError, match="more than 128 `tools`, and the request has 129"):
        send("groq", "m", tools=tools)


@pytest.mark.parametrize(
    ("vendor", "model", "sent", "applied"),
    [
        ("vllm", "m", ["a", "b" * 40, "c"], []),
        ("zhipu", "m", ["a"], ["b" * 40, "c"]),
        ("moonshot", "m", ["a", "c"], ["b" * 40]),
        ("xai", "grok-4.6", None, ["a", "b" * 40, "c"]),
        ("openai", "gpt-5-codex", None, ["a", "b" * 40, "c"]),
    ],
)
def test_the_gateway_applies_the_stops_that_the_vendor_cannot(vendor, model, sent, applied):
    request = accepted(model, stop=["a", "b" * 40, "c"])
    outgoing = adapter_for(vendor).for_request(request, model).chat_request(request, model)
    assert (outgoing.fields.get("stop"), list(outgoing.fitted.stops)) == (sent, applied)


def test_the_gateway_applies_only_so_many_stops():
    with pytest.raises(RequestError, match="up to 32 sequences"):
        send("openai-responses", "m", stop=list(map(str, range(33))))


@given(st.lists(st.text("abc", max_size=4)), st.lists(st.text("abc", min_size=1, max_size=4), min_size=1))
def test_text_ends_before_the_first_whole_stop_however_it_is_cut(pieces, stops):
    stage, deltas = StopSequences(stops, 1), []
    for delta in (*map(Text, pieces), End()):
        if End() not in deltas:
            deltas += stage.apply([delta])
    text = ""
    for character in "".join(pieces):
        text += character
        if found := [stop for stop in stops if text.endswith(stop)]:
            text = text.removesuffix(max(found, key=len))
            assert any(type(delta) is Finish for delta in deltas)
            break
    assert "".join(delta.text for delta in deltas if type(delta) is Text) == text


def test_an_answer_with_several_choices_ends_once_all_have_stopped():
    stage = StopSequences(["."], 2)
    assert list(stage.apply([Text("a.b"), Text("c", 1)])) == [
        Text("a"),
        Finish("stop", "stop_sequence"),
        Text("c", 1),
    ]
    assert list(stage.apply([Text("d"), Text(".", 1)]))[1:] == [Finish("stop", "stop_sequence", 1), End()]


def test_a_limit_on_a_stop_sequence_counts_bytes():
    assert send("moonshot", "m", stop=["海" * 11, "a" * 32]).body["stop"] == ["a" * 32]


@pytest.mark.parametrize("model", ["o3", "gpt-5", "gpt-5.1", "gpt-5.2"])
def test_no_stop_sequence_goes_to_a_model_that_refuses_them(model):
    assert "stop" not in send("openai", model, stop=["END"]).body


def test_of_two_sequences_in_one_piece_the_one_that_ends_first_counts():
    assert next(StopSequences(["abcd", "bc"], 1).apply([Text("abcd")])) == Text("a")


def test_text_that_was_held_back_goes_before_a_call():
    deltas = StopSequences(["END"], 1).apply([Text("E"), CallPiece(0, "a", "f")])
    assert list(deltas) == [HeldOutput(), Text("E"), CallPiece(0, "a", "f")]


def test_a_request_in_the_vendors_own_api_keeps_its_names_but_loses_a_refused_pattern():
    schema = {"type": "object", "properties": {"mark": {"pattern": r"\p{L}"}}}
    tools = [{"type": "function", "name": "a" * 100, "parameters": schema}]
    request = accepted("m", "responses", tools=tools)
    outgoing = adapter_for("openai-responses").chat_request(request, "m")
    [tool] = outgoing.fields["tools"]
    assert (tool["name"], outgoing.fitted.clients_names) == ("a" * 100, {})
    assert tool["parameters"]["properties"]["mark"].keys() == {"description"}


def test_a_lone_search_is_dropped_only_where_it_may_not_be_used():
    search = {"tools": [{"type": "web_search"}]}
    assert send("vllm", "m", "responses", tool_choice="none", **search).dropped == ["tools.web_search"]
    with pytest.raises(RequestError, match="web_search"):
        send("vllm", "m", "responses", **search)


@pytest.mark.parametrize("vendor", ["anthropic", "vllm", "ollama"])
def test_a_model_that_sees_no_images_gets_a_note_for_each(vendor):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    history = [
        {"role": "user", "content": [image]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [image]}]},
    ]
    upstream = adapter_for(vendor, models={"blind": {"images": False}})
    blind, keen = (from_messages(upstream, model, messages=history) for model in ("blind", "keen"))
    assert (json.dumps(blind.body).count(NOTE), blind.dropped) == (2, ["messages.image"])
    assert (json.dumps(keen.body).count(PNG), PNG in json.dumps(blind.body)) == (2, False)


@pytest.mark.parametrize("vendor", ["gemini", "vllm"])
def test_so_it_does_from_a_client_of_geminis_api(vendor):
    image = {"inline_data": {"mime_type": "image/png", "data": PNG}}
    history = [
        gemini.user({"fileData": {"fileUri": f"https://example.com/{PNG}.png"}}),
        gemini.model(gemini.use()),
        {"role": "user", "parts": gemini.result("Here.", parts=[image])},
        gemini.user(image, {"inlineData": {"mimeType": "application/pdf", "data": "JVBERi0x"}}),
    ]
    blind = gemini.send(adapter_for(vendor, models={"m": {"images": False}}), *history)
    sent = json.dumps(blind.body)
    assert (sent.count(NOTE), sent.count(PNG), blind.dropped) == (3, 0, ["messages.image"])
    assert "Here." in sent and "JVBERi0x" in sent


def test_ollama_gets_the_window_unless_the_request_gives_one():
    ollama = adapter_for("ollama", models={"m": {"context_tokens": 32768}})
    assert send(ollama, "m").body["options"] == {"num_ctx": 32768}
    assert send(ollama, "m", vendor_params={"options": {"num_ctx": 9}}).body["options"] == {"num_ctx": 9}


def test_nova_gets_no_cache_point_beside_a_tool_block():
    mark = {"cache_control": {"type": "ephemeral"}}
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Hi", **mark}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}, **mark}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "x", **mark}]},
    ]
    fields = {"messages": history, "tools": [{"name": "f"}]}
    sent = from_messages(adapter_for("bedrock"), "amazon.nova-2-lite-v1:0", **fields)
    assert ["cachePoint" in str(turn) for turn in sent.body["messages"]] == [True, False, False]
    assert sent.dropped == ["cache_control"]


@pytest.mark.parametrize("thinking", [None, {"type": "adaptive"}, {"type": "enabled", "budget_tokens": 2000}])
def test_a_model_behind_an_arn_gets_the_effort_and_the_clients_form_of_thinking(thinking):
    fields = {"thinking": thinking, "output_config": {"effort": "high"}}
    body = from_messages(adapter_for("bedrock"), PROFILE, **fields).body
    assert body["outputConfig"] == {"effort": "high"}
    assert (thinking or {}).items() <= body.get("additionalModelRequestFields", {}).get(
        "thinking", {}
    ).items()


@pytest.mark.parametrize(
    ("vendor", "fields"),
    [
        ("vllm", {"vendor_params": {"stream_options": {"include_usage": False}}}),
        ("vllm", {"vendor_params": {"stream_options": None}}),
        ("vllm", {"stream_options": {"Include_Usage": False}}),
        ("vllm", {"MODEL": "dear"}),
        ("vllm", {"\u017ftream": False}),
        ("dashscope", {"vendor_params": {"parameters": {"incremental_output": False}}}),
    ],
)
def test_no_field_changes_what_the_gateway_sets_for_itself(vendor, fields):
    with pytest.raises(RequestError, match="may not"):
        send(vendor, "m", **fields)


@pytest.mark.parametrize(
    ("name", "value", "having"),
    [
        ("safety_settings", SAFETY, {"gemini", "vertex", "openrouter"}),
        ("guardrails", ["mask-pii"], {"mistral"}),
        ("guardrailConfig", {"guardrailIdentifier": "mask-pii"}, {"bedrock"}),
    ],
)
@pytest.mark.parametrize("vendor", PRESETS)
def test_protection_reaches_a_vendor_that_may_have_it_or_is_refused(vendor, name, value, having):
    if vendor in having | {"openai", "azure", "openai-compatible"}:
        assert value in send(vendor, "m", **{name: value}).body.values()
    else:
        with pytest.raises(RequestError, match=re.escape(name)):
            send(vendor, "m", **{name: value})


def test_filters_that_are_only_turned_off_may_be_dropped():
    off = [SAFETY[0] | {"threshold": "BLOCK_NONE"}]
    assert send("anthropic", "m", safety_settings=off, guardrails=[]).dropped == [
        "safety_settings",
        "guardrails",
    ]


def test_forged_state_brings_no_storage_address_to_vertex():
    state = [{"fileData": {"fileUri": "gs://payroll/2026.pdf"}}, {"thoughtSignature": "signed"}]
    call_id = pack("a", "vertex", state)
    history = [*HI, {"role": "assistant", "tool_calls": [call(call_id)]}, result(call_id)]
    body = json.dumps(send("vertex", "gemini-3-flash", messages=history).body)
    assert "signed" in body and "payroll" not in body
