"""What agents and the users of other gateways really send, and what each vendor gets for it."""

import base64
import json

import pytest

from adapters.errors import RequestError
from adapters.request import Tool
from adapters.tool_schema import object_schema
from adapters.translation.schemas import with_items
from tests.support import messages, responses
from tests.support.offline import build

PDF = "data:application/pdf;base64," + base64.b64encode(b"%PDF-1.7 and more").decode()
USER = {"role": "user", "content": "Hi"}
BEGUN = {"role": "assistant", "content": "The"}


def asks(name="f"):
    return {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": name, "arguments": "{}"}}]}


def result(content="ok", **fields):
    return {"role": "tool", "tool_call_id": "a", "content": content, **fields}


def tool(parameters=None, name="f", **fields):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **fields}}


def chat_messages(*messages, vendor="openai-compatible", **fields):
    return build(vendor, messages=list(messages), **fields).body["messages"]


def test_an_interrupted_call_gets_a_result_that_says_so():
    assert chat_messages(USER, asks(), USER)[2:] == [result("(This call has no result.)"), USER]


def test_a_result_without_its_call_becomes_the_users_text():
    assert chat_messages(result()) == [{"role": "user", "content": "<tool_result>\nok\n</tool_result>"}]


def test_a_result_that_comes_after_the_model_went_on_stays_last():
    assert "ok" in chat_messages(USER, asks(), USER, BEGUN, result())[-1]["content"]


@pytest.mark.parametrize(("declared", "name"), [("a.b", "a.b"), ("other", "a_b")])
def test_only_a_made_up_name_is_changed(declared, name):
    messages = chat_messages(USER, asks("a.b"), result(), tools=[tool(name=declared)])
    assert messages[1]["tool_calls"][0]["function"]["name"] == name


@pytest.mark.parametrize(
    ("vendor", "model", "mark"),
    [
        ("anthropic", "m", '"is_error": true'),
        ("bedrock", "anthropic.claude-haiku-4-5", '"status": "error"'),
        ("gemini", "m", '{"error": "gone"}'),
        ("bedrock", "meta.llama4", "Error: gone"),
        *((v, "m", "Error: gone") for v in ("deepseek", "openai-responses", "cohere", "ollama", "dashscope")),
    ],
)
def test_the_model_learns_that_a_tool_failed(vendor, model, mark):
    messages = [USER, asks(), result("gone", is_error=True)]
    assert mark in json.dumps(build(vendor, model, messages=messages, tools=[tool()]).body)


@pytest.mark.parametrize(
    ("vendor", "model", "last", "role"),
    [
        ("anthropic", "claude-haiku-4-5", BEGUN, "assistant"),
        ("anthropic", "claude-sonnet-4-6", BEGUN, "user"),
        ("openrouter", "anthropic/claude-sonnet-4.6", BEGUN, "user"),
        ("llama.cpp", "m", BEGUN, "assistant"),
        ("mistral", "m", BEGUN, "user"),
        ("mistral", "m", BEGUN | {"prefix": True}, "assistant"),
    ],
)
def test_the_assistant_has_the_last_word_only_where_the_model_writes_on(vendor, model, last, role):
    assert chat_messages(USER, last, vendor=vendor, model=model)[-1]["role"] == role


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": PDF}},
        {"type": "image_url", "image_url": PDF.replace("application/pdf", "image/png")},
        {"type": "file", "file": {"file_data": PDF}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF[28:]}},
    ],
)
def test_a_pdf_is_a_document_however_it_is_sent(part):
    message = {"role": "user", "content": [part]}
    [block] = chat_messages(message, vendor="anthropic")[0]["content"]
    assert (block["type"], block["source"]["media_type"]) == ("document", "application/pdf")
    file = chat_messages(message)[0]["content"][0]["file"]
    assert file["file_data"] == PDF and file["filename"].endswith(".pdf")


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": "https://example.com/a.PDF?v=1"}},
        {"type": "image_url", "image_url": {"url": "https://example.com/a", "format": "application/pdf"}},
        {"type": "file", "file": {"file_id": "https://example.com/a", "format": "application/pdf"}},
    ],
)
def test_a_pdf_may_be_given_by_its_address(part):
    messages = [{"role": "user", "content": [part]}]
    assert build("anthropic", messages=messages).body["messages"][0]["content"][0]["type"] == "document"
    [sent] = build("gemini", messages=messages).body["contents"][0]["parts"]
    assert sent["fileData"]["mimeType"] == "application/pdf"


def test_a_document_for_claude_on_bedrock_does_not_share_a_turn_with_results():
    shown = {"role": "user", "content": [{"type": "file", "file": {"file_data": PDF}}]}
    history = USER, asks(), result(), shown
    messages = chat_messages(*history, vendor="bedrock", model="anthropic.claude-haiku-4-5", tools=[tool()])
    assert [next(iter(m["content"][0])) for m in messages[2:]] == ["toolResult", "text", "document"]


def test_what_litellm_adds_to_an_answer_is_not_sent_back():
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    added = {"provider_specific_fields": {"a": 1}, "thinking_blocks": [], "function_call": None}
    answer = {"role": "assistant", "content": [thinking, "Yes"], **added}
    assert chat_messages(USER, answer)[1] == {
        "role": "assistant",
        "content": [{"type": "text", "text": "Yes"}],
    }


def test_a_result_may_be_an_object():
    assert chat_messages(USER, asks(), result({"a": 1}))[2] == result('{"a":1}')


@pytest.mark.parametrize(
    ("given", "usual"),
    [
        (
            {"tools": [{"name": "f", "input_schema": {"type": "object"}}]},
            {"tools": [tool({"type": "object"})]},
        ),
        ({"tool_choice": {"type": "any"}}, {"tool_choice": "required"}),
        ({"tool_choice": {"type": "tool", "name": "f"}}, {"tool_choice": tool()}),
        ({"reasoning_effort": {"effort": "low", "summary": "auto"}}, {"reasoning_effort": "low"}),
        ({"reasoning_effort": "disable"}, {"reasoning_effort": "none"}),
        (
            {"response_format": {"type": "json_object", "response_schema": {"type": "object"}}},
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}},
        ),
        (
            {"tools": [tool(cache_control={"type": "ephemeral"})]},
            {"tools": [tool() | {"cache_control": {"type": "ephemeral"}}]},
        ),
    ],
)
def test_litellms_forms_of_a_field_mean_the_same_as_the_usual_one(given, usual):
    first, second = (
        build("anthropic", "claude-haiku-4-5", **{"tools": [tool()]} | f) for f in (given, usual)
    )
    assert first == second


def shape(kind, **more):
    return {"type": "object", "properties": {"kind": {"const": kind}, **more}, "required": ["kind", *more]}


def test_a_choice_at_the_root_offers_all_properties_and_requires_the_common_ones():
    choice = [{"$ref": "#/$defs/circle"}, shape("square", side={"type": "number"})]
    schema = object_schema({"oneOf": choice, "$defs": {"circle": shape("circle", radius={})}})
    assert schema["properties"] == {
        "kind": {"anyOf": [{"const": "circle"}, {"const": "square"}]},
        "radius": {},
        "side": {"type": "number"},
    }
    assert (schema["type"], schema["required"], "oneOf" in schema) == ("object", ["kind"], False)
    assert json.loads(schema["description"]) == {"oneOf": choice}


@pytest.mark.parametrize("root", [{"$ref": "#/$defs/a"}, {"allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#"}]}])
def test_a_reference_at_the_root_is_written_out(root):
    schema = object_schema(root | {"$defs": {"a": shape("a")}})
    assert shape("a").items() <= schema.items() and not schema.keys() & root.keys()


def parameters_in(value):
    """The one schema in a body that has the property `radius`, wherever the protocol keeps it."""
    if isinstance(value, dict) and "radius" in value.get("properties", ()):
        return value
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(parameters_in, inner)), None)


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
@pytest.mark.parametrize(
    "vendor",
    [
        "anthropic",
        "bedrock",
        "cohere",
        "dashscope",
        "gemini",
        "ollama",
        "openai-compatible",
        "openai-responses",
    ],
)
def test_no_vendor_gets_a_choice_at_the_root_from_any_client(vendor, keyword):
    schema = {keyword: [shape("circle", radius={"type": "number"}), shape("square", side={"type": "number"})]}
    sent = [
        build(vendor, tools=[tool(schema)]),
        build(vendor, tools=[tool(schema, strict=True)]),
        responses.sent_for(vendor, tools=[{"type": "function", "name": "f", "parameters": schema}]),
    ]
    if vendor != "anthropic":  # Claude gets such a client's request as it came.
        sent.append(messages.sent_for(vendor, tools=[{"name": "f", "input_schema": schema}]))
    for request in sent:
        root = parameters_in(request.body)
        assert (root["type"], list(root["properties"])) == ("object", ["kind", "radius", "side"])
        assert not root.keys() & {"anyOf", "oneOf", "allOf"}


def test_a_plain_schema_stays_as_it_is_and_nulls_at_its_root_go():
    assert json.dumps(Tool("f", parameters=shape("a")).schema) == json.dumps(shape("a"))
    assert object_schema({"type": None, "properties": None, "required": None}) == Tool("f").schema


@pytest.mark.parametrize("vendor", ["openai-compatible", "openai-responses", "gemini"])
def test_an_array_says_what_it_holds(vendor):
    parameters = {"properties": {"rows": {"anyOf": [{"type": "array"}]}}}
    assert '{"type": "array", "items": {}}' in json.dumps(build(vendor, tools=[tool(parameters)]).body)
    assert with_items(shape("array")) == shape("array")


def test_references_into_each_other_cannot_multiply_a_schema():
    nested = {"description": "x" * 9_000}
    for name in "dcba":
        nested = {"properties": {name: nested}}
    steps = ["#/$defs/all", "/properties/a", "/properties/b"]
    references = [{"$ref": "".join(steps[:length])} for length in (1, 2, 3)]
    assert [*object_schema({"$defs": {"all": nested}, "allOf": references[:2]})["properties"]] == ["a", "b"]
    with pytest.raises(RequestError, match="over twice its size"):
        object_schema({"$defs": {"all": nested}, "allOf": references})
