"""What is particular to stored answers on /v1/responses."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

from msgspec import Struct

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json, decode, encode
from adapters.request import Request
from app.apis.base import Writer, checked
from app.apis.responses import ResponsesApi
from app.apis.responses.writer import ResponsesWriter
from app.resume.cursor import Cursor
from app.resume.errors import not_found
from app.resume.frames import ANSWER_ID, END, KEEPALIVE, data_of, start_of_last


class Mode(Struct):
    background: bool | None = None
    stream: bool | None = None


class StoredResponsesApi(ResponsesApi):
    def accept(self, body: Json, headers: Mapping[str, str], request_id: str) -> tuple[Request, Writer]:
        if is_background := bool(checked(body, Mode).background):
            body = body | {"background": None, "stream": True}  # Any reader may ask for its events.
        request, writer = super().accept(body, headers, request_id)
        assert isinstance(writer, ResponsesWriter)
        writer.for_storing(is_background)
        return request, writer


def answer_of(response_id: str) -> str:
    """Raises a 404."""
    if not (found := re.fullmatch(f"resp_({ANSWER_ID})", response_id)):
        raise not_found()
    return found[1]


def read_query(query: bytes) -> tuple[bool, int]:
    """Whether a GET asks for a stream, and how many events it has had."""
    fields = dict(parse_qsl(query.decode("latin-1")))
    stream, after = fields.get("stream", "false").lower(), fields.get("starting_after", "-1")
    if stream not in ("true", "false", "1", "0"):
        raise RequestError("Invalid `stream`: It must be true or false.", "stream")
    if not re.fullmatch("-1|[0-9]{1,12}", after):
        raise RequestError("Invalid `starting_after`: It must be a `sequence_number`.", "starting_after")
    return stream in ("true", "1"), int(after) + 1


async def response_at(cursor: Cursor, piece: bytes = b"") -> bytes:
    """The response in the cursor's next event, of which `piece` has been read."""
    frame = bytearray(piece)
    while END not in frame[-len(piece) - 1 :]:
        if cursor.has_ended:
            raise not_found()
        frame += (piece := await cursor.read())
    return encode(decode(data_of(bytes(frame)))["response"])


def failure(cursor: Cursor, error: GatewayError, last_events: bytes) -> bytes:
    """The last events of a stream whose own writer cannot give them."""
    writer = ResponsesWriter(cursor.answer, {"model": cursor.head.model}, {})
    writer.for_storing(cursor.head.is_background)
    while last_events.endswith(KEEPALIVE):
        last_events = last_events.removesuffix(KEEPALIVE)
    if last := data_of(last_events[start_of_last(last_events) :]):
        writer.take_over(cursor.head.created, decode(last)["sequence_number"] + 1)
    return writer.fail(error)


def failed_response(cursor: Cursor, error: GatewayError) -> bytes:
    frames = failure(cursor, error, b"")
    return encode(decode(data_of(frames[start_of_last(frames) :]))["response"])
