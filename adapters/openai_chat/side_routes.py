"""`/models` and `/embeddings` as OpenAI serves them, beside both its chat and its Responses API."""

import struct
from base64 import b64decode
from typing import Any

from adapters.base import Adapter, EmbeddingRequest, Embeddings, ModelPage, UpstreamRequest
from adapters.billing import name_of
from adapters.catalog.options import Options
from adapters.errors import malformed, unsupported
from adapters.json_values import Json, encode, merged, non_null_except, without_nulls
from adapters.layout import Layout
from adapters.openai_chat.billing import reported_cost
from adapters.openai_chat.shapes import check_for_error, count
from adapters.translation.text_batches import refuse_media

EMBEDDING_LAYOUT = Layout("user", "safety_identifier", "metadata", "service_tier")


class OpenAIStyle(Adapter):
    """The base of the adapters for Chat Completions and Responses, which share these two routes."""

    def url(self, path: str, model: str) -> str:
        return self.endpoint.url(path)

    def models_request(self, cursor: str | None) -> UpstreamRequest | None:
        return UpstreamRequest(self.endpoint.url("/models"), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        return ModelPage.of({model["id"]: model for model in _data(payload)})

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        """It never asks for base64, since only plain numbers are supported by every vendor."""
        options = self.endpoint.options
        if not options.embeddings:
            return super().embedding_requests(request, model)
        if request.dimensions and "dimensions" in options.drop_params:
            raise unsupported("dimensions", self.endpoint.vendor)
        refuse_media(request, self.endpoint.vendor)
        dropped = [name for name in request.params if request.original or name in options.drop_params]
        given = non_null_except(request.params, *dropped) | without_nulls({"dimensions": request.dimensions})
        fields = merged(renamed(given, options), request.vendor_params) | {"model": model}
        url, size = self.url("/embeddings", model), options.embedding_batch_size
        bodies = (
            fields | {"input": request.inputs[at : at + size]} for at in range(0, len(request.inputs), size)
        )
        return [
            UpstreamRequest(url, encode(body), dropped=dropped, fields=body, layout=EMBEDDING_LAYOUT)
            for body in bodies
        ]

    def read_embeddings(self, payload: Json) -> Embeddings:
        entries, usage = _data(payload), payload.get("usage") or {}
        # Google leaves out an index of 0, and some relays give every entry that index.
        if any(entry.get("index") for entry in entries):
            entries = sorted(entries, key=lambda entry: entry.get("index") or 0)
            if any((entry.get("index") or 0) != at for at, entry in enumerate(entries)):
                raise malformed("the vectors are not numbered as the inputs are")
        vectors = [_vector(entry["embedding"]) for entry in entries]
        tokens = count(usage.get("prompt_tokens") or usage.get("total_tokens"))
        return Embeddings(vectors, tokens, name_of(payload.get("model")), reported_cost(usage))


def renamed(fields: Json, options: Options) -> Json:
    names = options.rename_params
    return {names.get(name, name): value for name, value in fields.items()} if names else fields


def _data(payload: Json) -> Any:
    check_for_error(payload, alone=not payload.get("data"))
    return payload["data"]


def _vector(embedding: Any) -> Any:
    if not isinstance(embedding, str):
        return embedding
    packed = b64decode(embedding, validate=True)
    if len(packed) % 4:
        raise malformed("a vector in base64 is not a row of 32-bit numbers")
    return list(struct.unpack(f"<{len(packed) // 4}f", packed))
