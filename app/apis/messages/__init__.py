"""Anthropic's Messages API."""

from collections.abc import Mapping

from adapters.errors import GatewayError
from adapters.json_values import Json, encode
from adapters.request import Request
from app.apis.base import NO_URL, ClientApi, ListedModel, StoredStream, Url, Writer
from app.apis.messages.events import Events
from app.apis.messages.models import model_entry, model_page
from app.apis.messages.reader import HEADERS, read_request
from app.apis.messages.shapes import error_fields, status_of
from app.apis.messages.writer import MessagesWriter


class MessagesApi(ClientApi):
    routes = {
        "/messages": "answer",
        "/messages/count_tokens": "count",
        "/models": "models",
        "/models/{id:path}": "model",
    }
    telltale_header = "anthropic-version"
    own_headers = HEADERS
    request_id_headers = ("x-request-id", "request-id")

    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        request = read_request(body, headers)
        return request, MessagesWriter(Events(request_id, request))

    def accept_count(self, body: Json, headers: Mapping[str, str], url: Url) -> Request:
        return read_request(body, headers)

    def keys(self, headers: Mapping[str, str], url: Url = NO_URL) -> list[str]:
        return [*filter(None, [headers.get("x-api-key", "").strip()]), *super().keys(headers)]

    def error(self, error: GatewayError) -> tuple[int, bytes]:
        return status_of(error), encode(error_fields(error))

    def error_frames(self, error: GatewayError, stream: StoredStream) -> bytes:
        return b"event: error\n" + super().error_frames(error, stream)

    def model_entry(self, model: ListedModel) -> Json:
        return model_entry(model)

    def model_page(self, models: list[ListedModel], url: Url) -> Json:
        return model_page(models, url.query)
