"""OpenAI's Chat Completions API, and the many vendors and relays that come close to it."""

from adapters.base import StreamReader, UpstreamRequest
from adapters.json_values import encode
from adapters.openai_chat.request import build_body
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.openai_chat.stream import ChatReader
from adapters.request import Request
from adapters.translation.params import Params


class OpenAICompatible(OpenAIStyle):
    pasted_suffix = r"(?<=/v\d)(/v1)*(/chat/completions|/embeddings)?|/chat/completions"

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor)
        body = params.close(build_body(request, model, self.endpoint, params))
        return UpstreamRequest(self.url("/chat/completions", model), encode(body), dropped=params.dropped)

    def reader(self) -> StreamReader:
        return ChatReader()
