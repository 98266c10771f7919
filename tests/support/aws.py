"""Frames of an AWS event stream, with headers that are strings."""

import struct
import zlib


def encode_frame(headers, payload):
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name, 7, len(value)) + value
        for name, value in ((name.encode(), value.encode()) for name, value in headers.items())
    )
    lengths = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    frame = lengths + zlib.crc32(lengths).to_bytes(4) + head + payload
    return frame + zlib.crc32(frame).to_bytes(4)
