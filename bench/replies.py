"""What the upstream sends, and what a client must then have."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from itertools import cycle

from bench.wire import WIRES, openai_chunk, openai_closing

STAMP = re.compile(rb"@(\d+)@")  # When a paced event was sent. It is no part of the expected text.
PACE = 0.02
SMALL_READ = 1000
OPENAI = WIRES["openai"]


@dataclass(frozen=True)
class Reply:
    protocol: str
    packets: Callable[[], AsyncIterator[bytes]]
    text: bytes = b""
    arguments: bytes = b""


def now_us() -> int:
    return time.monotonic_ns() // 1000


def http_chunks(*pieces: bytes) -> bytes:
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)


def words(count: int) -> list[bytes]:
    """No two are alike, so that a lost, doubled or moved event shows."""
    return [f"流{number} ".encode() for number in range(count)]


def paced(protocol: str, events: int) -> Reply:
    """A live model: each event in a packet of its own."""
    wire, texts = WIRES[protocol], words(events)

    async def packets() -> AsyncIterator[bytes]:
        yield http_chunks(wire.opening)
        for text in texts:
            yield http_chunks(wire.text % (b"%b@%d@" % (text, now_us())))
            await asyncio.sleep(PACE)
        yield http_chunks(wire.closing)

    return Reply(protocol, packets, b"".join(texts))


def held(protocol: str, release: asyncio.Event) -> Reply:
    """A model that thinks: one event, then silence until `release`."""
    wire, (first, second) = WIRES[protocol], words(2)

    async def packets() -> AsyncIterator[bytes]:
        yield http_chunks(wire.opening, wire.text % first)
        await release.wait()
        yield http_chunks(wire.text % second, wire.closing)

    return Reply(protocol, packets, first + second)


def after_thinking(protocol: str, seconds: float) -> Reply:
    """A short answer, from a model that takes a while to begin."""
    wire, texts = WIRES[protocol], words(5)

    async def packets() -> AsyncIterator[bytes]:
        yield http_chunks(wire.opening)
        await asyncio.sleep(seconds)
        yield http_chunks(*(wire.text % text for text in texts), wire.closing)

    return Reply(protocol, packets, b"".join(texts))


def burst(protocol: str, events: int) -> Reply:
    """A very fast model: all the events at once."""
    wire, texts = WIRES[protocol], words(events)
    packets = _at_once(wire.opening, (wire.text % text for text in texts), wire.closing)
    return Reply(protocol, packets, b"".join(texts))


def one_event(size: int) -> Reply:
    text = b"x" * size
    return Reply("openai", _at_once(OPENAI.opening, [OPENAI.text % text], OPENAI.closing), text)


def one_event_in_small_reads(size: int) -> Reply:
    text = b"x" * size
    body = OPENAI.opening + OPENAI.text % text + OPENAI.closing

    async def packets() -> AsyncIterator[bytes]:
        for start in range(0, len(body), SMALL_READ):
            yield http_chunks(body[start : start + SMALL_READ])
            await asyncio.sleep(0.001)  # Or the gateway would read many packets at once.

    return Reply("openai", packets, text)


def tool_call(fragments: int) -> Reply:
    """Arguments that arrive three characters at a time."""

    def event(arguments: str, **header: object) -> bytes:
        function = {"name": "save", "arguments": arguments} if header else {"arguments": arguments}
        return openai_chunk({"tool_calls": [{"index": 0, **header, "function": function}]})

    arguments = ('{"rows":[' + '"ab",' * (fragments * 3 // 5) + "0]}").encode()
    events = (event(arguments[start : start + 3].decode()) for start in range(0, len(arguments), 3))
    opening = OPENAI.opening + event("", id="call_1", type="function")
    return Reply("openai", _at_once(opening, events, openai_closing("tool_calls")), arguments=arguments)


FAULTS: list[Callable[[bytes], bytes]] = [
    lambda event: event.removesuffix(b"\n"),
    lambda event: b"data: " + event,
    lambda event: event.removeprefix(b"data: "),
    lambda event: event.replace(b'"choices":', b'\n"choices":'),
    lambda event: event.replace(b'"logprobs":null', b'"logprobs":null,"score":NaN'),
]


def broken_events(events: int) -> Reply:
    """Each needs a repair, of one kind after another."""
    texts = words(events)
    broken = (fault(OPENAI.text % text) for text, fault in zip(texts, cycle(FAULTS)))
    return Reply("openai", _at_once(OPENAI.opening, broken, OPENAI.closing), b"".join(texts))


def glued_events(events: int) -> Reply:
    """All on one line."""
    texts = words(events)
    glued = ((OPENAI.text % text).rstrip() for text in texts)
    return Reply("openai", _at_once(OPENAI.opening, glued, b"\n\n" + OPENAI.closing), b"".join(texts))


def comments(lines: int) -> Reply:
    """As many lines as can be, and no event in them."""
    [text] = words(1)
    return Reply(
        "openai", _at_once(OPENAI.opening, [b":\n" * lines, OPENAI.text % text], OPENAI.closing), text
    )


def raw_newlines(lines: int) -> Reply:
    """One event, whose text runs on over that many lines."""
    text = b"\n".join(words(lines))
    return Reply("openai", _at_once(OPENAI.opening, [OPENAI.text % text], OPENAI.closing), text)


def _at_once(opening: bytes, events: Iterable[bytes], closing: bytes) -> Callable[[], AsyncIterator[bytes]]:
    ready = [http_chunks(opening), http_chunks(*events), http_chunks(closing)]

    async def packets() -> AsyncIterator[bytes]:
        for packet in ready:
            yield packet

    return packets
