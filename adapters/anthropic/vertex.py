"""Claude on Vertex AI: the Messages API, at Google's addresses and with Google's credentials."""

import re
from dataclasses import replace

from adapters.anthropic import Anthropic
from adapters.base import Adapter, UpstreamRequest, path_segment
from adapters.json_values import Json

# As on Anthropic's own API, the newer version rejects sampling fields on every model.
VERSION = {"anthropic_version": "vertex-2023-10-16"}
PUBLISHER = re.compile(r"\A(?:publishers/anthropic/models|anthropic)/")


def is_claude(model: str) -> bool:
    return model.startswith("claude") or bool(PUBLISHER.match(model))


class VertexClaude(Anthropic):
    def __init__(self, vertex: Adapter, scope: str) -> None:
        """`scope` is the part of the path that names the project and the location."""
        # Gemini cannot read Claude's signatures, nor Claude Gemini's.
        super().__init__(replace(vertex.endpoint, issuer=f"{vertex.endpoint.issuer}/claude"))
        self._vertex = vertex
        self._scope = scope

    @property
    def reads_as(self) -> str:
        return "anthropic"

    def addressed(self, body: Json, model: str) -> tuple[str, Json, dict[str, str]]:
        """The model goes in the path, and the version in the body."""
        url = self.model_url(model, "streamRawPredict")
        return url, VERSION | {name: value for name, value in body.items() if name != "model"}, {}

    def model_url(self, model: str, method: str) -> str:
        name = path_segment(PUBLISHER.sub("", model)).replace("%40", "@")  # A date follows the `@`.
        return self.endpoint.url(f"/v1{self._scope}/publishers/anthropic/models/{name}:{method}")

    async def credentials(self, request: UpstreamRequest, key: str | None) -> dict[str, str]:
        return await self._vertex.credentials(request, key)
