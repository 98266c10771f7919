"""Claude on Vertex AI: the Messages API, at Google's addresses and with Google's credentials."""

import re
from dataclasses import replace

from adapters.anthropic import Anthropic
from adapters.anthropic.clouds import cloud_betas, cloud_body
from adapters.base import Endpoint, UpstreamRequest, path_segment
from adapters.json_values import Json
from adapters.request import BETAS_HEADER
from adapters.translation.params import Params

FIRST_VERSION = "vertex-2023-10-16"
PUBLISHER = re.compile(r"\A(?:publishers/anthropic/models|anthropic)/")


def is_claude(model: str) -> bool:
    return model.startswith("claude") or bool(PUBLISHER.match(model))


class VertexClaude(Anthropic):
    def __init__(self, vertex: Endpoint, scope: str) -> None:
        """`scope` is the part of the path that names the project and the location."""
        # Gemini cannot read Claude's signatures, nor Claude Gemini's.
        super().__init__(replace(vertex, issuer=f"{vertex.issuer}/claude"))
        self._scope = scope

    @property
    def reads_as(self) -> str:
        return "anthropic"

    def addressed(self, body: Json, headers: dict[str, str], model: str, params: Params) -> UpstreamRequest:
        url = self.model_url(model, "streamRawPredict" if body["stream"] else "rawPredict")
        return params.outgoing(url, cloud_body(body, headers, FIRST_VERSION, "model"), _beta_header(headers))

    def addressed_to_count(
        self, body: Json, headers: dict[str, str], model: str, params: Params
    ) -> UpstreamRequest:
        body = cloud_body(body, headers, FIRST_VERSION) | {"model": PUBLISHER.sub("", model)}
        return params.outgoing(self.model_url("count-tokens", "rawPredict"), body, _beta_header(headers))

    def model_url(self, model: str, method: str) -> str:
        name = path_segment(PUBLISHER.sub("", model)).replace("%40", "@")  # A date follows the `@`.
        return self.endpoint.url(f"/v1{self._scope}/publishers/anthropic/models/{name}:{method}")


def _beta_header(headers: dict[str, str]) -> dict[str, str]:
    return {BETAS_HEADER: ",".join(betas)} if (betas := cloud_betas(headers)) else {}
