"""What is worth saying at each boundary, besides its repairs and its error."""

import re
from collections import Counter
from collections.abc import Iterator

from adapters.deltas import CallOpened, Reasoning, Refusal, Text
from app.doctor.examination import Examination
from app.doctor.leaks import of_leak
from app.doctor.protocols import protocols_with_output
from app.doctor.timing import bursts, content_silence

# A pause that a reader of the answer would wonder at.
STALL = 2.0
EARLY_FINISHES = {
    "length": "the model was stopped early, as by a token limit: its text or a call's JSON may be unfinished",
    "content_filter": "the vendor's filter stopped the answer",
}

_OBJECT = re.compile(rb'\{\s*"\w+"')  # With a key, so that no checksum passes for one.


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary(seen: Examination, is_repaired: bool) -> str:
    """The headline. A valid stream may still hold less than the answer that a user looks for."""
    if seen.error:
        return "the answer is not whole"
    if lack := _lack(seen):
        return f"the stream {'needed repairs, and' if is_repaired else 'is valid, but'} {lack}"
    if is_repaired:
        return "the whole answer came, but only with repairs that other clients may not make"
    return "the whole answer came, and needed no repair"


def _lack(seen: Examination) -> str:
    if not seen.normalizer.is_ended:
        return "the capture holds only its start"
    reason = seen.normalizer.finish_reason
    lacks = [f"the answer was stopped early (`{reason}`)"] if reason in EARLY_FINISHES else []
    if seen.leak:
        lacks.append("its tool call came as text")
    elif not seen.normalizer.has_output or _is_only_reasoning(seen):
        lacks.append("has no text" if lacks else "the answer has no text")
    return " and ".join(lacks)


def _is_only_reasoning(seen: Examination) -> bool:
    return seen.delta_kinds & {Reasoning, Text, Refusal, CallOpened} == {Reasoning}


def of_http(seen: Examination, knows_status: bool) -> Iterator[str]:
    head = seen.capture.head
    if not knows_status:
        yield "the file has no status or headers, so 200 is assumed (`curl -i` saves them)"
        return
    yield f"status {head.status}, {head.headers.get('content-type', 'no content type')}"
    if head.status != 200:
        return
    is_stream = len(seen.events) > 1
    signs = []
    if groups := bursts(seen):
        how = f"in {len(groups)} bursts" if len(groups) > 1 else f"at once, after {groups[0][0]:.2f} s"
        signs.append(f"{counted(len(seen.output_times), 'piece')} of output came {how}")
    if is_stream and "content-length" in head.headers:
        signs.append("it has a Content-Length, so its sender held all of it first")
    if is_stream and head.headers.get("content-encoding", "identity") != "identity":
        signs.append("it is compressed, and a compressor holds bytes back")
    if signs:
        way = "".join(
            f" ({name}: {head.headers[name]})" for name in ("server", "via") if name in head.headers
        )
        yield f"signs of a buffering proxy{way}: {'; '.join(signs)}"
    if is_stream and head.headers.get("content-type", "").startswith(("application/json", "text/html")):
        yield "the content type is not a stream's, so a client or proxy may wait for all of it"


def of_utf8(seen: Examination) -> Iterator[str]:
    if splits := seen.split_characters:
        yield (
            f"{counted(len(splits), 'cut')} inside a character, the first at byte {splits[0]:,}: "
            "a client that decodes each read on its own garbles text there"
        )
    body = seen.capture.body
    events = (body[event.start : event.end] for event in seen.events)
    if lost := sum(data.count("\ufffd".encode()) + data.lower().count(rb"\ufffd") for data in events):
        yield f"the upstream itself sent U+FFFD {counted(lost, 'time')}: that text was garbled before it left"


def of_framing(seen: Examination) -> Iterator[str]:
    capture = seen.capture
    size = f"{counted(len(seen.events), 'event')} in {counted(len(capture.body), 'byte')}"
    if not capture.is_timed:
        yield size
        return
    yield f"{size} and {counted(len(capture.reads), 'read')}"
    if split := sum(seen.read_of(event.start + 1) != seen.read_of(event.end) for event in seen.events):
        yield f"{counted(split, 'event')} cut between reads: a client that parses each read gets a JSON error"
    per_read = Counter(seen.read_of(event.end) for event in seen.events)
    if shared := sum(count > 1 for count in per_read.values()):
        yield f"{counted(shared, 'read')} with several events: a client that takes one from each loses words"


def of_protocol(seen: Examination, vendor: str | None) -> Iterator[str]:
    if vendor:
        yield f"{vendor}: {counted(len(seen.output_times), 'event')} with model output"
    is_unread = seen.error and not (seen.output_times or seen.normalizer.has_finish)
    if is_unread and (others := protocols_with_output(seen.capture)):
        yield f"the vendor seems to be wrong: {' or '.join(others)} finds an answer in this body"


def of_completion(seen: Examination) -> Iterator[str]:
    capture = seen.capture
    if seen.normalizer.is_ended:
        yield from _of_finish(seen)
    if seen.leak:
        yield from of_leak(seen.leak)
    if capture.ending.end == "partial":
        later = ", ".join(f"{name} ({count})" for name, count in capture.ending.repairs.items())
        yield "the capture is partial: it holds only the start of the stream" + (
            later and f". The whole stream needed: {later}"
        )
    if not capture.body:
        yield "the body is empty"
    silence = content_silence(seen)
    if silence.seconds >= STALL:
        alive = sum(1e-6 < at - silence.start < silence.seconds - 1e-6 for at, _ in capture.reads)
        meanwhile = f"{counted(alive, 'read')} kept the connection alive" if alive else "no bytes came"
        yield f"no model output for {silence.seconds:.1f} s from {silence.start:.1f} s on, while {meanwhile}"


def _of_finish(seen: Examination) -> Iterator[str]:
    normalizer, usage = seen.normalizer, seen.normalizer.usage
    tokens = f", {usage.prompt_tokens:,} tokens in and {usage.completion_tokens:,} out" if usage else ""
    yield f"finished with `{normalizer.finish_reason}`{tokens}"
    if normalizer.finish_reason in EARLY_FINISHES:
        yield EARLY_FINISHES[normalizer.finish_reason]
    if not normalizer.has_output:
        yield "the answer is empty: the upstream finished it without any output"
    elif _is_only_reasoning(seen):
        yield "the answer has reasoning but no text: a client that shows only `content` shows nothing"
    if seen.events and (unread := _OBJECT.search(seen.capture.body, seen.events[-1].end)):
        yield f"more JSON follows the end of the answer, from byte {unread.start():,}, and is not read"
