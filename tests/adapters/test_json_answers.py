"""`response_format` and strict tools, for models that cannot be held to all of them."""

import json

import pytest

from adapters.bedrock.tools import ANSWER_TOOL
from tests.support.offline import read
from tests.support.outgoing import accepted, send
from tests.support.samples import CITY, HI, anthropic_stream, typed

CLAUDE, ON_BEDROCK = "claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5"
ANY_OBJECT = {"type": "json_object"}
TREE = {
    "type": "object",
    "properties": {"root": {"$ref": "#/$defs/Node"}},
    "$defs": {"Node": {"type": "array", "items": {"$ref": "#/$defs/Node"}}},
}


def held_to(schema):
    return {"type": "json_schema", "json_schema": {"name": "n", "schema": schema, "strict": True}}


def shape(count, kind=None, is_required=True):
    names = [f"p{at}" for at in range(count)]
    properties = {name: {"type": kind or "string"} for name in names}
    return {"type": "object", "properties": properties, "required": names * is_required}


def strict_flags(vendor, model, *schemas, **fields):
    functions = [
        {"name": f"f{at}", "parameters": schema, "strict": True} for at, schema in enumerate(schemas)
    ]
    sent = send(vendor, model, tools=[{"type": "function", "function": each} for each in functions], **fields)
    tools = sent.body.get("tools") or [entry["toolSpec"] for entry in sent.body["toolConfig"]["tools"]]
    flags = [tool.get("strict", False) for tool in tools]
    assert sent.dropped == ([] if all(flags) else ["tools.strict"])
    return flags


@pytest.mark.parametrize(
    ("vendor", "model"), [("anthropic", CLAUDE), ("vertex", CLAUDE), ("bedrock", ON_BEDROCK)]
)
@pytest.mark.parametrize(
    ("schemas", "flags"),
    [
        ([CITY] * 21, [True] * 20 + [False]),
        ([shape(24, is_required=False), shape(1, is_required=False), shape(1)], [True, False, True]),
        ([shape(9, ["string", "null"]), shape(8, ["string", "null"])], [True, False]),
        ([TREE, {"properties": {"more": {"$ref": "#"}}}, CITY], [False, False, True]),
    ],
)
def test_a_tool_past_claudes_limits_is_sent_without_strict(vendor, model, schemas, flags):
    assert strict_flags(vendor, model, *schemas) == flags


def test_the_limits_follow_the_model_and_count_the_answers_schema_too():
    assert all(strict_flags("anthropic", "claude-opus-5-6", *[CITY] * 21))
    assert strict_flags("anthropic", "claude-3-7-sonnet", CITY) == [False]
    wanted = held_to(shape(24, is_required=False))
    assert strict_flags("anthropic", CLAUDE, shape(1, is_required=False), response_format=wanted) == [False]


@pytest.mark.parametrize(
    ("vendor", "model", "wanted"),
    [
        ("anthropic", CLAUDE, ANY_OBJECT),
        ("anthropic", "claude-opus-5-5", ANY_OBJECT),
        ("anthropic", CLAUDE, held_to(TREE)),
        ("anthropic", "claude-sonnet-4-20250514", held_to(CITY)),
        ("vertex", CLAUDE, ANY_OBJECT),
        ("bedrock", ON_BEDROCK, ANY_OBJECT),
        ("bedrock", "us.anthropic.claude-fable-5-1", held_to(CITY)),
        ("bedrock", "us.meta.llama3-3-70b-instruct-v1:0", held_to(CITY)),
    ],
)
def test_a_format_that_the_model_lacks_is_asked_for_after_the_system_prompt(vendor, model, wanted):
    sent = send(
        vendor, model, messages=[{"role": "system", "content": "Be brief."}, *HI], response_format=wanted
    )
    own, added = (block["text"] for block in sent.body["system"])
    assert own == "Be brief." and "one JSON" in added
    assert not sent.body.keys() & {"output_config", "outputConfig", "toolConfig"}
    assert sent.adjusted == ["response_format"]
    if wanted is not ANY_OBJECT:
        assert json.loads(added.splitlines()[-1]) == wanted["json_schema"]["schema"]
        assert sent.dropped == ["response_format.strict"]


def test_nova_gets_a_schema_as_a_forced_tool():
    body = send("bedrock", "us.amazon.nova-pro-v1:0", response_format=held_to(CITY)).body
    assert body["toolConfig"]["toolChoice"] == {"tool": {"name": ANSWER_TOOL}} and "outputConfig" not in body
    assert body["toolConfig"]["tools"][0]["toolSpec"]["inputSchema"] == {"json": CITY}


def test_deepseek_gets_json_mode_and_the_schema_in_words():
    body = send("deepseek", "deepseek-flash", response_format=held_to(CITY)).body
    assert body["response_format"] == ANY_OBJECT
    assert json.loads(body["messages"][0]["content"].splitlines()[-1]) == CITY
    assert send("deepseek", "deepseek-flash", response_format=ANY_OBJECT).body["messages"] == HI


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ('```json\n{"a": "```"}\n```\n', '{"a": "```"}'),
        ("\n```\n[1]\n```", "[1]"),
        ('```JSON{"a": 1}```', '{"a": 1}'),
        (' {"a": "```json"} ', ' {"a": "```json"} '),
        ("```python\nno()\n```", "```python\nno()\n```"),
        ("```json\n{}\n```\nDone.", "{}\n```\nDone."),
        ("``", "``"),
    ],
)
def test_a_fence_around_the_json_is_taken_off_however_the_text_is_cut(written, answer):
    request = accepted(CLAUDE, response_format=ANY_OBJECT)
    for pieces in [list(written), *([written[:at], written[at:]] for at in range(len(written)))]:
        outcome = read("anthropic", anthropic_stream(pieces), request=request)
        assert (outcome.text, outcome.finish) == (answer, "stop")


def test_held_text_goes_out_before_the_error_of_a_cut():
    request = accepted(CLAUDE, response_format=ANY_OBJECT)
    body = anthropic_stream(['```json\n{"a": "b `'])
    outcome = read("anthropic", body[: body.index(typed("content_block_stop", index=0))], request=request)
    assert (outcome.text, outcome.code) == ('{"a": "b `', "upstream_truncated")


def test_an_answer_that_need_not_be_json_keeps_its_fence():
    assert (
        read("anthropic", anthropic_stream(["```json\n{}\n```"]), request=accepted(CLAUDE)).text[:3] == "```"
    )
