"""Anthropic's Messages API."""

from urllib.parse import urlencode

from adapters.anthropic.caching import with_cache_marks
from adapters.anthropic.request import build_body
from adapters.anthropic.stream import AnthropicReader
from adapters.base import Adapter, ModelPage, StreamReader, UpstreamRequest
from adapters.json_values import Json, without_nulls
from adapters.request import Request
from adapters.translation.json_in_words import Unfenced
from adapters.translation.params import Params
from adapters.translation.prefill import FORMS, Form

# The newer version rejects temperature and top_p on every model, also those that can use them.
VERSION = {"anthropic-version": "2023-06-01"}
BLOCK_BINDING_BETA = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}


class Anthropic(Adapter):
    pasted_suffix = r"(/v1)*(/messages)?"
    auth_header = "x-api-key"

    def for_request(self, request: Request, model: str) -> Adapter:
        return self.for_json if request.response_format and request.api in ("chat", "responses") else self

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = build_body(request, model, self.endpoint, params)
        betas = BLOCK_BINDING_BETA if "block_binding" in body.get("thinking", ()) else {}
        body = params.close(body)
        if self.endpoint.options.prompt_cache == "auto":
            body = with_cache_marks(body)
        url, body, headers = self.addressed(body, model)
        return params.outgoing(url, body, headers | betas)

    def prefill_form(self, request: Request, model: str) -> Form | None:
        return FORMS.get(self.endpoint.options.prefill)

    def addressed(self, body: Json, model: str) -> tuple[str, Json, dict[str, str]]:
        """The URL, body and headers with which this host takes a Messages request."""
        return self.endpoint.url("/v1/messages"), body, VERSION

    def reader(self) -> StreamReader:
        return Unfenced(AnthropicReader()) if self.answers_in_json else AnthropicReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode(without_nulls({"limit": 1000, "after_id": cursor}))
        return UpstreamRequest(self.endpoint.url("/v1/models", query), headers=VERSION, method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        names = [model["id"] for model in payload["data"]]
        return ModelPage(names, payload.get("last_id") if payload.get("has_more") else None)
