"""Cohere's Chat API, version 2."""

from urllib.parse import urlencode

from adapters.base import Adapter, EmbeddingRequest, Embeddings, ModelPage, StreamReader, UpstreamRequest
from adapters.cohere.input_type import input_type
from adapters.cohere.request import build_body
from adapters.cohere.stream import CohereReader
from adapters.json_values import Json, encode, without_nulls
from adapters.layout import Layout
from adapters.request import Request
from adapters.translation.params import Params
from adapters.translation.text_batches import text_batches

SERVED_ENDPOINTS = frozenset(("chat", "embed"))
EMBEDDING_BATCH = 96


class Cohere(Adapter):
    pasted_suffix = r"(/compatibility)?(/v[12])*(/chat(/completions)?|/embed)?"
    layout = Layout(
        *("temperature", "frequency_penalty", "presence_penalty", "seed", "max_tokens", "thinking", "tools"),
        top_p="p",
        top_k="k",
        strict="strict_tools",
        thinking_budget="thinking.token_budget",
    )

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = params.close(build_body(request, model, self.endpoint, params))
        return params.outgoing(self.endpoint.url("/v2/chat"), body)

    def reader(self) -> StreamReader:
        return CohereReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode(without_nulls({"page_size": 1000, "page_token": cursor}))
        return UpstreamRequest(self.endpoint.url("/v1/models", query), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        entries = {
            model["name"]: model
            for model in payload["models"]
            if SERVED_ENDPOINTS.intersection(model.get("endpoints") or SERVED_ENDPOINTS)
        }
        return ModelPage.of(entries, payload.get("next_page_token"))

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        purpose, dropped = input_type(request)
        usual = purpose | {
            "output_dimension": request.dimensions,
            "truncate": "NONE",  # Or the vector of a long text is silently that of its start.
        }
        body = without_nulls(usual) | request.vendor_params | {"model": model, "embedding_types": ["float"]}
        return [
            UpstreamRequest(self.endpoint.url("/v2/embed"), encode(body | {"texts": batch}), dropped=dropped)
            for batch in text_batches(request, self.endpoint.vendor, EMBEDDING_BATCH)
        ]

    def read_embeddings(self, payload: Json) -> Embeddings:
        tokens = ((payload.get("meta") or {}).get("billed_units") or {}).get("input_tokens")
        return Embeddings(payload["embeddings"]["float"], None if tokens is None else int(tokens))
