"""Anthropic's Messages API."""

from urllib.parse import urlencode

from adapters.anthropic.caching import with_cache_marks
from adapters.anthropic.request import build_body, passed_on
from adapters.anthropic.stream import AnthropicReader
from adapters.anthropic.thinking import betas_for
from adapters.base import Adapter, ModelPage, StreamReader, UpstreamRequest
from adapters.json_values import Json, without_nulls
from adapters.request import Request
from adapters.translation.json_in_words import Unfenced
from adapters.translation.params import Params
from adapters.translation.prefill import FORMS, Form

# The newer version rejects temperature and top_p on every model, also those that can use them.
VERSION = {"anthropic-version": "2023-06-01"}


class Anthropic(Adapter):
    pasted_suffix = r"(/v1)*(/messages)?"
    auth_header = "x-api-key"

    def for_request(self, request: Request, model: str) -> Adapter:
        return self.for_json if request.response_format and request.api != "messages" else self

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        if request.api == "messages":
            body, headers = passed_on(request, model, params), request.headers
            body["stream"] = body.get("max_tokens") != 0  # That only fills the cache, and has no stream.
        else:
            body = build_body(request, model, self.endpoint, params)
            betas = betas_for(body.get("thinking"))
            headers = {"anthropic-beta": ",".join(betas)} if betas else {}
        body = params.close(body)
        if self.endpoint.options.prompt_cache == "auto":
            body = with_cache_marks(body)
        return self.addressed(body, VERSION | headers, model, params)

    def count_request(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor)
        body = params.close(passed_on(request, model, params))
        return self.addressed_to_count(body, VERSION | request.headers, model, params)

    def prefill_form(self, request: Request, model: str) -> Form | None:
        return FORMS.get(self.endpoint.options.prefill)

    def addressed(self, body: Json, headers: dict[str, str], model: str, params: Params) -> UpstreamRequest:
        """A request for Anthropic's own API, in the form in which this host takes it."""
        return params.outgoing(self.endpoint.url("/v1/messages"), body, headers)

    def addressed_to_count(
        self, body: Json, headers: dict[str, str], model: str, params: Params
    ) -> UpstreamRequest:
        return params.outgoing(self.endpoint.url("/v1/messages/count_tokens"), body, headers)

    def reader(self) -> StreamReader:
        return Unfenced(AnthropicReader()) if self.answers_in_json else AnthropicReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode(without_nulls({"limit": 1000, "after_id": cursor}))
        return UpstreamRequest(self.endpoint.url("/v1/models", query), headers=VERSION, method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        names = [model["id"] for model in payload["data"]]
        return ModelPage(names, payload.get("last_id") if payload.get("has_more") else None)
