"""OpenAI's Responses API, which Azure, xAI, DeepSeek, llama.cpp and others serve too."""

from adapters.base import StreamReader, UpstreamRequest
from adapters.json_values import encode
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.openai_responses.request import build_body
from adapters.openai_responses.stream import ResponsesReader
from adapters.request import Request
from adapters.translation.params import Params


class OpenAIResponses(OpenAIStyle):
    pasted_suffix = r"(?<=/v1)(/v1)*(/responses|/chat/completions)?|/responses|/chat/completions"

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor)
        body = params.close(build_body(request, model, self.endpoint, params))
        return UpstreamRequest(self.endpoint.url("/responses"), encode(body), dropped=params.dropped)

    def reader(self) -> StreamReader:
        return ResponsesReader()
