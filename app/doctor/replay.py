"""Serves a capture to any request, through the same `Playback` as the demo upstream."""

import asyncio
import signal
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import uvicorn
from starlette.types import Receive, Scope, Send

from app.capture.format import Capture
from app.capture.frames import frames_of
from app.framing.detect import visible_start
from app.upstream.body import Cut
from app.upstream.playback import Playback, Read
from app.upstream.reply import PRINTABLE

BYTE_PAUSE = 0.001  # Without one, the network would join the bytes again.
FOREVER = 1e9
PASSED_HEADERS = ("content-type", "retry-after", "retry-after-ms")


@dataclass(frozen=True)
class Faults:
    bytewise: bool = False
    cut_at: int | None = None
    stall: float = 0


def playback_of(capture: Capture, faults: Faults) -> Playback:
    ending, is_cut = capture.ending, faults.cut_at is not None
    stall_at = len(capture.body) // 2 if faults.stall else len(capture.body)
    before, after = _split(capture.reads, stall_at if faults.cut_at is None else faults.cut_at)
    if is_cut:
        after = [(before[-1][0] if before else capture.head.at, b"")]
    else:  # Where the gateway gave up waiting, the upstream had not hung up.
        after.append((FOREVER if ending.end == "stopped" and ending.cause else ending.at, b""))
    reads = [*before, *((at + faults.stall, data) for at, data in after)]
    return Playback(
        _bytewise(reads) if faults.bytewise else reads, is_cut or ending.end in ("cut", "partial")
    )


def _split(reads: list[Read], offset: int) -> tuple[list[Read], list[Read]]:
    """The reads before and after a byte. If it lies inside one, that becomes two."""
    for number, (at, data) in enumerate(reads):
        if offset < len(data):
            return [*reads[:number], (at, data[:offset])], [(at, data[offset:]), *reads[number + 1 :]]
        offset -= len(data)
    return reads, []


def _bytewise(reads: Iterable[Read]) -> Iterator[Read]:
    """Each byte delays all that follows, so pauses keep their length."""
    delay = 0.0
    for at, data in reads:
        for offset in range(max(len(data), 1)):
            yield at + (delay := delay + BYTE_PAUSE), data[offset : offset + 1]


def _headers(capture: Capture) -> dict[str, str]:
    if any(frames_of(capture.body)):
        usual = "application/vnd.amazon.eventstream"
    else:
        by_start = {b"{": "application/x-ndjson", b"[": "application/json"}
        usual = by_start.get((visible_start(capture.body) or b"")[:1], "text/event-stream")
    headers = {"content-type": usual} | capture.head.headers
    return {name: headers[name] for name in PASSED_HEADERS if PRINTABLE.fullmatch(headers.get(name, ""))}


def serve(capture: Capture, faults: Faults, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM."""
    start = {"type": "http.response.start", "status": min(capture.head.status, 599)}
    headers = [(name.encode(), value.encode()) for name, value in _headers(capture).items()]

    async def play(send: Send) -> None:
        body = playback_of(capture, faults)
        await asyncio.sleep(capture.head.at)
        await send(start | {"headers": headers})
        with suppress(Cut):  # uvicorn breaks the connection of a response that is left unfinished.
            async for data in body:
                await send({"type": "http.response.body", "body": data, "more_body": True})
            await send({"type": "http.response.body"})

    async def respond(_: Scope, receive: Receive, send: Send) -> None:
        while (await receive()).get("more_body"):
            pass
        racing = [asyncio.ensure_future(step) for step in (play(send), receive())]  # The client may leave.
        await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
        for task in racing:
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # uvicorn raises it again once it has stopped.
    config = uvicorn.Config(
        respond, ws="none", lifespan="off", log_level="critical", timeout_graceful_shutdown=0
    )
    uvicorn.Server(config).run([listener])
