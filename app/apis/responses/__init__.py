"""OpenAI's Responses API: answers, token counts and compaction."""

from collections.abc import Mapping
from typing import ClassVar

from adapters.errors import GatewayError
from adapters.json_values import Json, decode, without_nulls
from adapters.request import Request
from app.apis.base import NO_URL, ClientApi, StoredStream, Url, Writer
from app.apis.reading import checked
from app.apis.responses.compaction import CompactedWriter
from app.apis.responses.handling import ONLY_SENT, Handling
from app.apis.responses.reader import read_request
from app.apis.responses.toolbox import Toolbox
from app.apis.responses.writer import ResponsesWriter


class ResponsesApi(ClientApi):
    routes = {"/responses": "answer", "/responses/input_tokens": "count"}
    is_storable: ClassVar[bool] = True

    def __init__(self, handling: Handling = ONLY_SENT) -> None:
        """A response that is kept in any way gets an instance of its own."""
        self.handling = handling

    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        body, toolbox = without_nulls(body), Toolbox()
        if self.handling.is_background:  # Any reader may ask for its events, so it is always streamed.
            checked(body.get("stream", False), bool, "stream")
            body |= {"background": False, "stream": True}
        request = read_request(body, toolbox, self.handling.earlier_items)
        return request, ResponsesWriter(request_id, body, toolbox.origins, self.handling)

    def accept_count(self, body: Json, headers: Mapping[str, str], url: Url) -> Request:
        return read_request(without_nulls(body), Toolbox(), self.handling.earlier_items)

    def count_fields(self, count: Json) -> Json:
        return {"object": "response.input_tokens", "input_tokens": count["input_tokens"]}

    def asks_for_background(self, body: Json) -> bool:
        return body.get("background") is True

    def for_storing(self, secret: str, is_background: bool) -> ClientApi:
        return ResponsesApi(Handling(secret, is_resumable=True, is_background=is_background))

    def error_frames(self, error: GatewayError, stream: StoredStream) -> bytes:
        """They are numbered on from the last event."""
        writer = ResponsesWriter(stream.request_id, {"model": stream.model}, {}, self.handling)
        writer.take_over(
            stream.created, decode(stream.last_data)["sequence_number"] + 1 if stream.last_data else 0
        )
        return writer.fail(error)


class CompactionApi(ResponsesApi):
    """For /responses/compact, which takes the same requests and answers in a form of its own."""

    is_storable = False

    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        body = without_nulls(body | {"stream": None})
        request = read_request(body, Toolbox(), self.handling.earlier_items, compacts=True)
        return request, CompactedWriter(request_id, request.model, request.original["input"])
