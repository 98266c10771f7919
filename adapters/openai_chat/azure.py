"""Azure OpenAI: Chat Completions at an address with either `/openai/v1` or a deployment in it."""

import re
from urllib.parse import urlsplit

from adapters.base import path_segment
from adapters.catalog.options import Options
from adapters.openai_chat import OpenAICompatible

DEPLOYMENTS = "/openai/deployments"


class Azure(OpenAICompatible):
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

    def url(self, path: str, model: str) -> str:
        names_deployment = self.endpoint.base_url.endswith(DEPLOYMENTS)
        return self.endpoint.url(f"/{path_segment(model)}{path}" if names_deployment else path)

    def models_request(self, cursor: str | None) -> None:
        """Its list is of base models, and a request has to name a deployment."""
