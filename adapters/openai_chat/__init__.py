"""OpenAI's Chat Completions API, and the many vendors and relays that come close to it."""

import re

from adapters.base import StreamReader, UpstreamRequest
from adapters.layout import Layout
from adapters.openai_chat.request import build_body
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.openai_chat.stream import ChatReader
from adapters.request import Request
from adapters.translation.params import Params
from adapters.translation.prefill import FORMS, Form


class OpenAICompatible(OpenAIStyle):
    api = "chat"
    layout = Layout(
        *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty"),
        *("repetition_penalty", "user", "safety_identifier", "metadata", "store", "stream_options"),
        *("service_tier", "prompt_cache_key", "prompt_cache_retention", "verbosity"),
        *("parallel_tool_calls", "tools"),
        seed="seed random_seed",
        max_tokens="max_tokens max_completion_tokens max_new_tokens n_predict",
        strict="tools.*.function.strict",
        reasoning_effort="reasoning_effort reasoning.effort chat_template_kwargs.reasoning_effort",
        reasoning_summary="reasoning.summary",
        thinking_budget="thinking_budget thinking.budget_tokens",
        thinking="thinking think enable_thinking reasoning chat_template_kwargs.enable_thinking",
    )
    pasted_suffix = r"(?<=/v\d)(/v1)*(/chat/completions|/embeddings)?|/chat/completions"

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        return self._request(request, model, is_native=False)

    def pass_on(self, request: Request, model: str) -> UpstreamRequest:
        """As `translate`, since `Request` has this API's form. But fields that we do not know are kept."""
        return self._request(request, model, is_native=True)

    def _request(self, request: Request, model: str, is_native: bool) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = params.close(build_body(request, model, self.endpoint, params, is_native))
        url = self.url("/chat/completions", model)
        has_prefix = any(message.get("prefix") for message in body["messages"][-1:])
        # DeepSeek continues a text only under /beta.
        if has_prefix and self.endpoint.options.prefill == "deepseek":
            url = re.sub(r"(/v1|/beta)?(?=/chat/completions)", "/beta", url, count=1)
        return params.outgoing(url, body)

    def prefill_form(self, request: Request, model: str) -> Form | None:
        return FORMS.get(self.endpoint.options.prefill)

    def reader(self) -> StreamReader:
        return ChatReader(self.endpoint.options.reasoning_counted_apart)
