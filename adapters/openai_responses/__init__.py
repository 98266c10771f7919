"""OpenAI's Responses API, which Azure, xAI, DeepSeek, llama.cpp and others serve too."""

from collections.abc import Callable

from msgspec.structs import replace

from adapters.base import Endpoint, StreamReader, UpstreamRequest
from adapters.json_values import Json, decode, encode
from adapters.layout import Layout
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.openai_responses.request import passed_on, translated
from adapters.openai_responses.stream import ResponsesReader
from adapters.request import Request
from adapters.translation.params import Params

BuildBody = Callable[[Request, str, Endpoint, Params], Json]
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
    api = "responses"
    has_stop = False
    layout = Layout(
        *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed", "user"),
        *("safety_identifier", "metadata", "store", "stream_options", "service_tier", "prompt_cache_key"),
        *("prompt_cache_retention", "parallel_tool_calls", "include", "tools"),
        max_tokens="max_output_tokens",
        verbosity="text.verbosity",
        strict="tools.*.strict tools.*.tools.*.strict",
        reasoning_effort="reasoning.effort",
        reasoning_summary="reasoning.summary",
        thinking="reasoning",
    )
    pasted_suffix = r"(?<=/v1)(/v1)*(/responses|/chat/completions)?|/responses|/chat/completions"

    @property
    def reads_as(self) -> str:
        return "openai-responses"

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        return self._request(translated, request, model)

    def pass_on(self, request: Request, model: str) -> UpstreamRequest:
        return self._request(passed_on, request, model)

    def _request(self, build: BuildBody, request: Request, model: str) -> UpstreamRequest:
        request = self.prepared(request)
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = params.close(build(request, model, self.endpoint, params))
        path = "/responses/compact" if request.compaction == "route" else "/responses"
        return params.outgoing(self.url(path, model), body | {"model": self.name_of(model)})

    def prepared(self, request: Request) -> Request:
        """The request with what this vendor adds to any."""
        return request

    def name_of(self, model: str) -> str:
        """What the vendor is asked for. The rules stay those of `model`."""
        return model

    def count_request(self, request: Request, model: str) -> UpstreamRequest:
        answering = self.chat_request(request, model)
        body = {name: value for name, value in decode(answering.body).items() if name in COUNTED}
        return replace(answering, url=self.url("/responses/input_tokens", model), body=encode(body))

    def read_count(self, payload: Json) -> Json:
        return {"input_tokens": int(payload["input_tokens"])}

    def reader(self) -> StreamReader:
        return ResponsesReader()
