"""Claude on Bedrock for a client of the Messages API. Converse would lose what it has no field for."""

import re
from base64 import b64encode

from adapters.anthropic import VERSION, Anthropic
from adapters.anthropic.clouds import cloud_betas, cloud_body
from adapters.base import StreamReader, UpstreamRequest, path_segment
from adapters.bedrock.stream import BedrockReader
from adapters.json_values import Json, encode
from adapters.translation.params import Params

FIRST_VERSION = "bedrock-2023-05-31"
# Bedrock takes a later version, such as Anthropic's SDK sends, only for Claude 4.7 and after.
ONLY_FIRST_VERSION = re.compile(r"claude-(v\d|instant|3-|[a-z]+-4(?!-([7-9]|[1-9]\d)\b))")


class BedrockClaude(Anthropic):
    framing = "aws-event-stream"

    def addressed(self, body: Json, headers: dict[str, str], model: str, params: Params) -> UpstreamRequest:
        operation = "invoke-with-response-stream" if body["stream"] else "invoke"
        return params.outgoing(self._url(model, operation), _invoke_body(body, headers, model))

    def addressed_to_count(
        self, body: Json, headers: dict[str, str], model: str, params: Params
    ) -> UpstreamRequest:
        """Bedrock counts only a valid request, whose token limit must be above its budget for thinking."""
        budget = (body.get("thinking") or {}).get("budget_tokens")
        asked = {"max_tokens": budget + 1 if type(budget) is int else 1} | _invoke_body(body, headers, model)
        wrapped = {"input": {"invokeModel": {"body": b64encode(encode(asked)).decode()}}}
        return params.outgoing(self._url(model, "count-tokens"), wrapped)

    def read_count(self, payload: Json) -> Json:
        return {"input_tokens": int(payload["inputTokens"])}

    def reader(self) -> StreamReader:
        return BedrockReader()

    def _url(self, model: str, operation: str) -> str:
        return self.endpoint.url(f"/model/{path_segment(model)}/{operation}")


def _invoke_body(body: Json, headers: dict[str, str], model: str) -> Json:
    betas = cloud_betas(headers, body.get("anthropic_beta"))
    headers = headers | VERSION if ONLY_FIRST_VERSION.search(model) else headers
    body = cloud_body(body, headers, FIRST_VERSION, "model", "stream")
    return body | {"anthropic_beta": betas} if betas else body
