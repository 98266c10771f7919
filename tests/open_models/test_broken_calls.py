"""Native calls with damaged names or arguments, with and without `hold`."""

import json

import pytest

from adapters.deltas import CallOpened
from app.apis import APIS
from app.tools.shapes import Shape
from tests.open_models.writing import answer, request, whole
from tests.support.offline import pipeline_for, read
from tests.support.protocols import STREAMS, Written, chat
from tests.support.samples import DONE, HI, chunk, sse

INVALID = "upstream_invalid_call"
BIG, FINE = "123456789012345678901234567890", "0.12345678901234567890123"


@pytest.mark.parametrize("name", [" save\n", "functions.save", "save<|channel|>commentary"])
def test_a_damaged_name_is_repaired_only_for_an_open_model(name):
    body = chat(Written(calls=[(name, ["{}"])]))
    got = read("openai-compatible", body, request=request())
    assert (got.calls, got.repairs) == ([("save", "{}")], {"call_name": 1})
    assert read("openai", body, request=request()).calls == [(name, "{}")]


def test_a_held_call_that_the_limit_cut_before_its_arguments_is_not_sent_as_one_with_none():
    got = answer(calls=[("save", "")], finish="length", hold="calls")
    assert (got.calls, got.finish) == ([], "length")


def test_other_names_are_not_guessed_at():
    assert answer(calls=[("functions.sav", "{}")]).calls == [("functions.sav", "{}")]


def test_a_finish_for_calls_with_none_is_invalid():
    got = answer("Looking.", finish="tool_calls")
    assert (got.code, got.text, got.error.transient) == (INVALID, "Looking.", True)


@pytest.mark.parametrize("hold", ["nothing", "calls"])
@pytest.mark.parametrize(
    ("finish", "used", "limit", "ending"),
    [
        ("tool_calls", 49, 100, INVALID),
        ("tool_calls", 50, 100, "length"),
        ("tool_calls", None, 100, "length"),
        ("tool_calls", 1, -1, "length"),
        ("length", 1, 100, "length"),
    ],
)
def test_unfinished_arguments_are_put_down_to_the_limit_only_near_it(hold, finish, used, limit, ending):
    cut_call = chunk(tool_calls=[{"index": 0, "function": {"name": "save", "arguments": '{"text": "a'}}])
    usage = sse({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": used}}) if used else b""
    body = cut_call + chunk(finish=finish) + usage + DONE
    got = read("openai-compatible", body, request=request(params={"max_tokens": limit}), hold=hold)
    assert (got.code or got.finish, bool(got.calls)) == (ending, hold == "nothing")


REPAIRS = {
    r'"{\"count\": 2}"': '{"count":2}',
    '```json\n{"text": "a ```"}\n```': '{"text":"a ```"}',
    '{"text": "a,} b", "tags": ["x",],}': '{"text":"a,} b","tags":["x"]}',
    '{"text": "a\n\tb"}': r'{"text":"a\n\tb"}',
    r"""{'text': 'it\'s "True"\n', 'flag': True, 'ratio': None}""": (
        r"""{"text":"it's \"True\"\n","flag":true,"ratio":null}"""
    ),
    r'{"tags": "[\"7\"]", "owner": "{\"age\": \"3\"}", "flag": "false", "note": "null"}': (
        '{"tags":["7"],"owner":{"age":3},"flag":false,"note":"null"}'
    ),
    f'{{"count": "{BIG}", "ratio": {FINE}}}': f'{{"count":{BIG},"ratio":{FINE}}}',
}
VALID = [
    '{ "ratio":9.50,\n "text" : "\\u00e6\\/" }',
    '{"text": "7", "other": "7", "count": "1.5", "ratio": "null", "tags": "[1] or so"}',
    '{"count": "7", "count": 8}',
]
BEYOND_REPAIR = [
    r'{"text": "C:\dir\new"}',
    r"{'text': 'C:\dir\new'}",
    '{"text": "a "b" c"}',
    '{"count": }',
    '{"count": } and more',
    '{"ratio": NaN}',
    "{'count': 1 + 1}",
    "{'count': 1, 'count': 2}",
    '["a"]',
    '"a"',
    "not JSON",
    "```\n{a}\n```",
]


@pytest.mark.parametrize("cut", [whole, list])
def test_held_arguments_are_repaired_only_where_that_loses_nothing(cut):
    def held(written):
        got = answer(calls=[("save", written)], cut=cut, hold="calls")
        return got.code or got.finish, [arguments for _, arguments in got.calls], got.repairs

    for written, meant in REPAIRS.items():
        assert held(written) == ("tool_calls", [meant], {"call_arguments": 1})
    for written in VALID:
        assert held(written) == ("tool_calls", [written], {})
    for written in BEYOND_REPAIR:
        assert held(written) == (INVALID, [], {}), written


def test_a_held_call_is_sent_when_its_arguments_close():
    events = chat(Written(calls=[("save", ['{"count"', ": 1}"]), ("save", ["{"])])).split(b"\n\n")
    pipeline, sent = pipeline_for("openai-compatible", request=request(), hold="calls"), []
    for event in events[:5]:
        pipeline.feed(event + b"\n\n")
        sent.append(sum(isinstance(delta, CallOpened) for delta in pipeline.take()))
    assert sent == [0, 0, 1, 0, 0]


def test_held_calls_keep_their_own_blocks_for_a_client_of_the_upstreams_api():
    asked, writer = APIS["/v1/messages"].accept({"model": "m", "messages": HI, "max_tokens": 9}, {}, "id")
    calls = [("first", []), ("second", ["{'a': 1}"]), ("third", ['{"b":', "2}"])]
    got = read("anthropic", STREAMS["anthropic"](Written(calls=calls)), api=asked.api, hold="calls")
    uses = json.loads(writer.whole(got.deltas))["content"][-3:]
    assert [(use["id"], use["name"], use["input"]) for use in uses] == [
        ("call_0", "first", {}),
        ("call_1", "second", {"a": 1}),
        ("call_2", "third", {"b": 2}),
    ]


@pytest.mark.parametrize(
    ("schema", "is_read"),
    [
        ({"enum": [1, 7]}, True),
        ({"allOf": [{"type": ["string", "number"]}, {"type": "integer"}]}, True),
        ({"type": "integer", "anyOf": [{"minimum": 1}, {"$ref": "#"}]}, True),
        ({"oneOf": [{"type": "integer"}, {"description": "Anything."}]}, False),
        ({"$ref": "#"}, False),
        ({"$ref": "#/nowhere"}, False),
        ({"type": "int"}, False),
        ({"type": {}, "anyOf": 3, "enum": 1}, False),
    ],
)
def test_a_string_is_read_as_a_value_only_where_the_schema_allows_no_string(schema, is_read):
    assert isinstance(Shape([schema], schema).read("7"), str) != is_read
