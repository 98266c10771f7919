"""Where the frames of an AWS event stream lie, for tools that change their bytes or count them."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from app.framing.aws import CHECKSUM_BYTES, PRELUDE


class Frame(NamedTuple):
    """Offsets in the body. Those of its last frame may lie past its end."""

    start: int
    headers: int
    payload: int
    checksum: int
    end: int


def frames_of(body: bytes) -> Iterator[Frame]:
    """Up to the first frame whose lengths cannot be trusted. A body in any other framing has none."""
    at = 0
    while at + PRELUDE.size <= len(body):
        length, header_length, checksum = PRELUDE.unpack_from(body, at)
        headers, end = at + PRELUDE.size, at + length
        frame = Frame(at, headers, headers + header_length, end - CHECKSUM_BYTES, end)
        if zlib.crc32(body[at : at + 8]) != checksum or frame.payload > frame.checksum:
            return
        yield frame
        at = end


def with_new_checksums(original: bytes, changed: bytes | bytearray) -> bytes:
    """`changed`, with each frame's checksum as right or as wrong as it was in `original`."""
    body = bytearray(changed)
    for frame in frames_of(original):
        covered, stored = slice(frame.start, frame.checksum), original[frame.checksum : frame.end]
        difference = (zlib.crc32(original[covered]) ^ zlib.crc32(changed[covered])).to_bytes(CHECKSUM_BYTES)
        body[frame.checksum : frame.end] = bytes(a ^ b for a, b in zip(stored, difference, strict=False))
    return bytes(body)
