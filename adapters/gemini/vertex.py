"""Gemini on Vertex AI: the same bodies, with Google Cloud's addresses and credentials."""

import os
import re
from dataclasses import replace
from urllib.parse import urlencode

from pydantic import ValidationError

from adapters.anthropic.vertex import VertexClaude, is_claude
from adapters.base import (
    Adapter,
    EmbeddingRequest,
    Embeddings,
    Endpoint,
    ModelPage,
    UpstreamRequest,
    path_segment,
)
from adapters.catalog.options import Options
from adapters.gemini.api import Gemini, embedding_request
from adapters.gemini.credentials import DefaultCredentials, verify_setup
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import Request
from adapters.translation.text_batches import text_batches

VERSION = "/v1beta1"
MULTI_REGIONS = ("us", "eu")
PASTED_SCOPE = re.compile(r"(?:/v1(?:beta1)?)*/projects/([^/]+)/locations/([^/]+)$")
LOCATION_IN_HOST = re.compile(r"//(?:([\w-]+)-aiplatform|aiplatform\.(\w+)\.rep)\.googleapis\.com")
MODEL_PREFIX = re.compile(r"\A(?:publishers/google/models|google|models)/")
# A `predict` takes 20,000 tokens, and up to 2,048 of each input.
PREDICT_BATCH = 9
# Anywhere but at the global endpoint, Gemini from version 3 and Claude from 4.5 cost a tenth more.
REGIONAL_PREMIUM = 1.1
DEARER_IN_A_REGION = re.compile(r"gemini-(?![12]\.|embedding|live-2)|claude-[a-z]+-(4[-.][5-9]\b|[5-9])")


class Vertex(Gemini):
    pasted_suffix = r"(/v1(beta1)?)*(/publishers/\w+(/models(/[^/]+)?)?|/endpoints/openapi.*)?"
    is_vertex = True

    def __init__(self, endpoint: Endpoint) -> None:
        base_url, options = endpoint.base_url, endpoint.options
        if pasted := PASTED_SCOPE.search(base_url):
            base_url = base_url[: pasted.start()]
        host = LOCATION_IN_HOST.search(base_url)
        in_address = pasted[2] if pasted else host and (host[1] or host[2])
        project = options.project or (pasted[1] if pasted else _from_environment("project"))
        location = options.location or in_address or _from_environment("location") or "global"
        super().__init__(replace(endpoint, base_url=base_url))
        # Without a project it is express mode, where the key says whose request it is.
        self._scope = f"/projects/{project}/locations/{location}" if project else ""
        self._is_regional = location != "global"
        self._default_credentials = DefaultCredentials()
        self._claude = VertexClaude(self.endpoint, self._scope)

    @classmethod
    def address(cls, given: str | None, options: Options) -> str:
        if given:
            return super().address(given, options)
        location = options.location or _from_environment("location") or "global"
        if location in MULTI_REGIONS:
            return f"https://aiplatform.{location}.rep.googleapis.com"
        return f"https://{'' if location == 'global' else f'{location}-'}aiplatform.googleapis.com"

    def verify(self, has_key: bool) -> None:
        if has_key:
            return
        if not self._scope:
            raise ValueError("it needs `project` (or GOOGLE_CLOUD_PROJECT), or an `api_key`.")
        verify_setup()

    def premium(self, model: str) -> float:
        return REGIONAL_PREMIUM if self._is_regional and DEARER_IN_A_REGION.match(model) else 1

    def for_request(self, request: Request, model: str) -> Adapter:
        return self._claude.for_request(request, model) if is_claude(model) else self

    async def credentials(self, request: UpstreamRequest, key: str | None) -> dict[str, str]:
        return await (super().credentials(request, key) if key else self._default_credentials.headers())

    def model_url(self, model: str, method: str, query: str = "") -> str:
        if model.startswith("endpoints/"):  # A tuned model.
            resource = f"endpoints/{path_segment(model.removeprefix('endpoints/'))}"
        else:
            resource = f"publishers/google/models/{path_segment(MODEL_PREFIX.sub('', model))}"
        return self.endpoint.url(f"{VERSION}{self._scope}/{resource}:{method}", query)

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode(without_nulls({"pageSize": 100, "pageToken": cursor}))
        return UpstreamRequest(self.endpoint.url(f"{VERSION}/publishers/google/models", query), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        """The list is all of Model Garden, and does not say what a model can do."""
        names = (MODEL_PREFIX.sub("", model["name"]) for model in payload.get("publisherModels", ()))
        served = [name for name in names if re.match(r"gemini|text-.*embedding", name)]
        return ModelPage(served, payload.get("nextPageToken"))

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        inputs = self.to_embed(request)
        if "gemini" in model or "maas" in model:
            url = self.model_url(model, "embedContent")
            bodies: list[Json] = [
                {"content": content} | ({"embedContentConfig": config} if config else {})
                for content, config in inputs
            ]
        else:
            url, configs = self.model_url(model, "predict"), (config for _, config in inputs)
            parameters = non_null_except(inputs[0][1], "taskType", "title")
            bodies = [
                {"instances": [_instance(text, next(configs)) for text in batch], "parameters": parameters}
                for batch in text_batches(request, self.endpoint.vendor, PREDICT_BATCH)
            ]
        return [embedding_request(url, body, request) for body in bodies]

    def read_embeddings(self, payload: Json) -> Embeddings:
        if "predictions" not in payload:
            return super().read_embeddings(payload)
        embeddings = [prediction["embeddings"] for prediction in payload["predictions"]]
        tokens = sum(embedding.get("statistics", {}).get("token_count", 0) for embedding in embeddings)
        return Embeddings([embedding["values"] for embedding in embeddings], int(tokens) or None)


def _instance(text: str, config: Json) -> Json:
    return without_nulls({"content": text, "task_type": config.get("taskType"), "title": config.get("title")})


def _from_environment(option: str) -> str | None:
    variable = f"GOOGLE_CLOUD_{option.upper()}"
    try:
        checked = Options.model_validate({option: os.environ.get(variable, "").strip() or None})
    except ValidationError:
        raise ValueError(f"{variable} must be a {option}'s id: letters, digits and dashes.") from None
    value: str | None = getattr(checked, option)
    return value
