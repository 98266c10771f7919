"""From a file as people save one to a capture: one of ours, or a raw body, with its HTTP head or without."""

import asyncio
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass

from adapters.errors import GatewayError
from app.capture.format import Capture, Cause, Ending, Head, UnreadableFileError, is_capture, lines_of, parse
from app.capture.headers import safe_headers
from app.settings.stream import StreamSettings
from app.upstream.body import Cut, Inflated
from app.upstream.playback import Playback

MAX_BODY_BYTES = StreamSettings().max_response_bytes
GZIP = b"\x1f\x8b"

_HEAD = re.compile(rb"\s*HTTP/[\d.]+ ([1-9]\d\d)[^\n]*(?:\n|\Z)((?:[^\r\n][^\n]*(?:\n|\Z))*+)(?:\r*\n)?")


@dataclass(frozen=True)
class Source:
    capture: Capture
    has_http_head: bool = False

    @property
    def knows_status(self) -> bool:
        return self.has_http_head or self.capture.is_timed

    def in_its_form(self, capture: Capture) -> bytes:
        """`capture`, written the way that this file was, less any compression."""
        if capture.is_timed:
            return b"".join(lines_of(capture))
        headers = "".join(f"{name}: {value}\r\n" for name, value in capture.head.headers.items())
        head = f"HTTP/1.1 {capture.head.status} \r\n{headers}\r\n" if self.has_http_head else ""
        return head.encode() + capture.body


def read_source(content: bytes) -> Source:
    """Raises `UnreadableFileError`."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise UnreadableFileError("it is UTF-16, as PowerShell's `>` writes it. Save it with `curl -o FILE`")
    content, ending = _inflated(content) if content.startswith(GZIP) else (content, Ending("clean"))
    text = content.removeprefix(BOM_UTF8)
    if is_capture(text):
        return Source(parse(text))
    head, at = Head(status=200), 0
    while found := _HEAD.match(text, at):  # Before the last come those of a proxy, or a `100 Continue`.
        fields = (line.partition(":") for line in found[2].decode("latin-1").split("\n"))
        headers = safe_headers({name.strip().lower(): value.strip() for name, _, value in fields})
        head, at = Head(status=int(found[1]), headers=headers), found.end()
    body = text[at:] if at else content
    if body.startswith(GZIP):
        body, ending = _inflated(body)
    return Source(Capture(head, [(0, body)] if body else [], ending, is_timed=False), has_http_head=bool(at))


def _inflated(packed: bytes) -> tuple[bytes, Ending]:
    body = bytearray()

    async def inflate() -> Ending:
        try:
            async for data in Inflated(Playback([(0, packed)]), "gzip"):
                body.extend(data)
                if len(body) > MAX_BODY_BYTES:
                    return Ending("stopped")
        except Cut:
            return Ending("cut")
        except GatewayError as error:
            return Ending("stopped", cause=Cause(error.label, error.message))
        return Ending("clean")

    ending = asyncio.run(inflate())
    return bytes(body), ending
