"""Upstreams that play scripts to the gateway's own HTTP parser, through its socket callback."""

import asyncio
import json
from dataclasses import dataclass
from functools import cached_property

import httpx

from app.errors import unreachable
from app.upstream.transport.response import Ending, Response
from tests.support.upstream import CUT, FOR_EVER

HEAD = object()  # The step at which the headers are sent. Without one, they come first.
REFUSED = object()  # A step at which the connection turns out never to have been made.


@dataclass(eq=False)
class Sent:
    """A request as an upstream got it, and what became of its connection."""

    upstream: str
    body: bytes
    headers: httpx.Headers
    at: float
    heard_at: float  # When the gateway last got bytes.
    longest_silence: float = 0
    ended_at: float | None = None
    was_left: bool = False  # The gateway hung up before the script had ended.

    @cached_property
    def json(self):
        return json.loads(self.body)


class Network(httpx.AsyncBaseTransport):
    """Set `respond` to a function from a `Sent` to a `Script`. An upstream's host name is its name."""

    def __init__(self):
        self.requests = []
        self.respond = None

    async def handle_async_request(self, request):
        loop = asyncio.get_running_loop()
        sent = Sent(request.url.host, request.read(), request.headers, loop.time(), loop.time())
        self.requests.append(sent)
        socket = Socket(loop, sent, self.respond(sent))
        response = socket.response
        try:
            await response.begin()
        except BaseException:
            response.close()
            if socket.was_refused:
                raise unreachable("cannot connect") from None
            raise
        return response.for_httpx()


class Socket:
    def __init__(self, loop, sent, script):
        self.response = Response(self, self._on_end)
        self.was_refused = False
        self._loop, self._sent, self._script = loop, sent, script
        steps = list(script.steps)
        self._steps = iter(steps if HEAD in steps or REFUSED in steps else [HEAD, *steps])
        self._is_paused = self._has_played = False
        self._timer = loop.call_later(0, self._play)

    def pause_reading(self):
        self._is_paused = True

    def resume_reading(self):
        if self._is_paused:
            self._is_paused, self._sent.heard_at = False, self._loop.time()
            self._timer = self._timer or self._loop.call_later(0, self._play)

    def _play(self):
        """All the bytes between two pauses arrive in one read."""
        self._timer, data, step = None, b"", None
        if self._is_paused:
            return
        for step in self._steps:
            if step is HEAD:
                headers = {"transfer-encoding": "chunked"} | self._script.headers
                lines = [f"HTTP/1.1 {self._script.status} X", *(f"{k}: {v}" for k, v in headers.items())]
                data += "\r\n".join([*lines, "", ""]).encode()
            elif isinstance(step, bytes):
                data += b"%x\r\n%b\r\n" % (len(step), step) if step else b""
            else:
                break
        else:
            data, step = data + b"0\r\n\r\n", None
        self._has_played = step in (None, CUT, REFUSED)
        if data:
            self._note_silence()
            self.response.feed(data)
        if step in (CUT, REFUSED):
            self.was_refused = step is REFUSED
            self.response.end(Ending.CUT)
        elif step not in (None, FOR_EVER) and self._sent.ended_at is None:
            self._timer = self._loop.call_later(step, self._play)

    def _note_silence(self):
        sent, now = self._sent, self._loop.time()
        sent.longest_silence, sent.heard_at = max(sent.longest_silence, now - sent.heard_at), now

    def _on_end(self, _):
        self._note_silence()
        self._sent.ended_at, self._sent.was_left = self._loop.time(), not self._has_played
        if self._timer:
            self._timer.cancel()
