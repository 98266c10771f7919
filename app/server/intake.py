"""Reads a request's body, within the limits on its size, on what it holds and on the time that it takes."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from starlette.types import Receive

from adapters.errors import GatewayError, RequestError
from adapters.history.packed_ids import MARK, packed_json
from adapters.json_text import bytes_in_wide_strings, count_values
from adapters.json_values import Json, load
from app.errors import client_left
from app.offload import LARGE_BODY_BYTES, offload_if
from app.relay.cancel_scope import CancelScope
from app.relay.clock import CLOCK
from app.server.room import Seat
from app.settings.server import ServerSettings

WIDE_BYTES = 16 * 2**20  # The limit on bytes in strings that hold an emoji is never lower than this.
USUAL_MOST_BYTES: int = ServerSettings.model_fields["max_request_bytes"].default
# Bytes and JSON values both take memory, so the shares of their two limits that a body uses may add up to no
# more than this.
BOTH_LIMITS = 1.2
LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")

_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


async def read_json(pieces: list[bytes], limits: ServerSettings, is_large: bool) -> Json:
    try:
        body = await offload_if(is_large, decode_body, pieces, limits)
    except ValueError as error:
        raise RequestError(f"The body is not usable JSON: {error}.", code="invalid_json") from None
    if not isinstance(body, dict):
        raise RequestError("The body must be a JSON object.", code="invalid_json")
    return body


async def read_body(
    receive: Receive, headers: Mapping[str, str], limits: ServerSettings, seat: Seat, has_arrived: bool
) -> list[bytes]:
    """Counts the body's bytes in `seat`. `has_arrived` says that all have come, so no timeout is needed."""
    if headers.get("content-encoding", "").lower() not in ("", "identity"):
        raise GatewayError(415, "unsupported_media_type", "Send the body without a `Content-Encoding`.")
    if has_arrived:
        return await _read(receive, limits, seat)
    if (announced := float(headers.get("content-length", 0))) > limits.max_request_bytes:
        raise _too_large(limits)
    seat.check_room(announced, limits)
    scope = CancelScope()
    timer = CLOCK.call_at(CLOCK.now() + limits.request_timeout, lambda: scope.cancel(too_slow(limits)))
    try:
        with scope:
            return await _read(receive, limits, seat)
    finally:
        timer.cancel()


async def _read(receive: Receive, limits: ServerSettings, seat: Seat) -> list[bytes]:
    pieces, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise client_left()
        pieces.append(message["body"])
        size += len(message["body"])
        if size > limits.max_request_bytes:
            raise _too_large(limits)
        seat.add(len(message["body"]), limits)
        if not message["more_body"]:
            return pieces


def decode_body(pieces: list[bytes], limits: ServerSettings) -> Any:
    """Raises ValueError or a 413. `pieces` is emptied, so that the bytes are not held twice."""
    content = b"".join(pieces).removeprefix(BOM_UTF8)
    pieces.clear()
    if b"\0" in content[:4]:  # UTF-16, which is how PowerShell saves a file.
        content = content.decode(json.detect_encoding(content)).encode()
    if len(content) < 2 * limits.max_request_values:  # A value takes two bytes, with its comma.
        return load_in_steps(content) if len(content) > LARGE_BODY_BYTES else load(content)
    # A small value takes a hundred times its bytes once it is decoded, so they are counted first.
    most = _most_values(len(content), limits)
    room = _room_after(content, most, most)
    _check_wide_strings(content, max(limits.max_request_bytes // 4, WIDE_BYTES))
    body = load_in_steps(content)
    del content
    for text in _json_in_strings(body):
        room = _room_after(text, room + 1, most)  # Its string has been counted as one value.
    return body


def _most_values(size: int, limits: ServerSettings) -> int:
    share_of_bytes = size / max(limits.max_request_bytes, USUAL_MOST_BYTES)
    return round(limits.max_request_values * min(1, BOTH_LIMITS - share_of_bytes))


def _room_after(text: bytes, room: int, most: int) -> int:
    if (room := room - count_values(text, room)) < 0:
        message = (
            f"The request has more than {most} JSON values, the limit for one of its size "
            "(`server.max_request_values`)."
        )
        raise GatewayError(413, "request_too_large", message)
    return room


def _check_wide_strings(content: bytes, limit: int) -> None:
    if len(content) > limit and bytes_in_wide_strings(content) > limit:
        message = (
            f"The request has more than {limit} bytes in strings that hold an emoji, or another character "
            "beyond U+FFFF. They may have a quarter of `server.max_request_bytes`."
        )
        raise GatewayError(413, "request_too_large", message)


def _json_in_strings(value: Any, name: str = "") -> Iterator[bytes]:
    """The strings that hold JSON which an adapter will decode: calls' arguments, and state packed in ids."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _json_in_strings(member, key)
    elif isinstance(value, list):
        for member in value:
            yield from _json_in_strings(member)
    elif isinstance(value, str) and (name == "arguments" or MARK in value):
        yield value.encode() if name == "arguments" else packed_json(value)


def load_in_steps(content: bytes) -> Any:
    """Decodes like `load`, but message by message. One long call would hold the GIL and stall the loop."""
    with suppress(ValueError, RecursionError):
        return {name: _load_field(field) for name, field in _split_object(content).items()}
    return load(content)  # It replaces lone surrogates, or says what is wrong.


def _load_field(field: msgspec.Raw) -> Any:
    if LIST_OF_OBJECTS.match(field):
        return [load(member, depth=2) for member in _split_list(field)]
    return load(field, depth=1)


def _too_large(limits: ServerSettings) -> GatewayError:
    message = f"The request is larger than {limits.max_request_bytes} bytes (`server.max_request_bytes`)."
    return GatewayError(413, "request_too_large", message)


def too_slow(limits: ServerSettings) -> GatewayError:
    message = f"The request did not arrive within {limits.request_timeout:g} s (`server.request_timeout`)."
    return GatewayError(408, "request_timeout", message, headers={"connection": "close"})
