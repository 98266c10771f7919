"""Reads a request's body, within the limits on its size and on the time that it may take."""

from collections.abc import Mapping

from starlette.types import Receive

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json, load
from app.errors import client_left
from app.offload import offload
from app.relay.cancel_scope import CancelScope
from app.relay.clock import CLOCK
from app.server.body_budget import Hold
from app.server.large_json import load_in_steps
from app.settings.server import ServerSettings

BOM = b"\xef\xbb\xbf"


async def read_json(receive: Receive, headers: Mapping[str, str], limits: ServerSettings, hold: Hold) -> Json:
    """The body's bytes are added to `hold`, which the caller releases."""
    if (announced := float(headers.get("content-length", 0))) > limits.max_request_bytes:
        raise _too_large(limits)
    hold.check_room(announced, limits)
    if headers.get("content-encoding", "").lower() not in ("", "identity"):
        raise GatewayError(415, "unsupported_media_type", "Send the body without a `Content-Encoding`.")
    scope = CancelScope()
    timer = CLOCK.call_at(CLOCK.now() + limits.request_timeout, lambda: scope.cancel(too_slow(limits)))
    try:
        with scope:
            content = await _read(receive, limits, hold)
    finally:
        timer.cancel()
    try:
        content = content.removeprefix(BOM)
        body = await offload(load_in_steps, content) if hold.is_large() else load(content)
    except ValueError as error:
        raise RequestError(f"The body is not usable JSON: {error}.", code="invalid_json") from None
    if not isinstance(body, dict):
        raise RequestError("The body must be a JSON object.", code="invalid_json")
    return body


async def _read(receive: Receive, limits: ServerSettings, hold: Hold) -> bytes:
    pieces, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise client_left()
        pieces.append(message["body"])
        size += len(message["body"])
        if size > limits.max_request_bytes:
            raise _too_large(limits)
        hold.add(len(message["body"]), limits)
        if not message["more_body"]:
            return b"".join(pieces)


def _too_large(limits: ServerSettings) -> GatewayError:
    message = f"The request is larger than {limits.max_request_bytes} bytes (`server.max_request_bytes`)."
    return GatewayError(413, "request_too_large", message)


def too_slow(limits: ServerSettings) -> GatewayError:
    message = f"The request did not arrive within {limits.request_timeout:g} s (`server.request_timeout`)."
    return GatewayError(408, "request_timeout", message, headers={"connection": "close"})
