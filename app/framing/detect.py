"""The status and the first bytes decide what a body is, since Content-Type is often wrong."""

import html
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from adapters.base import Framing
from adapters.errors import UpstreamError, malformed, upstream_error
from adapters.replies.vendor_errors import vendor_error
from app.framing.aws import AwsParser
from app.framing.events import Event, Framer, is_too_deep
from app.framing.json_events import json_event
from app.framing.json_sequence import ArrayParser, NdjsonParser
from app.framing.sse import SseParser
from app.repairs import Repairs

MAX_ERROR_BYTES = 64 * 1024


def choose_framer(
    opening: bytes, status: int, framing: Framing, repairs: Repairs, max_event_bytes: int
) -> Framer:
    """`opening` is what `visible_start` left of the first bytes."""
    if status != 200 or opening.startswith(b"<"):
        return ErrorBody(status)
    if framing == "aws-event-stream" and opening < b"\t":  # A frame begins with a binary length, not text.
        return AwsParser(repairs, max_event_bytes)
    if opening.startswith(b"["):
        return ArrayParser(repairs, max_event_bytes)
    if opening.startswith(b"{") and framing != "sse":
        return NdjsonParser(repairs, max_event_bytes)
    return SseParser(repairs, max_event_bytes)


def visible_start(data: bytes) -> bytes | None:
    """The bytes after one BOM and any blank lines, or None while more are needed to tell."""
    return None if BOM_UTF8.startswith(data) else data.removeprefix(BOM_UTF8).lstrip() or None


class ErrorBody:
    """Reads the start of a body that cannot be an answer, to say what it is instead."""

    is_mid_event = False

    def __init__(self, status: int, expected: str = "a stream") -> None:
        self._status = status
        self._expected = expected
        self._body = bytearray()

    def feed(self, data: bytes) -> Iterator[Event]:
        self._body += data
        return self.close() if len(self._body) >= MAX_ERROR_BYTES else iter(())

    def close(self) -> Iterator[Event]:
        raise self._error(bytes(self._body[:MAX_ERROR_BYTES]).strip())

    def _error(self, body: bytes) -> UpstreamError:
        if 300 <= self._status < 400:
            message = f"it answered with a redirect ({self._status}), which is not followed: check `base_url`"
            return upstream_error("upstream_unreachable", message)
        if self._status < 400:
            return malformed(
                f"it answered {self._status} with {_describe(body)} in place of {self._expected}"
            )
        # The object may be wrapped: in an array by Google, in an SSE event by DashScope.
        wrapped = re.search(rb"(?:\A\[?\s*|^data: ?)(\{.*\})", body, re.DOTALL | re.MULTILINE)
        event = json_event("error", wrapped[1], Repairs()) if wrapped else None
        payload = event.json if event and not is_too_deep(event) else None
        return vendor_error(
            payload or f"status {self._status} with {_describe(body)}", min(self._status, 599)
        )


def _describe(body: bytes) -> str:
    """Nothing is shortened here: a cut could split a key, which redaction would then miss."""
    text = body.decode(errors="replace")
    if not text.startswith("<"):
        return f"the text {text!r}" if text else "an empty body"
    title = re.search(r"<title[^<>]*>([^<]+)", text, re.IGNORECASE)
    return f"an HTML page titled {html.unescape(title[1]).strip()!r}" if title else "an HTML page"
