"""Claude on Bedrock for a client of the Messages API. Converse would lose what it has no field for."""

from base64 import b64encode

from adapters.anthropic import Anthropic
from adapters.anthropic.clouds import cloud_betas, cloud_body
from adapters.base import StreamReader, UpstreamRequest, path_segment
from adapters.bedrock.stream import BedrockReader
from adapters.json_values import Json, encode
from adapters.translation.params import Params

FIRST_VERSION = "bedrock-2023-05-31"


class BedrockClaude(Anthropic):
    framing = "aws-event-stream"

    def addressed(self, body: Json, headers: dict[str, str], model: str, params: Params) -> UpstreamRequest:
        operation = "invoke-with-response-stream" if body["stream"] else "invoke"
        return params.outgoing(self._url(model, operation), _invoke_body(body, headers))

    def addressed_to_count(
        self, body: Json, headers: dict[str, str], model: str, params: Params
    ) -> UpstreamRequest:
        """It counts only a request that it could answer, which needs a limit above the thinking's."""
        budget = (body.get("thinking") or {}).get("budget_tokens")
        asked = {"max_tokens": budget + 1 if type(budget) is int else 1} | _invoke_body(body, headers)
        wrapped = {"input": {"invokeModel": {"body": b64encode(encode(asked)).decode()}}}
        return params.outgoing(self._url(model, "count-tokens"), wrapped)

    def read_count(self, payload: Json) -> Json:
        return {"input_tokens": int(payload["inputTokens"])}

    def reader(self) -> StreamReader:
        return BedrockReader()

    def _url(self, model: str, operation: str) -> str:
        return self.endpoint.url(f"/model/{path_segment(model)}/{operation}")


def _invoke_body(body: Json, headers: dict[str, str]) -> Json:
    betas = cloud_betas(headers)
    return ({"anthropic_beta": betas} if betas else {}) | cloud_body(
        body, headers, FIRST_VERSION, "model", "stream"
    )
