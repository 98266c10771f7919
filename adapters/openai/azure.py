"""Azure OpenAI, at an address with either `/openai/v1` or a deployment in it."""

import re
from dataclasses import replace
from functools import cached_property
from urllib.parse import unquote, urlsplit

from adapters.base import Adapter, Endpoint, UpstreamRequest, path_segment
from adapters.catalog.options import Options
from adapters.openai import OpenAI, Responses
from adapters.openai.entra import EntraTokens, verify_extra

DEPLOYMENTS = "/openai/deployments"
FIRST_VERSION_WITH_RESPONSES = "2025-03"


class Azure(OpenAI):
    auth_header = "api-key"

    @classmethod
    def address(cls, given: str | None, options: Options) -> str:
        """An API version with a date selects the older form, which has the deployment in its path."""
        if not given:
            raise ValueError("it needs the resource's address: set `base_url`, or AZURE_OPENAI_ENDPOINT.")
        url = urlsplit(given)
        pairs = [pair for pair in url.query.split("&") if pair]
        if options.api_version:
            pairs = [pair for pair in pairs if not pair.startswith("api-version=")]
            pairs.append(f"api-version={options.api_version}")
        is_dated = any(re.match(r"api-version=\d", pair) for pair in pairs)
        path = re.sub(r"(/chat/completions|/embeddings|/responses)?/*$", "", url.path, count=1)
        if DEPLOYMENTS in path and not is_dated:
            raise ValueError("an address with a deployment needs `api_version`, such as 2024-10-21.")
        if not re.search(rf"(/v1|/models|{DEPLOYMENTS}(/[^/]+)?)$", path):
            path = path.removesuffix("/openai") + (DEPLOYMENTS if is_dated else "/openai/v1")
        return url._replace(path=path, query="&".join(pairs)).geturl()

    def verify(self, has_key: bool) -> None:
        if self.endpoint.options.entra:
            verify_extra()

    async def credentials(self, request: UpstreamRequest, key: str | None) -> dict[str, str]:
        uses_entra = self.endpoint.options.entra
        return await (self._entra.headers() if uses_entra else super().credentials(request, key))

    def prefers_responses(self, model: str) -> bool:
        """A gateway in front of one of the older addresses may pass nothing but that address."""
        has_it = self.endpoint.base_url.endswith("/v1") or _dated_with_responses(self.endpoint)
        return has_it and super().prefers_responses(model)

    def responses_adapter(self, endpoint: Endpoint) -> Adapter:
        """Responses is never under a deployment, and an API version from before it gives way to `/v1`."""
        if endpoint.base_url.endswith("/v1"):
            return AzureResponses(endpoint)
        resource, _, deployment = endpoint.base_url.removesuffix("/models").partition(DEPLOYMENTS)
        if _dated_with_responses(endpoint):
            endpoint = replace(endpoint, base_url=f"{resource}/openai")
        else:
            query = "&".join(p for p in endpoint.query.split("&") if not p.startswith("api-version="))
            endpoint = replace(endpoint, base_url=f"{resource}/openai/v1", query=query)
        return AzureResponses(endpoint, unquote(deployment.lstrip("/")))

    def url(self, path: str, model: str) -> str:
        names_deployment = self.endpoint.base_url.endswith(DEPLOYMENTS)
        return self.endpoint.url(f"/{path_segment(model)}{path}" if names_deployment else path)

    def models_request(self, cursor: str | None) -> None:
        """None, since Azure lists base models, and a request has to name a deployment."""

    @cached_property
    def _entra(self) -> EntraTokens:
        return EntraTokens(self.endpoint.base_url)


class AzureResponses(Responses):
    def __init__(self, endpoint: Endpoint, deployment: str = "") -> None:
        """An address that names a `deployment` reaches no other, whatever the request's model is."""
        super().__init__(endpoint)
        self._deployment = deployment

    def name_of(self, model: str) -> str:
        return self._deployment or model


def _dated_with_responses(endpoint: Endpoint) -> bool:
    version = re.search(r"(?:^|&)api-version=(\d[^&]*)", endpoint.query)
    return DEPLOYMENTS in endpoint.base_url and bool(version and version[1] >= FIRST_VERSION_WITH_RESPONSES)
