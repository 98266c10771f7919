"""OpenAI's Responses API, which Azure, xAI, DeepSeek, llama.cpp and others serve too."""

from adapters.base import StreamReader, UpstreamRequest
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.openai_responses.request import build_body
from adapters.openai_responses.stream import ResponsesReader
from adapters.request import Request
from adapters.translation.params import Params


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

    def reader(self) -> StreamReader:
        return ResponsesReader()
