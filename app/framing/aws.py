"""AWS event streams: binary frames, each with a checksum of its lengths and one of the whole.

u32 length | u32 length of the headers | u32 CRC32 | headers | payload | u32 CRC32
"""

import struct
import zlib
from collections.abc import Iterator

from adapters.errors import malformed
from app.framing.events import Event, event_too_large
from app.framing.json_events import json_event
from app.repairs import Repairs

PRELUDE = struct.Struct(">III")
CHECKSUM_BYTES = 4
STRING = 7
# By a header's type. Bytes and strings give their own size.
VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 6: None, STRING: None, 8: 8, 9: 16}


class AwsParser:
    def __init__(self, repairs: Repairs, max_event_bytes: int) -> None:
        self._repairs = repairs
        self._limit = max_event_bytes
        self._held = bytearray()

    @property
    def is_mid_event(self) -> bool:
        return bool(self._held)

    def feed(self, data: bytes) -> Iterator[Event]:
        held = self._held
        held += data
        while len(held) >= PRELUDE.size:
            length, header_length, checksum = PRELUDE.unpack_from(held)
            payload_start = PRELUDE.size + header_length
            if zlib.crc32(held[:8]) != checksum or payload_start + CHECKSUM_BYTES > length:
                raise malformed("a frame's lengths do not match their checksum")
            if length > self._limit:
                raise event_too_large(self._limit)
            if len(held) < length:
                return
            frame = bytes(held[:length])
            del held[:length]
            if zlib.crc32(frame[:-CHECKSUM_BYTES]) != int.from_bytes(frame[-CHECKSUM_BYTES:]):
                raise malformed("a frame does not match its checksum")
            headers = _read_headers(frame[PRELUDE.size : payload_start])
            yield self._event(headers, frame[payload_start:-CHECKSUM_BYTES])

    def close(self) -> Iterator[Event]:
        return iter(())

    def _event(self, headers: dict[str, str], payload: bytes) -> Event:
        if not (kind := headers.get(":exception-type") or headers.get(":error-code")):
            is_failure = headers.get(":message-type", "event") != "event"
            name = "error" if is_failure else headers.get(":event-type", "message")
            return json_event(name, payload.strip() or b"{}", self._repairs)
        fields = json_event("error", payload, Repairs()).json
        message = headers.get(":error-message") or payload.decode(errors="replace") or kind
        return Event("error", payload, (fields or {"message": message}) | {"type": kind})


def _read_headers(data: bytes) -> dict[str, str]:
    """Those that are strings."""
    headers, at = {}, 0
    try:
        while at < len(data):
            name_end = at + 1 + data[at]
            name, kind, start = data[at + 1 : name_end], data[name_end], name_end + 1
            if (size := VALUE_SIZES[kind]) is None:
                size, start = data[start] << 8 | data[start + 1], start + 2
            if (at := start + size) > len(data):
                raise IndexError
            if kind == STRING:
                headers[name.decode(errors="replace")] = data[start:at].decode(errors="replace")
    except LookupError:
        raise malformed("a frame's headers cannot be read") from None
    return headers
