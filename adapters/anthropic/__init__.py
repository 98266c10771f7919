"""Anthropic's Messages API."""

from urllib.parse import urlencode

from adapters.anthropic.caching import with_cache_marks
from adapters.anthropic.request import build_body, passed_on
from adapters.anthropic.stream import AnthropicReader
from adapters.anthropic.thinking import betas_for
from adapters.base import Adapter, ModelPage, StreamReader, UpstreamRequest
from adapters.json_values import Json, without_nulls
from adapters.layout import Layout
from adapters.request import BETAS_HEADER, Request
from adapters.translation.params import Params
from adapters.translation.prefill import FORMS, Form

# The newer version rejects temperature and top_p on every model, also those that can use them.
VERSION = {"anthropic-version": "2023-06-01"}
COUNTED = ("model", "system", "messages", "tools", "tool_choice", "thinking", "output_config")


class Anthropic(Adapter):
    api = "messages"
    layout = Layout(
        *("temperature", "top_p", "top_k", "max_tokens", "metadata", "service_tier", "thinking", "tools"),
        user="metadata.user_id",
        strict="tools.*.strict",
        reasoning_effort="output_config.effort",
        thinking_budget="thinking.budget_tokens",
        betas="anthropic_beta",
    )
    may_fence_json = True
    pasted_suffix = r"(/v1)*(/messages)?"
    auth_header = "x-api-key"

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = build_body(request, model, self.endpoint, params)
        return self._generation_request(body, _beta_header(body), model, params)

    def pass_on(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor)
        body = passed_on(request, model, params)
        body["stream"] = body.get("max_tokens") != 0  # A limit of 0 only fills the cache, and cannot stream.
        return self._generation_request(body, request.headers, model, params)

    def _generation_request(
        self, body: Json, headers: dict[str, str], model: str, params: Params
    ) -> UpstreamRequest:
        body = params.close(body)
        if self.endpoint.options.prompt_cache == "auto":
            body = with_cache_marks(body)
        return self.addressed(body, VERSION | headers, model, params)

    def count_request(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        if self.is_native(request):
            body, headers = passed_on(request, model, params), request.headers
        else:
            whole = build_body(request, model, self.endpoint, params)
            body, headers = {name: whole[name] for name in COUNTED if name in whole}, _beta_header(whole)
        return self.addressed_to_count(params.close(body), VERSION | headers, model, params)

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
        return AnthropicReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode(without_nulls({"limit": 1000, "after_id": cursor}))
        return UpstreamRequest(self.endpoint.url("/v1/models", query), headers=VERSION, method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        entries = {model["id"]: model for model in payload["data"]}
        return ModelPage.of(entries, payload.get("last_id") if payload.get("has_more") else None)


def _beta_header(body: Json) -> dict[str, str]:
    return {BETAS_HEADER: ",".join(betas)} if (betas := betas_for(body.get("thinking"))) else {}
