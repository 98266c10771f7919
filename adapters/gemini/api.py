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
from adapters.gemini.own_request import passed_on
from adapters.gemini.request import build_body, in_camel_case
from adapters.gemini.spelling import camel, spellings_of
from adapters.gemini.stream import GeminiReader
from adapters.json_values import Json, encode, non_null_except, without_nulls
from adapters.layout import Layout
from adapters.request import Request
from adapters.translation.params import Params
from adapters.translation.text_batches import text_batches

SERVED_METHODS = frozenset(("generateContent", "embedContent"))
EMBEDDING_BATCH = 100
COUNTED_BY_VERTEX = ("contents", "systemInstruction", "tools", "generationConfig")
HINT_PATHS = {
    "tools": "tools",
    "service_tier": "serviceTier",
    "temperature": "generationConfig.temperature",
    "seed": "generationConfig.seed",
    "top_p": "generationConfig.topP",
    "top_k": "generationConfig.topK",
    "frequency_penalty": "generationConfig.frequencyPenalty",
    "presence_penalty": "generationConfig.presencePenalty",
    "max_tokens": "generationConfig.maxOutputTokens",
    "reasoning_effort": "generationConfig.thinkingConfig.thinkingLevel",
    "reasoning_summary": "generationConfig.thinkingConfig.includeThoughts",
    "thinking_budget": "generationConfig.thinkingConfig.thinkingBudget",
    "thinking": "generationConfig.thinkingConfig",
}


class Gemini(Adapter):
    api = "gemini"
    pasted_suffix = r"(/v1(beta|alpha)?)*(/models(/[^/]+)?|/openai(/chat/completions)?)?"
    auth_header = "x-goog-api-key"
    layout = Layout(**{name: " ".join(spellings_of(path)) for name, path in HINT_PATHS.items()})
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
        return self._generation_request(model, *build_body(request, model, self.endpoint, self.is_vertex))

    def pass_on(self, request: Request, model: str) -> UpstreamRequest:
        return self._generation_request(model, *passed_on(request, model, self.endpoint, self.is_vertex))

    def _generation_request(self, model: str, body: Json, params: Params) -> UpstreamRequest:
        headers = {}
        for name in ("serviceTier", "service_tier") if self.is_vertex else ():
            # Vertex takes the tier from a header, and runs at the full price whatever the body says.
            if (tier := str(body.get(name)).lower()) in ("flex", "priority"):
                body = {other: value for other, value in body.items() if other != name}
                headers["x-vertex-ai-llm-shared-request-type"] = tier
        return params.outgoing(self.model_url(model, "streamGenerateContent", "alt=sse"), body, headers)

    def count_request(self, request: Request, model: str) -> UpstreamRequest:
        build = passed_on if self.is_native(request) else build_body
        body, params = build(request, model, self.endpoint, self.is_vertex)
        if self.is_vertex:
            given = camel(body)
            body = {name: given[name] for name in COUNTED_BY_VERTEX if name in given}
        else:
            body = {"generateContentRequest": body | {"model": f"models/{model.removeprefix('models/')}"}}
        return params.outgoing(self.model_url(model, "countTokens"), body)

    def read_count(self, payload: Json) -> Json:
        return {**payload, "input_tokens": int(payload["totalTokens"])}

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
        named = {"model": f"models/{model.removeprefix('models/')}"}
        entries = [config | named | {"content": content} for content, config in self.to_embed(request)]
        return [
            embedding_request(url, {"requests": entries[at : at + EMBEDDING_BATCH]}, request)
            for at in range(0, len(entries), EMBEDDING_BATCH)
        ]

    def to_embed(self, request: EmbeddingRequest) -> list[tuple[Json, Json]]:
        """Each input's content, and its settings. `vendor_params`, such as `taskType`, hold for them all."""
        own = in_camel_case(request.vendor_params)
        if request.original:
            return [(entry["content"], non_null_except(entry, "content") | own) for entry in request.original]
        config = without_nulls({"outputDimensionality": request.dimensions}) | own
        return [
            ({"parts": [{"text": text}]}, config) for [text] in text_batches(request, self.endpoint.vendor, 1)
        ]

    def read_embeddings(self, payload: Json) -> Embeddings:
        embeddings = [payload["embedding"]] if "embedding" in payload else payload["embeddings"]
        tokens = (payload.get("usageMetadata") or {}).get("promptTokenCount")
        return Embeddings([embedding["values"] for embedding in embeddings], tokens)


def embedding_request(url: str, body: Json, request: EmbeddingRequest) -> UpstreamRequest:
    return UpstreamRequest(url, encode(body), dropped=[] if request.original else list(request.params))
