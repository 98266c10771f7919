import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.errors import UpstreamError
from app.framing import sse
from app.framing.lines import LineReader
from app.framing.sse import SseParser
from app.repairs import Repairs


def parse(*reads, strict=False, limit=10_000):
    """The events, as JSON where they hold it; the repairs; and the error's code."""
    repairs, events = Repairs(strict), []
    parser = SseParser(repairs, limit)
    try:
        for data in (*reads, None):
            for event in parser.close() if data is None else parser.feed(data):
                events.append((event.name, event.json or event.data.decode(errors="replace")))
    except UpstreamError as error:
        return events, repairs.counts, error.code
    return events, repairs.counts, None


def bytewise(body):
    return [body[at : at + 1] for at in range(len(body))]


def messages(*values):
    return [("message", value) for value in values]


A, B = {"a": 1}, {"b": 2}

VALID = {
    "data need not be JSON": (
        ": keepalive\r\n\r\nevent: note\r\ndata: 你\r\ndata: 好\r\n\r\ndata: unfinished",
        [("note", "你\n好")],
    ),
    "LF, CRLF and CR each end a line": ("data: a\n\ndata: b\r\n\r\ndata: c\r\r", messages("a", "b", "c")),
    "only one space after the colon is dropped": ("data:a\n\ndata:  b\n\n", messages("a", " b")),
    "unknown fields and empty events are skipped": (
        'id: 1\nretry: 5\nfoo: x\n\nevent: ping\n\ndata:\n\ndata: {"a":1}\n\n',
        messages(A),
    ),
    "JSON over several data lines": ('data: {"a":\n: note\ndata: 1}\n\n', messages(A)),
    "a name does not outlive its event": (
        'event: x\ndata: {"a":1}\n\ndata: {"b":2}\n\n',
        [("x", A), ("message", B)],
    ),
    "what looks like an end inside a string": (
        'data: {"t":"}\\n\\ndata: [DONE]\u2028\x85"}\n\n',
        messages({"t": "}\n\ndata: [DONE]\u2028\x85"}),
    ),
    "a bare object that is the whole body": ('{\n  "a": 1\n}\n', messages(A)),
    "an error field is an error event": ("error: no more room\n\n", [("error", "no more room")]),
}

REPAIRED = [
    ("missing_blank_line", b'data: {"a":1}\ndata: {"b":2}\n\n', [A, B]),
    ("glued_events", b'data: {"a":1}data: {"b":2}\n\n', [A, B]),
    ("doubled_prefix", b'data: data: {"a":1}\n\n', [A]),
    ("unprefixed_line", b'data: {"a":\n1}\n\n', [A]),
    ("raw_newline", b'data: {"t":"x}\n\ndata: y"}\n\n', [{"t": "x}\n\ndata: y"}]),
    ("bare_json", b'{"a":1}\n\ndata: {"b":2}\n\n', [A, B]),
    ("bare_json", b'data: {"a":1}\n\n{"b":\n2}\n', [A, B]),
    ("unterminated_event", b'data: {"a":1}', [A]),
    ("non_finite_number", b'data: {"a":-Infinity,"b":"NaN"}\n\n', [{"a": None, "b": "NaN"}]),
    ("invalid_utf8", b'data: {"t":"a\xffb"}\n\n', [{"t": "a\ufffdb"}]),
]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("text", "events"), VALID.values(), ids=VALID)
def test_a_valid_stream_needs_no_repair(text, events, strict):
    body = text.encode()
    assert parse(body, strict=strict) == parse(*bytewise(body), strict=strict) == (events, {}, None)


@pytest.mark.parametrize(("repair", "body", "values"), REPAIRED)
def test_each_departure_is_a_named_repair_or_if_strict_an_error(repair, body, values):
    assert parse(body) == parse(*bytewise(body)) == (messages(*values), {repair: 1}, None)
    assert parse(body, strict=True)[1:] == ({repair: 1}, "upstream_malformed")


def test_stray_prose_is_an_error_after_the_events_before_it():
    assert parse(b'data: {"a":1}\n\nBad gateway, sorry\n') == (messages(A), {}, "upstream_malformed")


def test_an_event_is_handed_on_without_waiting_for_its_blank_line():
    assert [event.json for event in SseParser(Repairs(), 100).feed(b'data: {"a":1}\n')] == [A]


@pytest.mark.parametrize("body", [b"data: " + b"x" * 200, b"data: x\n" * 200, b'data: {"a":"' + b"x\n" * 200])
def test_an_event_past_the_limit_is_refused_before_it_ends(body):
    assert parse(*bytewise(body), limit=100)[2] == "upstream_event_too_large"


PIECES = [
    b"data:",
    b" ",
    b"event: e",
    b"error:",
    b": c",
    b"\n",
    b"\n\n",
    b"\r",
    b"{",
    b"}",
    b'"',
    b"\\",
    b"\xe4",
]
soup = st.lists(st.sampled_from([*PIECES, b'data: {"a":1}', b'{"b":2}', b"[DONE]", b'"k":']), max_size=20)


@given(soup, st.booleans())
def test_cuts_never_change_what_any_bytes_give(pieces, strict):
    body = b"".join(pieces)
    assert (
        parse(body, strict=strict) == parse(*bytewise(body), strict=strict) == parse(*pieces, strict=strict)
    )


def test_crlf_split_over_reads_is_one_line_end():
    lines = LineReader()
    reads = (b"a\r", b"", b"\nb\r", b"\r", b"c")
    assert [lines.split(lines.without_cr(data)) for data in reads] == [[b"a"], [], [b"b"], [b""], []]
    assert lines.close() == b"c"


USUAL = b'data: {"a":1}\n\n'
# Each leaves the parser in another state when the next read begins.
BEGINNINGS = [
    b"",
    USUAL,
    b": ",
    b"event: e\n",
    b"data: x\n",
    b'data: {"t":"\n\n',
    b'data: {"b":2}\n',
    b'{"b":2}\n\n',
    USUAL + b'{"b":2}\n',
]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("beginning", BEGINNINGS)
def test_an_event_that_fills_a_read_is_read_as_it_is_byte_by_byte(beginning, strict):
    for event in (USUAL, b"event: f\n" + USUAL, b"data: [DONE]\n\n"):
        for ending in (b"", b'{"b":2}\n', b"event: error\n\n"):
            reads = (beginning, event, ending)
            assert parse(*reads, strict=strict) == parse(*bytewise(b"".join(reads)), strict=strict)


def test_the_limit_is_on_each_event_of_a_read():
    large = b'data: {"a":"%b"}\n\n' % (b"x" * 100)
    assert parse(USUAL * 20, large, limit=100) == (messages(A) * 20, {}, "upstream_event_too_large")


def test_glued_events_are_not_each_decoded_with_the_rest_of_their_line(monkeypatch):
    sizes, decode = [], sse.decode
    monkeypatch.setattr(sse, "decode", lambda data: sizes.append(len(data)) or decode(data))
    body = b'data: {"a":1}' * 200 + b"\n\n"
    assert parse(body) == (messages(A) * 200, {"glued_events": 199}, None)
    assert sum(sizes) < 5 * len(body)
