import json
import struct
import zlib

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given
from hypothesis import strategies as st

from adapters.errors import UpstreamError
from app.framing.aws import AwsParser
from app.framing.json_sequence import ArrayParser, NdjsonParser
from app.repairs import Repairs
from tests.support.aws import encode_frame
from tests.support.properties import words

A, B = {"a": 1}, {"b": 2}


def parse(parser_type, body, step=None, limit=10_000):
    """The events' objects, the repairs, and how it ended."""
    repairs, values = Repairs(), []
    parser, step = parser_type(repairs, limit), step or len(body) or 1
    try:
        for at in range(0, len(body), step):
            for event in parser.feed(body[at : at + step]):
                values.append(event.json)
    except UpstreamError as error:
        return values, repairs.counts, error.code
    return values, repairs.counts, "cut" if parser.is_mid_event else None


def frame(value):
    return encode_frame({":message-type": "event", ":event-type": "x"}, json.dumps(value).encode())


ENCODINGS = {
    NdjsonParser: lambda values: "".join(json.dumps(v, ensure_ascii=False) + "\n" for v in values).encode(),
    ArrayParser: lambda values: json.dumps(values, ensure_ascii=False, indent=1).encode(),
    AwsParser: lambda values: b"".join(map(frame, values)),
}


@pytest.mark.parametrize("parser_type", ENCODINGS)
@given(words, st.integers(1, 40), st.data())
def test_any_cuts_give_the_same_events_and_a_short_body_gives_the_first_of_them(
    parser_type, words, step, data
):
    values = [{"text": word, "nest": [{}]} for word in words]
    body = ENCODINGS[parser_type](values)
    assert parse(parser_type, body) == parse(parser_type, body, step) == (values, {}, None)

    short = body[: data.draw(st.integers(1, len(body) - 1))]
    first, repairs, ending = parse(parser_type, short)
    assert (first, repairs) == (values[: len(first)], {})
    assert ending == "cut" or ENCODINGS[parser_type](first) in (short, short + b"\n")


@pytest.mark.parametrize("parser_type", ENCODINGS)
@pytest.mark.parametrize("step", [1, None])
def test_an_event_past_the_limit_is_refused_before_it_ends(parser_type, step):
    body = ENCODINGS[parser_type]([A, {"text": "x" * 1000}])[:400]
    assert parse(parser_type, body, step, limit=200) == ([A], {}, "upstream_event_too_large")


@pytest.mark.parametrize("step", [1, None])
@pytest.mark.parametrize(
    ("parser_type", "body", "expected"),
    [
        (NdjsonParser, b'{"a":1}\r\n\r\n{"b":2}', ([A, B], {}, None)),
        (NdjsonParser, b'{"a":1} {"b":2}\n', ([A, B], {"glued_events": 1}, None)),
        (NdjsonParser, b'{"t":"x\ny"}\n', ([{"t": "x\ny"}], {"raw_newline": 1}, None)),
        (NdjsonParser, b'{"a":1}\noops\n', ([A], {}, "upstream_malformed")),
        (NdjsonParser, b'{"t":"lost\n{"b":2}\n', ([], {}, "upstream_malformed")),
        (ArrayParser, b'[{"a":1}\n{"b":2}]', ([A, B], {"glued_events": 1}, None)),
        (ArrayParser, b'[{"a":1},,{"b":2}]', ([A], {}, "upstream_malformed")),
        (ArrayParser, b'[{"a":1},7]', ([A], {}, "upstream_malformed")),
        (ArrayParser, b'[{"a":1}', ([A], {}, "cut")),
    ],
)
def test_departures_are_repaired_or_refused(parser_type, body, expected, step):
    assert parse(parser_type, body, step) == expected


def test_a_flipped_bit_anywhere_in_a_frame_is_noticed():
    second = frame(B)
    for at in range(len(second)):
        damaged = second[:at] + bytes([second[at] ^ 1]) + second[at + 1 :]
        assert parse(AwsParser, frame(A) + damaged) == ([A], {}, "upstream_malformed")


def test_botocore_reads_our_frames():
    buffer = EventStreamBuffer()
    buffer.add_data(encode_frame({":event-type": "é"}, b"{}"))
    assert [(message.headers, message.payload) for message in buffer] == [({":event-type": "é"}, b"{}")]


def with_raw_headers(head):
    lengths = struct.pack(">II", 16 + len(head) + 7, len(head))
    start = lengths + zlib.crc32(lengths).to_bytes(4) + head + b'{"a":1}'
    return start + zlib.crc32(start).to_bytes(4)


def test_headers_of_other_types_are_passed_over():
    head = b"\x01t\x00" + b"\x01n\x04\0\0\0\x07" + b"\x01b\x06\0\x02\xff\xff" + b"\x0b:event-type\x07\0\x01x"
    [event] = AwsParser(Repairs(), 1000).feed(with_raw_headers(head))
    assert (event.name, event.json) == ("x", A)


@pytest.mark.parametrize("head", [b"\x09t", b"\x01t\x63", b"\x01t\x07\0\x09x"])
def test_broken_headers_are_malformed(head):
    assert parse(AwsParser, with_raw_headers(head)) == ([], {}, "upstream_malformed")


@pytest.mark.parametrize(
    ("headers", "payload"),
    [
        ({":message-type": "exception", ":exception-type": "Busy"}, b'{"message":"Wait"}'),
        ({":message-type": "error", ":error-code": "Busy", ":error-message": "Wait"}, b""),
    ],
)
def test_both_kinds_of_failure_frame_are_error_events(headers, payload):
    [event] = AwsParser(Repairs(), 1000).feed(encode_frame(headers, payload))
    assert (event.name, event.json) == ("error", {"type": "Busy", "message": "Wait"})
