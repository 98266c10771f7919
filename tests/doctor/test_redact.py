import json
import re
from base64 import b64decode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.capture.format import Capture, Ending, Head, parse
from app.capture.redaction import redacted
from tests.doctor.streams import call_piece, captured, every_protocol, frame
from tests.support.aws import encode_frame
from tests.support.messages import invoked
from tests.support.offline import read
from tests.support.properties import words
from tests.support.samples import DONE, chat_stream, chunk, sse

SECRET = "Hunter"
ARGUMENTS = {
    "Hunter": [4711, -4.711e-9, True, None],
    "Gather": {"type": 'Hunter "é\\\n', "秘密": 1, "机密": 2},
}
STREAMS = every_protocol(SECRET, ARGUMENTS)
SAID, END = chunk(SECRET), chunk(finish="stop") + DONE
TOO_LONG = f"Input of {SECRET} exceeds for {SECRET} the context window"

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abé秘 {", max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


def mask(body):
    masked = redacted(Capture(Head(status=200), [(0, body)], Ending("clean"))).body
    assert len(masked) == len(body)
    return masked


def gist(outcome):
    return outcome.code, outcome.finish, outcome.repairs, len(outcome.calls), len(outcome.text.encode())


def shape(value):
    if isinstance(value, dict):
        return {place: shape(inner) for place, inner in enumerate(value.values())}
    return list(map(shape, value)) if isinstance(value, list) else type(value)


def assert_nothing_shows(masked):
    assert not re.search(rb"Hun|unt|Gat|4711|72, 117|" + "秘|密".encode(), masked)


def test_claudes_events_on_bedrock_are_masked_inside_their_base64():
    body = invoked(STREAMS["anthropic"])
    masked = mask(body)
    assert gist(read("bedrock", masked)) == gist(read("bedrock", body)) == (None, "tool_calls", {}, 1, 6)
    assert_nothing_shows(b"".join(map(b64decode, re.findall(rb'"bytes":"(.*?)"', masked))))


@pytest.mark.parametrize("vendor", STREAMS)
def test_every_protocol_keeps_its_structure_and_loses_its_words(vendor):
    masked = mask(STREAMS[vendor])
    assert_nothing_shows(masked)
    before, after = read(vendor, STREAMS[vendor]), read(vendor, masked)
    assert gist(after) == gist(before) == (None, "tool_calls", {}, 1, len(SECRET))
    assert after.usage == before.usage
    assert shape(json.loads(after.calls[0][1])) == shape(ARGUMENTS)


@pytest.mark.parametrize("vendor", STREAMS)
def test_a_stream_that_is_cut_anywhere_is_as_safe_and_reads_the_same(vendor):
    for end in range(0, len(STREAMS[vendor]), 97):
        body = STREAMS[vendor][:end]
        assert_nothing_shows(masked := mask(body))
        assert gist(read(vendor, masked)) == gist(read(vendor, body))


@pytest.mark.parametrize(
    "fault",
    [
        b"Hunter was here\n",
        b"Hunter, again\n",
        b"Hunter\n",
        b"data: Hunter\n\n",
        b'data: "Hunter"\n\n',
        b"event: Hunter was here\ndata: Hunter\n\n",
        b'data: {"choices":[{"delta":{"content":"say "Hunter": {"type":"Hunter"} now"}}]}\n\n',
        b'data: {"choices":[{"delta":{"content":Hunter}}]}\n\n',
        b'data: {"a":\n: Hunter\ndata: 4711}\n\n',
        b'data: {"a":' + b"[" * 2000 + b'"Hunter"\n\n',
        SAID[:-40] + b"\n\n",
        SAID[:-1],
        SAID[:-2],
        SAID[6:],
        b"data: " + SAID,
        SAID.replace(b"ter", b"\n\nter"),
        SAID.replace(b"ter", b"\xe7\xa7ter\xff"),
        SAID.replace(b"ter", rb"\qter"),
        SAID.replace(b"ter", rb"\ud83c") + SAID.replace(b"Hun", rb"\udf0d"),
        SAID.replace(b"null", b'null, "x": NaN'),
        b"error: Hunter\n\n",
        sse({"error": {"message": SECRET, "code": "rate_limit_exceeded"}}),
        sse({"error": {"message": TOO_LONG}}),
        sse({"type": "other", "code": SECRET}),
        call_piece('{"a":"Hunter"}', name="f") + call_piece('{"a":"Gather"}'),
        call_piece('{"a":"Hunter"}', name="f") + call_piece('{"a": "Hunter"}'),
        call_piece("{}", None, "f", "Hunter") + call_piece("{}", None, "f", "Gather"),
        call_piece('{"Hun', 0, "f")
        + call_piece('{"Gat', 1, "f")
        + call_piece('":1}', 0)
        + call_piece('":1}', 1),
        call_piece('{"Hun', 0, "f") + call_piece('":1}', None),
        call_piece('{"a":"Hunter"}', name="f").replace(rb"\"", rb"\u0022"),
    ],
    ids=range(30),
)
def test_a_fault_stays_the_same_fault_and_gives_nothing_away(fault):
    body = SAID + fault + SAID + END
    assert_nothing_shows(masked := mask(body))
    assert gist(read("openai", masked)) == gist(read("openai", body))


@pytest.mark.parametrize(
    "fault",
    [
        encode_frame({":exception-type": "throttlingException", "note": SECRET}, b'{"message":"Hunter"}'),
        encode_frame({":error-code": "Busy", ":error-message": SECRET}, b""),
        frame("contentBlockDelta", contentBlockIndex=0, delta={"text": "Jumper"}).replace(
            b"Jumper", b"Hunter"
        ),
        b"Hunter was not a frame",
    ],
    ids=range(4),
)
def test_a_frame_that_failed_still_fails(fault):
    body = frame("messageStart") + fault
    assert_nothing_shows(masked := mask(body))
    assert read("bedrock", masked).code == read("bedrock", body).code != "upstream_truncated"


@given(words, st.booleans())
def test_any_text_becomes_stand_ins_of_the_same_widths(words, is_escaped):
    chunks = ({"choices": [{"delta": {"content": word}}]} for word in words)
    body = b"".join(b"data: %b\n\n" % json.dumps(each, ensure_ascii=is_escaped).encode() for each in chunks)
    text = read("openai", mask(body + END)).text
    assert [len(each.encode()) for each in text] == [len(each.encode()) for each in "".join(words)]
    assert set(text) <= set('xé文😀"\\\b\f\n\r\t\u2028\u2029\ufffd')


@given(json_values, st.integers(1, 9), st.booleans())
def test_any_arguments_keep_their_shape_however_they_are_cut(value, size, is_escaped):
    text = json.dumps({"a": value}, ensure_ascii=is_escaped)
    pieces = (call_piece(text[at : at + size], name="f") for at in range(0, len(text), size))
    [(_, masked)] = read("openai", mask(b"".join(pieces) + END)).calls
    assert shape(json.loads(masked)) == shape({"a": value})


def test_a_capture_keeps_its_cuts_and_times_and_so_its_verdict(ssegate, verdict):
    body = chat_stream(["秘密", SECRET])[:-30]
    reads = [(at / 100, body[at : at + 2]) for at in range(0, len(body), 2)]
    headers = {"content-type": "text/event-stream", "x-request-id": SECRET}
    original = captured(reads, Ending("cut", 9), headers=headers)
    result = ssegate("redact", "-", content=original)
    copy = parse(result.stdout_bytes)
    assert (result.exit_code, result.stderr, copy.head.redacted) == (0, "", True)
    assert_nothing_shows(copy.body + result.stdout_bytes.splitlines()[0])
    assert [(at, len(data)) for at, data in copy.reads] == [(at, len(data)) for at, data in reads]
    assert verdict(result.stdout_bytes)["boundaries"] == verdict(original)["boundaries"]


def test_a_raw_body_stays_raw_and_keeps_only_its_safe_headers(ssegate):
    content = b"HTTP/2 401\r\nset-cookie: Hunter\r\ncontent-type: text/html\r\n\r\n<p>Hunter</p>"
    copy = ssegate("redact", "-", "--vendor", "openai", content=content).stdout_bytes
    assert copy == b"HTTP/1.1 401 \r\ncontent-type: text/html\r\n\r\n<xxxxxxxxxxxx"


def test_an_events_name_stays_whatever_blanks_stand_around_it(ssegate):
    result = ssegate("redact", "-", "--vendor", "openai", content=b"event:  error \ndata: Busy\n\n")
    assert result.stdout.startswith("event:  error \n") and not result.stderr


def test_it_warns_if_the_fault_does_not_survive(ssegate):
    result = ssegate("redact", "-", content=SAID + chunk(finish="an error, it seems") + DONE)
    assert "verdict differs" in result.stderr
