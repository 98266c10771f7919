"""/v1/responses as it is stored, and what is read back from its events."""

from collections.abc import Mapping

from msgspec import Raw, Struct, json

from adapters.json_values import Json
from adapters.request import Request
from app.apis.base import NO_URL, Url, Writer
from app.apis.reading import checked
from app.apis.responses import ResponsesApi
from app.apis.responses.writer import ResponsesWriter
from app.resume.frames import data_of, start_of_last


class Mode(Struct):
    background: bool | None = None
    stream: bool | None = None


class Event(Struct):
    sequence_number: int
    response: Raw = Raw()


class StoredResponsesApi(ResponsesApi):
    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        if is_background := bool(checked(body, Mode).background):
            body = body | {"background": None, "stream": True}  # Any reader may ask for its events.
        request, writer = super().accept(body, headers, request_id, url)
        assert isinstance(writer, ResponsesWriter)
        writer.for_storing(is_background)
        return request, writer


STORED_RESPONSES = StoredResponsesApi()


def response_in(events: bytes) -> bytes:
    """The response that the last of these events carries."""
    return bytes(last_event_in(events).response)


def last_event_in(events: bytes) -> Event:
    return json.decode(data_of(events[start_of_last(events) :]), type=Event)
