"""Amazon Bedrock: the Converse API, and `claude` for a client of the Messages API."""

from dataclasses import replace
from functools import cached_property
from urllib.parse import quote, urlencode

from adapters.base import (
    Adapter,
    EmbeddingRequest,
    Embeddings,
    Endpoint,
    ModelPage,
    StreamReader,
    UpstreamRequest,
    path_segment,
)
from adapters.bedrock.claude import BedrockClaude
from adapters.bedrock.embeddings import embedding_bodies, read_vectors
from adapters.bedrock.families import family_of
from adapters.bedrock.reasoning import OWN_FIELDS
from adapters.bedrock.regions import find_region, on_control_plane, runtime_address
from adapters.bedrock.request import build_body
from adapters.bedrock.signing import Signer, verify_extra
from adapters.bedrock.stream import BedrockReader
from adapters.catalog.options import Options
from adapters.json_values import Json, encode, without_nulls
from adapters.layout import Layout
from adapters.request import Request
from adapters.translation.params import Params
from adapters.translation.prefill import FORMS, Form

# The list is the foundation models and then the inference profiles. A cursor is this and the latter's token.
PROFILES = "profiles:"


class Bedrock(Adapter):
    framing = "aws-event-stream"
    has_betas_in_body = True
    layout = Layout(
        temperature="inferenceConfig.temperature",
        top_p="inferenceConfig.topP",
        max_tokens="inferenceConfig.maxTokens",
        service_tier="serviceTier",
        tools="toolConfig",
        strict="toolConfig.tools.*.toolSpec.strict",
        reasoning_effort="outputConfig.effort",
    ) | Layout(
        "top_k",
        reasoning_effort="reasoning_effort reasoning.effort output_config.effort "
        "reasoningConfig.maxReasoningEffort",
        thinking_budget="thinking.budget_tokens",
        thinking="thinking reasoning reasoningConfig",
        betas="anthropic_beta",
    ).inside(OWN_FIELDS)
    may_fence_json = True
    pasted_suffix = r"/model(/.+/(converse|invoke)[\w-]*)?|(/openai)?/v1(/chat/completions)?"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._claude = BedrockClaude(endpoint)
        self._by_maker: dict[str, Bedrock] = {}

    @classmethod
    def address(cls, given: str | None, options: Options) -> str:
        return given or runtime_address(find_region(options))

    def verify(self, has_key: bool) -> None:
        if not has_key:
            verify_extra()
            find_region(self.endpoint.options, self.endpoint.base_url)

    def for_request(self, request: Request, model: str) -> Adapter:
        family = family_of(model)
        if family.is_claude and self._claude.is_native(request):
            return self._claude
        maker = family.maker
        if not (adapter := self._by_maker.get(maker)):
            vendor = self.endpoint.vendor
            adapter = self._by_maker[maker] = Bedrock(
                replace(self.endpoint, issuer=f"{vendor}/{maker}", former_issuer=vendor)
            )
        return adapter

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = build_body(request, model, self.endpoint, params)
        is_streamed = params.rules.streams_tools or "toolConfig" not in body
        return params.outgoing(self._url(model, "converse-stream" if is_streamed else "converse"), body)

    def count_request(self, request: Request, model: str) -> UpstreamRequest | None:
        """Claude's prompt is counted as a Messages request, which cannot hold Converse's reasoning state."""
        stateless = BedrockClaude(replace(self.endpoint, issuer="", former_issuer=""))
        return stateless.count_request(request, model) if family_of(model).is_claude else None

    def read_count(self, payload: Json) -> Json:
        return self._claude.read_count(payload)

    def prefill_form(self, request: Request, model: str) -> Form | None:
        may_think = OWN_FIELDS in request.vendor_params
        return (
            FORMS.get(self.endpoint.options.prefill) if family_of(model).is_claude and not may_think else None
        )

    def reader(self) -> StreamReader:
        return BedrockReader()

    async def credentials(self, request: UpstreamRequest, key: str | None) -> dict[str, str]:
        return await (super().credentials(request, key) if key else self._signer.headers(request))

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        if cursor is None:
            url = self.endpoint.url("/foundation-models", "byInferenceType=ON_DEMAND")
        else:
            page = without_nulls({"maxResults": 1000, "nextToken": cursor.removeprefix(PROFILES) or None})
            url = self.endpoint.url("/inference-profiles", urlencode(page, quote_via=quote))
        return UpstreamRequest(on_control_plane(url), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        if "modelSummaries" in payload:
            return ModelPage([model["modelId"] for model in payload["modelSummaries"]], PROFILES)
        # An account's own profile is called by its ARN.
        names = [
            profile["inferenceProfileArn" if profile.get("type") == "APPLICATION" else "inferenceProfileId"]
            for profile in payload["inferenceProfileSummaries"]
        ]
        return ModelPage(names, PROFILES + token if (token := payload.get("nextToken")) else None)

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        bodies, dropped = embedding_bodies(request, model, self.endpoint.vendor)
        return [UpstreamRequest(self._url(model, "invoke"), encode(body), dropped=dropped) for body in bodies]

    def read_embeddings(self, payload: Json) -> Embeddings:
        return read_vectors(payload)

    @cached_property
    def _signer(self) -> Signer:
        return Signer(find_region(self.endpoint.options, self.endpoint.base_url))

    def _url(self, model: str, operation: str) -> str:
        return self.endpoint.url(f"/model/{path_segment(model)}/{operation}")
