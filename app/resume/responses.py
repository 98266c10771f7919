"""What differs between the client APIs when an answer is stored. Nearly all of it is about /v1/responses."""

from collections.abc import Mapping

from msgspec import Raw, Struct, json

from adapters.errors import GatewayError
from adapters.json_values import Json
from adapters.request import Request
from app.apis import APIS
from app.apis.base import Writer
from app.apis.reading import checked
from app.apis.responses import ResponsesApi
from app.apis.responses.writer import ResponsesWriter
from app.resume.frames import data_of, start_of_last
from app.resume.head import Head


class Mode(Struct):
    background: bool | None = None
    stream: bool | None = None


class Event(Struct):
    sequence_number: int
    response: Raw = Raw()


class StoredResponsesApi(ResponsesApi):
    def accept(self, body: Json, headers: Mapping[str, str], request_id: str) -> tuple[Request, Writer]:
        if is_background := bool(checked(body, Mode).background):
            body = body | {"background": None, "stream": True}  # Any reader may ask for its events.
        request, writer = super().accept(body, headers, request_id)
        assert isinstance(writer, ResponsesWriter)
        writer.for_storing(is_background)
        return request, writer


STORED_RESPONSES = StoredResponsesApi()


def last_frames(answer: str, head: Head, error: GatewayError, last_events: bytes) -> bytes:
    """Ends a stream with an error, where the answer's own writer cannot. `last_events` came just before."""
    if not isinstance(api := APIS[head.route], ResponsesApi):
        name = b"event: error\n" if head.route == "/v1/messages" else b""
        return b"%bdata: %b\n\n" % (name, api.error(error)[1])
    writer = ResponsesWriter(answer, {"model": head.model}, {})
    writer.for_storing(head.is_background)
    writer.take_over(head.created, _last_of(last_events).sequence_number + 1 if last_events else 0)
    return writer.fail(error)


def failed_response(answer: str, head: Head, error: GatewayError) -> bytes:
    return response_in(last_frames(answer, head, error, b""))


def response_in(events: bytes) -> bytes:
    """The response that the last of these events carries."""
    return bytes(_last_of(events).response)


def _last_of(events: bytes) -> Event:
    return json.decode(data_of(events[start_of_last(events) :]), type=Event)
