"""OpenAI's Responses API, which Azure, xAI, DeepSeek, llama.cpp and others serve too."""

from msgspec.structs import replace

from adapters.base import StreamReader, UpstreamRequest
from adapters.json_values import Json, decode, encode
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.openai_responses.request import build_body
from adapters.openai_responses.stream import ResponsesReader
from adapters.request import Request
from adapters.translation.params import Params

COUNTED = (
    "model",
    "input",
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "reasoning",
    "text",
)


class OpenAIResponses(OpenAIStyle):
    pasted_suffix = r"(?<=/v1)(/v1)*(/responses|/chat/completions)?|/responses|/chat/completions"

    @property
    def reads_as(self) -> str:
        return "openai-responses"

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        return self.request_as(request, model, model)

    def request_as(self, request: Request, model: str, name: str) -> UpstreamRequest:
        """By the rules of `model`, for what the vendor calls `name`."""
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = params.close(build_body(request, model, self.endpoint, params))
        return params.outgoing(self.url("/responses", model), body | {"model": name})

    def count_request(self, request: Request, model: str) -> UpstreamRequest:
        answering = self.chat_request(request, model)
        body = {name: value for name, value in decode(answering.body).items() if name in COUNTED}
        return replace(answering, url=self.url("/responses/input_tokens", model), body=encode(body))

    def read_count(self, payload: Json) -> Json:
        return {"input_tokens": int(payload["input_tokens"])}

    def reader(self) -> StreamReader:
        return ResponsesReader()
