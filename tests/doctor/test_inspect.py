import gzip
import json
from codecs import BOM_UTF8
from pathlib import Path

import pytest

from adapters.catalog.presets import PRESETS
from app.capture.format import Cause, Ending, Reading
from tests.doctor.streams import captured, every_protocol
from tests.support.gemini import responses_in
from tests.support.messages import check_order, invoked
from tests.support.responses import events_in
from tests.support.samples import DONE, chat_stream, chunk, sse

HELLO = chat_stream(["你", "好"])
FIRST = chunk("a")
END = chunk(finish="stop") + DONE
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nSet-Cookie: a=b\r\n\r\n"
STREAMS = every_protocol("Hello", {"city": "Oslo"})
VERSION_1 = Path(__file__).with_name("version-1.jsonl").read_bytes()
ESCAPES = "\x1b]0;title\x07\x9b2J\u202e[red]"


def said(frames):
    chunks = [json.loads(line[6:]) for line in frames.splitlines() if line.startswith("data: {")]
    return "".join(c["delta"].get("content", "") for each in chunks for c in each.get("choices", ()))


@pytest.mark.parametrize(
    "content",
    [
        HELLO,
        BOM_UTF8 + HELLO.replace(b"\n", b"\r\n"),
        HEAD + HELLO,
        BOM_UTF8 + b"\n" + HEAD.replace(b"\r", b"") + HELLO,
        b"HTTP/1.1 200 Connection established\r\n\r\nHTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\n\r\n" + HELLO,
        gzip.compress(HELLO),
        HEAD + gzip.compress(HELLO),
        captured([(1, HELLO)]),
        gzip.compress(captured([(1, HELLO)])),
        BOM_UTF8 + captured([(1, HELLO)]).replace(b"\n", b"\r\n\r\n"),
    ],
    ids=range(10),
)
def test_a_stream_reads_the_same_however_it_was_saved(ssegate, content):
    result = ssegate("inspect", "-", "--output", "openai", content=content)
    assert (result.exit_code, said(result.stdout)) == (0, "你好")
    assert result.stdout.endswith("data: [DONE]\n\n")


@pytest.mark.parametrize("vendor", STREAMS)
def test_the_protocol_is_found_without_a_vendor(verdict, vendor):
    found = verdict(STREAMS[vendor], vendor=None)
    assert (found["vendor"], found["outcome"], found["finish_reason"]) == (vendor, "clean", "tool_calls")


@pytest.mark.parametrize(
    "content", [*STREAMS.values(), invoked(STREAMS["anthropic"])], ids=[*STREAMS, "invoke"]
)
def test_every_protocol_can_be_shown_as_a_messages_stream(ssegate, content):
    result = ssegate("inspect", "-", "--output", "messages", content=content)
    check_order(events := events_in(result.stdout_bytes))
    assert (result.exit_code, events[-2]["delta"]["stop_reason"]) == (0, "tool_use")


@pytest.mark.parametrize("content", STREAMS.values(), ids=STREAMS)
def test_every_protocol_can_be_shown_as_a_gemini_stream(ssegate, content):
    result = ssegate("inspect", "-", "--output", "gemini", content=content)
    [last] = responses_in(result.stdout_bytes)[-1]["candidates"]
    assert (result.exit_code, last["finishReason"]) == (0, "STOP")
    assert "functionCall" in last["content"]["parts"][-1]


def test_every_preset_can_be_named(verdict):
    assert {verdict(b"", vendor.upper())["vendor"] for vendor in PRESETS} == set(PRESETS)


def test_it_asks_when_several_protocols_fit(ssegate):
    result = ssegate("inspect", "-", content=STREAMS["gemini"] + HELLO)
    assert result.exit_code == 2
    assert "openai-compatible, gemini" in result.stderr and "--vendor" in result.stderr


@pytest.mark.parametrize(
    ("content", "boundary", "code"),
    [
        (b"", "completion", "upstream_truncated"),
        (FIRST[:20], "completion", "upstream_truncated"),
        (FIRST, "completion", "upstream_truncated"),
        (gzip.compress(HELLO)[:60], "completion", "upstream_truncated"),
        (b"\x1f\x8b not gzip", "http", "upstream_malformed"),
        (b"<title>Sign in</title>", "http", "upstream_malformed"),
        (b'HTTP/2 429\r\n\r\n{"error":{"code":"slow_down"}}', "http", "slow_down"),
        (FIRST + b"Bad gateway, sorry\n", "framing", "upstream_malformed"),
        (FIRST + b'data: {"a": oops}\n\n', "framing", "upstream_malformed"),
        (
            STREAMS["bedrock"].replace(b"Oslo", b"Rome").replace(b"Hello", b"Jello"),
            "framing",
            "upstream_malformed",
        ),
        (FIRST + sse({"choices": 7}), "protocol", "upstream_malformed"),
        (FIRST + sse({"error": {"code": "overloaded"}}), "protocol", "overloaded"),
    ],
    ids=range(12),
)
def test_a_failure_is_put_down_to_its_boundary(verdict, content, boundary, code):
    found = verdict(content, vendor=None)
    assert (found["error"]["boundary"], found["error"]["code"]) == (boundary, code)
    assert [each["name"] for each in found["boundaries"] if each["status"] == "broken"] == [boundary]


@pytest.mark.parametrize("fault", [b"stray words\n", b'data: {"a": oops}\n\n', sse({"choices": 7})])
def test_a_failure_shows_the_last_event_and_where_reading_stopped(verdict, fault):
    found = verdict(FIRST + fault + END)
    assert found["last_event"] == {"offset": 6, "type": "message", "data": FIRST[6:].decode().strip()}
    assert found["stopped_at"]["offset"] == len(FIRST) + 6 * fault.startswith(b"data")
    assert found["stopped_at"]["after"].startswith(fault.decode().removeprefix("data: "))


@pytest.mark.parametrize(
    ("before", "after", "boundary", "name"),
    [
        (FIRST[:-1] + b"data: ", FIRST[6:] + END, "framing", "missing_blank_line"),
        (FIRST[:-2] + b"data: ", FIRST[6:] + END, "framing", "glued_events"),
        (FIRST + b"data: ", FIRST[6:].replace(b'"a"', b'"\xff"') + END, "utf8", "invalid_utf8"),
        (FIRST + b"data: ", FIRST[6:].replace(b'"a"', rb'"\udc00"') + END, "utf8", "lone_surrogate"),
        (FIRST + b"data: ", chunk(finish="odd")[6:] + DONE, "protocol", "unknown_finish_reason"),
        (FIRST + b"data: ", DONE[6:], "completion", "missing_finish_reason"),
    ],
    ids=range(6),
)
def test_a_repair_has_its_boundary_and_its_offset(verdict, before, after, boundary, name):
    found = verdict(before + after)
    assert (found["outcome"], found[boundary]["status"]) == ("repaired", "repaired")
    assert found[boundary]["repairs"] == [{"name": name, "offset": len(before)}]


def test_a_capture_is_read_with_the_settings_that_it_was_made_with(verdict):
    strict = captured([(1, FIRST + DONE)], reading=Reading(strict=True))
    assert verdict(strict)["completion"]["status"] == "broken"
    assert verdict(captured([(1, FIRST + chunk(finish="stop"))], reading=Reading(choices=2)))["error"]


def test_silences_tell_a_stall_behind_pings_from_a_dead_network(verdict):
    pings = [(1 + n, b": ping\n\n") for n in range(1, 10)]
    found = verdict(captured([(0.5, b": hi\n\n"), (1, FIRST), *pings, (10.5, HELLO)], at=0.25))
    times = {"first_byte": 0.5, "first_output": 1, "duration": 10.5}
    assert found["timing"] == times | {"network_silence": 1, "content_silence": 9.5}
    assert "9.5 s from 1.0 s on, while 9 reads kept" in found["completion"]["findings"][-1]


@pytest.mark.parametrize(("pace", "is_buffered"), [(0, True), (0.01, False)])
def test_output_that_comes_at_once_is_a_sign_of_a_buffering_proxy(verdict, pace, is_buffered):
    found = verdict(captured([*((3 + n * pace, FIRST) for n in range(30)), (4, END)]))
    assert ("30 pieces of output came at once" in found["http"]["findings"][-1]) == is_buffered
    assert found["outcome"] == "clean"


def test_only_a_cut_inside_a_character_is_named_as_one(verdict):
    at = HELLO.index("你".encode())
    assert not verdict(captured([(1, HELLO[:at]), (2, HELLO[at:])]))["utf8"]["findings"]
    [finding] = verdict(captured([(1, HELLO[: at + 2]), (2, HELLO[at + 2 :])]))["utf8"]["findings"]
    assert f"1 cut inside a character, the first at byte {at + 2}" in finding


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        (chunk(reasoning_content="hm") + FIRST + END, []),
        (chunk(finish="content_filter") + DONE, ["filter stopped", "without any output"]),
        (chunk(reasoning_content="hm") + chunk(finish="length") + DONE, ["token limit", "but no text"]),
        (FIRST + END + FIRST, [f"from byte {len(FIRST + END) + len('data: ')}"]),
    ],
    ids=["none", "filtered", "only reasoning", "text after the end"],
)
def test_a_clean_stream_that_lacks_words_says_why(verdict, content, causes):
    found = verdict(content)
    assert found["outcome"] == "clean"
    for cause, finding in zip(causes, found["completion"]["findings"][1:], strict=True):
        assert cause in finding


def test_a_wrong_vendor_is_named_as_the_cause_and_a_right_one_is_not(verdict):
    assert "openai-compatible finds an answer" in verdict(HELLO, "anthropic")["protocol"]["findings"][-1]
    assert verdict(HELLO[:50])["protocol"]["findings"] == ["openai: 0 events with model output"]


def test_a_partial_capture_tells_how_the_whole_stream_fared(verdict):
    repaired = verdict(captured([(1, FIRST)], Ending("partial", 9, repairs={"bare_json": 2})))
    assert (repaired["outcome"], repaired["completion"]["status"]) == ("repaired", "unchecked")
    assert "partial" in repaired["completion"]["findings"][0]
    failed = verdict(captured([(1, FIRST)], Ending("partial", 9, Cause("upstream_malformed", "so"))))
    assert failed["error"] == {"boundary": "completion", "code": "upstream_malformed", "message": "so"}


def test_a_capture_of_version_1_is_read_for_good(ssegate, verdict):
    found = verdict(VERSION_1, vendor=None)
    assert (found["vendor"], found["error"]["code"]) == ("openai", "upstream_network_timeout")
    assert found["framing"]["repairs"] == [{"name": "missing_blank_line", "offset": 71}]
    assert (found["timing"]["first_output"], found["timing"]["network_silence"]) == (0.5, 300)
    assert said(ssegate("inspect", "-", "--output", "openai", content=VERSION_1).stdout) == "你好"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"ssegate_capture": 2, "status": "new"}\nanything', "version 2"),
        (VERSION_1.rsplit(b"\n", 2)[0], "no `end` line"),
        (VERSION_1.replace(b'"at":0.5', b'"at":"soon"'), "line 3"),
        (VERSION_1.replace(b'"at":0.5', b'"at":0.2'), "line 3"),
        (VERSION_1.replace(b'"openai"', b'"novel"'), "novel"),
        (HELLO.decode().encode("utf-16"), "UTF-16"),
        (b"Dear all,\n", "no known framing"),
        (b"HTTP/2 200\r\ncontent-encoding: br\r\n\r\n\x1b3\x00", "compressed with br"),
        (b'{"name": "a-package"}', "none of these protocols"),
    ],
    ids=range(9),
)
def test_an_unusable_file_gets_a_message_that_names_the_cause(ssegate, content, cause):
    result = ssegate("inspect", "-", content=content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.sse"], "No such file"),
        (["-", "--vendor", "antropic"], "`anthropic`"),
        (["-", "--json", "--output", "openai"], "Give one"),
        (["-", "--html", "/missing/page.html"], "cannot be written"),
    ],
)
def test_a_wrong_call_exits_with_2(ssegate, arguments, cause):
    result = ssegate("inspect", *arguments, content=HELLO)
    assert result.exit_code == 2 and cause in result.stderr


@pytest.mark.parametrize("flags", [[], ["--json"], ["--output", "openai"]])
def test_bytes_from_a_stream_never_act_as_terminal_escapes(ssegate, flags):
    body = chunk(ESCAPES) + sse({"error": {"message": ESCAPES}}) + ESCAPES.encode()
    content = captured([(1, body)], headers={"content-type": ESCAPES})
    output = ssegate("inspect", "-", *flags, content=content).stdout_bytes.decode()
    assert not set(output) & set("\x1b\x07\x9b\u202e")
    assert r"\u001b]0;title\u0007\u009b2J\u202e[red]" in output


@pytest.mark.parametrize(
    ("content", "summary"),
    [
        (chunk("a", "stop") + DONE, "the whole answer came, and needed no repair"),
        (chunk("a", "length") + DONE, "the stream is valid, but the answer was stopped early (`length`)"),
        (chunk(finish="stop") + DONE, "the stream is valid, but the answer has no text"),
        (chunk(reasoning_content="a") + DONE, "the stream needed repairs, and the answer has no text"),
        (
            captured([(1, chunk("a"))], Ending("partial", 2)),
            "the stream is valid, but the capture holds only its start",
        ),
    ],
)
def test_only_a_whole_answer_is_called_whole(verdict, content, summary):
    assert verdict(content)["summary"] == summary
