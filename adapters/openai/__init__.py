"""OpenAI and Azure, which serve both Chat Completions and Responses. Each request gets the one it needs."""

import dataclasses
from functools import cached_property
from urllib.parse import urlsplit

from adapters.base import Adapter, Endpoint, UpstreamRequest
from adapters.history.packed_ids import unpack
from adapters.json_values import Json
from adapters.openai_chat import OpenAICompatible
from adapters.openai_responses import OpenAIResponses
from adapters.openai_responses.request import SAME_NAME
from adapters.request import Request
from adapters.translation.params import NEUTRAL, Params
from adapters.translation.prefill import LIMITS, token_limits
from adapters.translation.web_search import asks_for_search, with_own_search

# The Responses API has no form for these.
CHAT_ONLY = ("n", "audio", "modalities", "functions", "function_call")


class Responses(OpenAIResponses):
    """Heeds the upstream's `default_params`, which have Chat Completions' names, where it has their like."""

    def prepared(self, request: Request) -> Request:
        return with_own_search(_with_defaults(request, self.endpoint.options.default_params))


class OpenAI(OpenAICompatible):
    def for_request(self, request: Request, model: str) -> Adapter:
        if not self.other_protocol(request):
            return self
        is_native = self._responses.is_native(request) and self.prefers_responses(model)
        # With `stop`, Chat Completions is better: if the gateway had to cut the answer, it would get no
        # usage.
        is_preferred = is_native and not (request.params.get("stop") or self._loop_began_in_chat(request))
        if is_preferred or self._needs_responses(request, model):
            return self._responses
        return self

    def other_protocol(self, request: Request) -> Adapter | None:
        return self._responses if self.endpoint.options.responses_api and not _needs_chat(request) else None

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        outgoing = super().chat_request(request, model)
        outgoing.other_path = "/responses" if self.other_protocol(request) else ""
        return outgoing

    def prefers_responses(self, model: str) -> bool:
        """Whether a client of that API reaches it also where Chat Completions would do."""
        return self.endpoint.rules(model).api != "chat"

    def responses_adapter(self, endpoint: Endpoint) -> Adapter:
        return Responses(endpoint)

    @cached_property
    def _responses(self) -> Adapter:
        """It has its own issuer, since reasoning state is valid only on the API and host that made it."""
        issuer = f"{self.endpoint.vendor}-responses@{urlsplit(self.endpoint.base_url).hostname}"
        return self.responses_adapter(dataclasses.replace(self.endpoint, issuer=issuer))

    def _needs_responses(self, request: Request, model: str) -> bool:
        rules = self.endpoint.rules(model)
        has_too_many_tools = len(request.tools) > (self.endpoint.options.max_tools or len(request.tools))
        if rules.api != "chat" and (has_too_many_tools or asks_for_search(request)):
            return True
        if rules.api != "responses_for_tools":
            return rules.api == "responses"
        params = Params(_with_defaults(request, self.endpoint.options.default_params), self.endpoint.vendor)
        params.thinking_as_effort()
        effort = params.peek("reasoning_effort")
        # Chat Completions also refuses the level `max`, on every model.
        return (effort == "max" and "max" in rules.efforts) or bool(request.tools and rules.thinks_at(effort))

    def _loop_began_in_chat(self, request: Request) -> bool:
        """A relay at this address may have issued state in its chat replies, and wants it back there."""
        for message in reversed(request.messages):
            if message.role == "assistant":
                packed = (each for call in message.calls for each in (call.id, *call.sealed))
                return any(unpack(each, self.endpoint.issuer)[1] for each in packed)
        return False


def _with_defaults(request: Request, defaults: Json) -> Request:
    if not defaults:
        return request
    known = (*SAME_NAME, "reasoning_effort", *(() if token_limits(request) else LIMITS))
    return request.with_params(
        {name: defaults[name] for name in defaults if name in known and name not in request.params}
    )


def _needs_chat(request: Request) -> bool:
    given = request.params.keys() & CHAT_ONLY
    return bool(given) and any(
        request.params.get(name) not in (None, "", NEUTRAL.get(name)) for name in given
    )
