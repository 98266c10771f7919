"""A copy of a capture that keeps its structure, lengths, cuts and times, and none of what was said."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, pairwise

from msgspec import structs

from app.capture.format import Capture
from app.capture.frames import Frame, frames_of, with_new_checksums
from app.capture.headers import OF_THE_BODY
from app.capture.masker import Masker
from app.capture.masks import mask_text
from app.capture.values import mask_message
from app.framing.aws import VALUE_SIZES

FRAME_LABELS = (b":event-type", b":message-type", b":content-type", b":exception-type", b":error-code")
CHUNK = re.compile(rb'"bytes": ?"((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)"')


def redacted(capture: Capture, pause: Callable[[], object] = lambda: None) -> Capture:
    """`pause` is called after each event, so that a thread can give way to others."""
    headers = {
        name: value if name in OF_THE_BODY else "x" * len(value)
        for name, value in capture.head.headers.items()
    }
    head = structs.replace(capture.head, headers=headers, redacted=True)
    return replace(capture.with_body(_mask_body(capture.body, pause)), head=head)


def _mask_body(body: bytes, pause: Callable[[], object]) -> bytes:
    masker, at = Masker(body, pause), 0
    for frame in frames_of(body):
        masker.masked[frame.start : frame.payload] = body[frame.start : frame.headers] + _headers(body, frame)
        masker.mask(frame.payload, min(frame.checksum, len(body)))
        at = frame.end
    if at or body.startswith(b"\0"):  # Past a frame with wrong lengths, nothing is known.
        masker.masked[at:] = mask_text(body[at:])
    else:
        masker.mask(0, len(body))
    masker.close()
    _mask_chunks(body, masker.masked, pause)
    return with_new_checksums(body, masker.masked)


def _mask_chunks(body: bytes, masked: bytearray, pause: Callable[[], object]) -> None:
    """Bedrock wraps each of Claude's own events in base64. Masked inside that, they can still be read."""
    frames = (frame for frame in frames_of(body) if b"chunk" in body[frame.headers : frame.payload])
    chunks = [found for frame in frames if (found := CHUNK.search(body, frame.payload, frame.checksum))]
    events = [b64decode(chunk[1]) for chunk in chunks]
    spans = list(pairwise(accumulate(map(len, events), initial=0)))
    inner = Masker(b"".join(events), pause)
    for start, end in spans:
        inner.mask(start, end)
    inner.close()
    for chunk, (start, end) in zip(chunks, spans, strict=True):
        masked[chunk.start(1) : chunk.end(1)] = b64encode(inner.masked[start:end])


def _headers(body: bytes, frame: Frame) -> bytes:
    headers, masked = body[frame.headers : frame.payload], bytearray()
    try:
        while (at := len(masked)) < len(headers):
            start = at + headers[at] + 2
            name, size = headers[at + 1 : start - 1], VALUE_SIZES[headers[start - 1]]
            if size is None:
                size, start = int.from_bytes(headers[start : start + 2]), start + 2
            value = headers[start : start + size]
            masked += headers[at:start] + (value if name in FRAME_LABELS else mask_message(value))
    except LookupError:
        return bytes(masked).ljust(len(headers), b"\xff")  # As unreadable as they were.
    return bytes(masked)
