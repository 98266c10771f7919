"""POST /v1/chat/completions."""

from collections.abc import Mapping

from adapters.json_values import Json
from adapters.request import Request
from app.apis.base import ClientApi, Writer
from app.apis.chat.reader import read_request
from app.apis.chat.writer import ChatWriter


class ChatApi(ClientApi):
    def accept(self, body: Json, headers: Mapping[str, str], request_id: str) -> tuple[Request, Writer]:
        request = read_request(body)
        request.wants_usage = request.params.get("stream_options", {}).pop("include_usage", None) is True
        if not request.params.get("stream_options"):
            request.params.pop("stream_options", None)
        return request, ChatWriter(f"chatcmpl-{request_id}", request.model, request.wants_usage)
