"""Prints what the clients of each API get of odd streams. Either build can run it."""

import json
import random
import re

from app.capture.format import Capture, Ending, Head
from app.capture.frames import frames_of
from app.doctor.apis import NAMED_APIS
from app.doctor.normalized import normalized
from tests.doctor.streams import every_protocol, frame
from tests.support.samples import DONE, sse

ODD_VALUES = [None, True, 0, 2**70, 1.5, "", "text", [], ["text"], {}, {"key": 1}]
ODD_BYTES = [b"", b"\n", b"\r", b"\n\n", b"data: ", b"{", b"}", b'"', b"\\", b"\xff", rb"\ud83d", b"NaN"]
USAGE = {"prompt_tokens": 3, "completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 2}}
LAST_CHUNK = sse({"created": 1, "system_fingerprint": "fp", "choices": [], "usage": USAGE})


def variants(value):
    """`value`, with itself or one thing inside it replaced."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        yield from (value | {name: odd} for name, item in value.items() for odd in variants(item))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], odd, *value[at + 1 :]] for odd in variants(item))


def with_an_odd_value(stream):
    for found in re.finditer(rb"^(?:data: )?(\{.*\})$", stream, re.MULTILINE):
        for variant in variants(json.loads(found[1])):
            yield variant, stream[: found.start(1)] + json.dumps(variant).encode() + stream[found.end(1) :]
    for each in frames_of(stream):
        name = re.search(rb":event-type...([a-zA-Z]+)", stream[each.headers :], re.DOTALL)[1].decode()
        for variant in variants(json.loads(stream[each.payload : each.checksum])):
            if isinstance(variant, dict):
                yield variant, stream[: each.start] + frame(name, **variant) + stream[each.end :]


def with_odd_bytes(stream, count):
    chance = random.Random(0)
    for _ in range(count):
        at, lost, odd = chance.randrange(len(stream)), chance.randrange(4), chance.choice(ODD_BYTES)
        yield (at, lost, odd), stream[:at] + odd + stream[at + lost :]


def results():
    for vendor, stream in every_protocol("Hi", {"a": 1}).items():
        stream = stream.replace(DONE, LAST_CHUNK + DONE)
        for change, body in [*with_an_odd_value(stream), *with_odd_bytes(stream, 100)]:
            capture = Capture(
                Head(status=200), [(0, body[at : at + 99]) for at in range(0, len(body), 99)], Ending("clean")
            )
            for name, api in NAMED_APIS.items():
                output = re.sub(rb'_?(created|_at)":\d{10}', b"", normalized(capture, vendor, api).body)
                yield f"{vendor} {change} on {name} -> {output}"


if __name__ == "__main__":
    print(*results(), sep="\n")
