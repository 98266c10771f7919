"""Gemini's API: `generateContent`, with its token counts, its embeddings and its list of models."""

from collections.abc import Mapping

from adapters.base import EmbeddingRequest
from adapters.errors import GatewayError
from adapters.json_values import Json, encode, non_null_except
from adapters.request import Request
from adapters.translation.web_search import asks_for_search
from app.apis.base import NO_URL, ClientApi, ListedModel, Url, Writer
from app.apis.embeddings import EmbeddingWriter
from app.apis.gemini import embeddings
from app.apis.gemini.answer import Answer
from app.apis.gemini.candidate import Wishes
from app.apis.gemini.models import model_entry, model_page
from app.apis.gemini.reader import read_count_request, read_request
from app.apis.gemini.shapes import error_fields, status_of
from app.apis.gemini.writer import ARRAY, EVENTS, GeminiWriter


class GeminiApi(ClientApi):
    prefixes = ("/v1beta", "/v1", "/v1alpha")
    routes = {
        "/models/{model:path}:streamGenerateContent": "answer",
        "/models/{model:path}:generateContent": "answer",
        "/models/{model:path}:countTokens": "count",
        "/models/{model:path}:embedContent": "embed",
        "/models/{model:path}:batchEmbedContents": "embed",
        "/models": "models",
        "/models/{id:path}": "model",
    }
    telltale_header = "x-goog-api-key"
    is_resumable = False

    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        is_streamed = url.path.endswith(":streamGenerateContent")
        request, shows_thoughts = read_request(body, url.params["model"], is_streamed)
        # Gemini CLI names files after a call's id, so state does not fit there. It keeps the signatures.
        has_short_ids = headers.get("user-agent", "").startswith("GeminiCLI")
        wishes = Wishes(shows_thoughts, has_short_ids, searches=asks_for_search(request))
        form = EVENTS if url.query.get("alt") == "sse" else ARRAY
        return request, GeminiWriter(Answer(request_id, request.model, wishes), form)

    def accept_count(self, body: Json, headers: Mapping[str, str], url: Url) -> Request:
        return read_count_request(body, url.params["model"])

    def count_fields(self, count: Json) -> Json:
        return {"totalTokens": count["input_tokens"]} | non_null_except(count, "input_tokens")

    def accept_embedding(self, body: Json, url: Url) -> tuple[EmbeddingRequest, EmbeddingWriter]:
        return embeddings.accept(body, url.params["model"], url.path.endswith(":batchEmbedContents"))

    def keys(self, headers: Mapping[str, str], url: Url = NO_URL) -> list[str]:
        shown = headers.get("x-goog-api-key", ""), url.query.get("key", "")
        return [*filter(None, map(str.strip, shown)), *super().keys(headers)]

    def error(self, error: GatewayError) -> tuple[int, bytes]:
        return status_of(error), encode(error_fields(error))

    def model_entry(self, model: ListedModel) -> Json:
        return model_entry(model)

    def model_page(self, models: list[ListedModel], url: Url) -> Json:
        return model_page(models, url.query)
