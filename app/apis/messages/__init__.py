"""POST /v1/messages: Anthropic's Messages API."""

from collections.abc import Mapping

from adapters.errors import GatewayError
from adapters.json_values import Json, encode
from adapters.request import Request
from app.apis.base import ClientApi, Writer
from app.apis.messages.events import Events
from app.apis.messages.reader import HEADERS, read_request
from app.apis.messages.shapes import error_fields, status_of
from app.apis.messages.writer import MessagesWriter

# On a route that both OpenAI and Anthropic have, this header tells whose client is asking.
VERSION_HEADER = "anthropic-version"


class MessagesApi(ClientApi):
    own_headers = HEADERS

    def accept(self, body: Json, headers: Mapping[str, str], request_id: str) -> tuple[Request, Writer]:
        request = read_request(body, headers)
        return request, MessagesWriter(Events(request_id, request))

    def keys(self, headers: Mapping[str, str]) -> list[str]:
        return [*filter(None, [headers.get("x-api-key", "").strip()]), *super().keys(headers)]

    def error(self, error: GatewayError) -> tuple[int, bytes]:
        return status_of(error), encode(error_fields(error))


MESSAGES = MessagesApi()
