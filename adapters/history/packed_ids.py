"""Reasoning state inside a tool-call id, the one field that every client sends back.

    <the vendor's id>__sg1_<issuer: 8 hex digits>_<the blocks as JSON, in unpadded base64url>

Users store these ids in their histories: a change to the format needs a new version beside `sg1`.
Nothing is compressed, so a small id cannot unpack to a large one.
"""

import base64
import re
import zlib

import msgspec

from adapters.json_values import Json, encode

MARK = "__sg1_"
PACKED = re.compile(r"([0-9a-f]{8})_([\w-]+)", re.ASCII)

_decode_blocks = msgspec.json.Decoder(list[Json]).decode


def pack(call_id: str, issuer: str, blocks: list[Json]) -> str:
    if not blocks:
        return call_id
    packed = base64.urlsafe_b64encode(encode(blocks)).rstrip(b"=").decode()
    return f"{call_id}{MARK}{_tag(issuer)}_{packed}"


def unpack(call_id: str, *issuers: str) -> tuple[str, list[Json]]:
    """The vendor's id, and the state if it is one of these issuers'. An id that does not unpack is an id."""
    plain, _, rest = call_id.partition(MARK)
    if not (rest and (match := PACKED.fullmatch(rest))):
        return call_id, []
    try:
        blocks = _decode_blocks(base64.urlsafe_b64decode(match[2] + "=="))
    except (ValueError, RecursionError):
        return call_id, []
    return plain, blocks if match[1] in map(_tag, issuers) else []


def packed_json(call_id: str) -> bytes:
    """The text that `unpack` would decode, or none."""
    match = PACKED.fullmatch(call_id.partition(MARK)[2])
    try:
        return base64.urlsafe_b64decode(match[2] + "==") if match else b""
    except ValueError:
        return b""


def _tag(issuer: str) -> str:
    return f"{zlib.crc32(issuer.encode()):08x}"
