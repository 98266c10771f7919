"""The Gemini API, as Google AI Studio serves it."""

from typing import ClassVar
from urllib.parse import urlencode, urlsplit

from adapters.base import (
    Adapter,
    EmbeddingRequest,
    Embeddings,
    ModelPage,
    StreamReader,
    UpstreamRequest,
    path_segment,
)
from adapters.catalog.options import Options
from adapters.gemini.request import build_body, in_camel_case
from adapters.gemini.stream import GeminiReader
from adapters.json_values import Json, encode, without_nulls
from adapters.layout import Layout
from adapters.request import Request
from adapters.translation.text_batches import text_batches

SERVED_METHODS = frozenset(("generateContent", "embedContent"))
EMBEDDING_BATCH = 100
COUNTED_BY_VERTEX = ("contents", "systemInstruction", "tools", "generationConfig")


class Gemini(Adapter):
    pasted_suffix = r"(/v1(beta|alpha)?)*(/models(/[^/]+)?|/openai(/chat/completions)?)?"
    auth_header = "x-goog-api-key"
    layout = Layout("tools", service_tier="serviceTier") | Layout(
        *("temperature", "seed"),
        top_p="topP",
        top_k="topK",
        frequency_penalty="frequencyPenalty",
        presence_penalty="presencePenalty",
        max_tokens="maxOutputTokens",
        reasoning_effort="thinkingConfig.thinkingLevel",
        reasoning_summary="thinkingConfig.includeThoughts",
        thinking_budget="thinkingConfig.thinkingBudget",
        thinking="thinkingConfig",
    ).inside("generationConfig")
    is_vertex: ClassVar[bool] = False

    @classmethod
    def address(cls, given: str | None, options: Options) -> str:
        """A pasted endpoint ends in `alt=sse`, which would make a stream of every other reply too."""
        address = urlsplit(super().address(given, options))
        query = "&".join(pair for pair in address.query.split("&") if not pair.startswith("alt="))
        return address._replace(query=query).geturl()

    def model_url(self, model: str, method: str, query: str = "") -> str:
        name = path_segment(model.removeprefix("models/"))
        return self.endpoint.url(f"/v1beta/models/{name}:{method}", query)

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        url = self.model_url(model, "streamGenerateContent", "alt=sse")
        body, params = build_body(request, model, self.endpoint, self.is_vertex)
        return params.outgoing(url, body)

    def count_request(self, request: Request, model: str) -> UpstreamRequest:
        body, params = build_body(request, model, self.endpoint, self.is_vertex)
        if self.is_vertex:
            body = {name: body[name] for name in COUNTED_BY_VERTEX if name in body}
        else:
            body = {"generateContentRequest": body | {"model": f"models/{model.removeprefix('models/')}"}}
        return params.outgoing(self.model_url(model, "countTokens"), body)

    def read_count(self, payload: Json) -> Json:
        return {"input_tokens": int(payload["totalTokens"])}

    def reader(self) -> StreamReader:
        return GeminiReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode(without_nulls({"pageSize": 1000, "pageToken": cursor}))
        return UpstreamRequest(self.endpoint.url("/v1beta/models", query), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        entries = {
            model["name"].removeprefix("models/"): model
            for model in payload.get("models", ())
            if SERVED_METHODS.intersection(model.get("supportedGenerationMethods") or SERVED_METHODS)
        }
        return ModelPage.of(entries, payload.get("nextPageToken"))

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        url = self.model_url(model, "batchEmbedContents")
        config = embedding_config(request) | {"model": f"models/{model.removeprefix('models/')}"}
        bodies = (
            {"requests": [config | as_content(text) for text in batch]}
            for batch in text_batches(request, self.endpoint.vendor, EMBEDDING_BATCH)
        )
        return [UpstreamRequest(url, encode(body), dropped=list(request.params)) for body in bodies]

    def read_embeddings(self, payload: Json) -> Embeddings:
        embeddings = [payload["embedding"]] if "embedding" in payload else payload["embeddings"]
        tokens = (payload.get("usageMetadata") or {}).get("promptTokenCount")
        return Embeddings([embedding["values"] for embedding in embeddings], tokens)


def embedding_config(request: EmbeddingRequest) -> Json:
    """`vendor_params`, such as `taskType`, hold for each input."""
    return without_nulls({"outputDimensionality": request.dimensions}) | in_camel_case(request.vendor_params)


def as_content(text: str) -> Json:
    return {"content": {"parts": [{"text": text}]}}
