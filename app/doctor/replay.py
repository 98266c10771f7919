"""Serves a capture to any request, through the same `Playback` as the demo upstream."""

import asyncio
import signal
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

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


async def serve(capture: Capture, faults: Faults, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM."""

    async def respond(request: web.BaseRequest) -> web.StreamResponse:
        await request.release()
        body = playback_of(capture, faults)
        await asyncio.sleep(capture.head.at)
        response = web.StreamResponse(status=capture.head.status, headers=_headers(capture))
        with suppress(ConnectionError):
            await response.prepare(request)
            try:
                async for data in body:
                    await response.write(data)
            except Cut:
                if request.transport:
                    request.transport.close()
        return response

    runner = web.ServerRunner(web.Server(respond, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    await runner.cleanup()
