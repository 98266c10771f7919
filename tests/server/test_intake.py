"""How a body is counted and decoded."""

import json
from base64 import b64decode
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters import json_text
from adapters.errors import GatewayError, RequestError
from adapters.history.packed_ids import pack
from adapters.json_values import MAX_NESTING, load, without_surrogates
from adapters.request import inline
from app.apis import APIS
from app.apis.reading import CHECKED_AT_ONCE
from app.server.intake import WIDE_BYTES, decode_body, load_in_steps
from app.settings.server import ServerSettings

TRICKY = st.text('"\\,[]{} :aud83\ud83d\ude00é', max_size=12)
VALUES = st.recursive(
    st.none() | st.integers() | TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner)
)


def nested(levels):
    return b"[" * levels + b"]" * levels


def outcome(read, content):
    try:
        return read(content)
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize(
    "content",
    [
        b'{"messages": [ {"a": [1, {"b": null}]}, 2, "three" ], "n": 1.5, "stop": ["x"], "tools": []}',
        b'{"messages": [{"a": 1}], "messages": [{"a": 2}]}',
        rb'{"messages": [{"content": "half \ud83d"}], "user": "\ude00"}',
        rb'{"\ud83d": 1}',
        b'{"messages": [{"content": "\xff"}]}',
        b'{"messages": [{"a": NaN}]}',
        b'{"messages": [{"a": 1},]}',
        b'[{"a": 1}]',
        *(b'{"a": %b}' % nested(levels) for levels in (MAX_NESTING - 1, MAX_NESTING, 100_000)),
        *(b'{"a": [{"b": %b}]}' % nested(levels) for levels in (MAX_NESTING - 3, MAX_NESTING - 2)),
    ],
    ids=lambda content: content[:40],
)
def test_steps_give_what_one_call_gives(content):
    assert outcome(load_in_steps, content) == outcome(load, content)


@pytest.mark.parametrize(
    ("path", "field"),
    [("/v1/chat/completions", "messages"), ("/v1/messages", "messages"), ("/v1/responses", "input")],
)
def test_a_fault_late_in_a_long_history_is_named_by_its_place(path, field):
    history = [{"role": "user", "content": "Hi"}] * (CHECKED_AT_ONCE + 5)
    request, _ = APIS[path].accept({"model": "m", field: history}, {}, "id")
    assert len(request.messages) == len(history)
    with pytest.raises(RequestError) as refusal:
        APIS[path].accept({"model": "m", field: [*history, 7]}, {}, "id")
    assert refusal.value.param == f"{field}[{len(history)}]"


def values_in(value):
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(values_in, members))


@given(VALUES, st.integers(1, 9), st.sampled_from([None, 1]))
def test_values_are_counted_exactly_wherever_the_steps_fall(value, step, indent):
    text = json.dumps(value, indent=indent).replace("[]", "[  ]").encode()
    with mock.patch.object(json_text, "STEP", step):
        assert json_text.count_values(text, values_in(value)) == values_in(value)


@given(st.lists(TRICKY), st.integers(1, 30))
def test_only_a_lone_surrogate_is_replaced_wherever_the_steps_fall(texts, step):
    with mock.patch.object(json_text, "STEP", step):
        assert load(json.dumps(texts).encode()) == without_surrogates(texts)


@given(st.lists(st.text('"\\aé😀ud8')), st.integers(1, 30), st.booleans())
def test_only_the_strings_with_a_wide_character_are_measured(texts, step, is_escaped):
    def encoded(value):
        return json.dumps(value, ensure_ascii=is_escaped).encode()

    with mock.patch.object(json_text, "STEP", step):
        measured = json_text.bytes_in_wide_strings(encoded(texts))
    assert measured == sum(len(encoded(text)) - 2 for text in texts if "😀" in text)


def test_a_long_text_is_refused_only_if_an_emoji_would_make_it_four_times_as_large():
    long = "a" * WIDE_BYTES
    assert decoded([long, "😀"], 100) == [long, "😀"]
    with pytest.raises(GatewayError, match="emoji"):
        decoded([long + "😀"], 100)


def test_a_long_data_url_is_unquoted_whole_wherever_its_escapes_fall():
    assert b64decode(inline("data:," + "%41é%e2%82%ac" * 50_000).base64).decode() == "Aé€" * 50_000


def decoded(value, limit):
    return decode_body([json.dumps(value).encode()], ServerSettings(max_request_values=limit))


@pytest.mark.parametrize(
    ("value", "count"),
    [
        ({"a": [0] * 50, "text": "[,{" * 50}, 53),
        ({"calls": [{"arguments": json.dumps([{}] * 25)}] * 2}, 56),
        ({"id": pack("call", "issuer", [{}] * 50)}, 52),
        ([10**399] * 2, 203),
    ],
    ids=["plain", "in arguments", "in a packed id", "long numbers"],
)
def test_a_body_may_have_as_many_values_as_the_limit_and_no_more(value, count):
    assert decoded(value, count) == value
    with pytest.raises(GatewayError, match="max_request_values") as refusal:
        decoded(value, count - 1)
    assert refusal.value.status == 413


def test_a_large_body_may_have_fewer_values():
    half = "a" * (ServerSettings().max_request_bytes // 2)
    assert len(decoded([half, *[0] * 68], 100)) == 69
    with pytest.raises(GatewayError, match="more than 70 JSON values"):
        decoded([half, *[0] * 69], 100)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_body_is_the_same_however_its_file_was_saved(encoding):
    assert decode_body(['{"a":\r\n"é"}'.encode(encoding)], ServerSettings()) == {"a": "é"}
