"""OpenAI's Chat Completions API, with its embeddings and its list of models."""

from collections.abc import Mapping

from adapters.base import EmbeddingRequest
from adapters.json_values import Json
from adapters.request import Request
from app.apis import embeddings
from app.apis.base import NO_URL, ClientApi, Url, Writer
from app.apis.chat.reader import read_request
from app.apis.chat.writer import ChatWriter


class ChatApi(ClientApi):
    routes = {
        "/chat/completions": "answer",
        "/embeddings": "embed",
        "/models": "models",
        "/models/{id:path}": "model",
    }

    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        request = read_request(body)
        request.wants_usage = request.params.get("stream_options", {}).pop("include_usage", None) is True
        if not request.params.get("stream_options"):
            request.params.pop("stream_options", None)
        return request, ChatWriter(f"chatcmpl-{request_id}", request.model, request.wants_usage)

    def accept_embedding(self, body: Json, url: Url) -> tuple[EmbeddingRequest, embeddings.EmbeddingWriter]:
        return embeddings.accept(body)
