"""Sees to it that each field of a request is translated, dropped by name, or refused."""

from collections.abc import Mapping
from typing import Any

from adapters.base import UpstreamRequest
from adapters.catalog.model_rules import BUDGETS, Effort, ModelRules
from adapters.errors import RequestError, unsupported
from adapters.json_values import Json, encode, merged
from adapters.layout import values_at
from adapters.request import HostedTool, Native, Request, Tool, extra_names
from adapters.translation.protections import AT_VENDOR, asks_for_protection, protections_in
from adapters.translation.web_search import is_lone_search

# An answer without these is not the one that was asked for. Any other field is a hint.
CHANGES_MEANING = (
    *("n", "stop", "audio", "modalities", "functions", "function_call", "web_search_options"),
    *("prompt", "text"),
)
# These change the meaning too, but are fields of `Request` and not among its params.
HELD_APART = ("tools", "tool_choice", "response_format")
# Where the protocols put the conversation. What is in it has been checked, so nothing may take its place.
CONVERSATION = ("messages", "contents", "input")
# The gateway routes and charges by the model, reads the reply as a stream, and needs its usage.
GATEWAYS_OWN = (
    *(("model",), ("stream",), ("stream_options", "include_usage")),
    *(("parameters", "incremental_output"), ("parameters", "result_format")),
)
GUARDED_NAMES = frozenset((*CONVERSATION, *(name for path in GATEWAYS_OWN for name in path)))
# Values that ask for nothing, so that to leave them out loses nothing.
NEUTRAL: Json = {
    "n": 1,
    "stop": [],
    "functions": [],
    "function_call": "none",
    "modalities": ["text"],
    "logprobs": False,
    "store": False,
    "parallel_tool_calls": True,
    "frequency_penalty": 0,
    "presence_penalty": 0,
}
ANY_MODEL = ModelRules()


class Params:
    """An adapter takes the fields that it translates; `close` settles the rest."""

    def __init__(self, request: Request, vendor: str, rules: ModelRules = ANY_MODEL) -> None:
        self.rules = rules
        self._request = request
        self._vendor = vendor
        self._left: Json = dict(request.params)
        self._effort_name = "reasoning_effort"  # The client's field that the effort came from.
        self.budget: int | None = None  # The tokens of thinking, if the client gave a number.
        # The client is told of these under its own names for them.
        self.dropped: list[str] = []
        self.adjusted: list[str] = []

    def peek(self, name: str) -> Any:
        return self._left.get(name)

    def take(self, name: str, default: Any = None) -> Any:
        return self._left.pop(name, default)

    def take_as(self, names: Mapping[str, str]) -> Json:
        """The fields that were given, under the vendor's names for them."""
        return {theirs: self._left.pop(ours) for ours, theirs in names.items() if ours in self._left}

    def take_rest(self) -> Json:
        """For a vendor that is sent the fields that the gateway does not know."""
        self.drop(
            *(name for name in protections_in(self._left) if name not in AT_VENDOR.get(self._vendor, ()))
        )
        rest, self._left = self._left, {}
        return rest

    def take_max_tokens(self) -> int | None:
        limit: int | None = self.take("max_completion_tokens", self.take("max_tokens"))
        if limit is None or limit < 0:
            return None
        if (most := self.rules.output_limit) and limit > most:
            self.adjust(
                "max_completion_tokens" if "max_completion_tokens" in self._request.params else "max_tokens"
            )
            return most
        return limit

    def take_max_tokens_or(self, usual: int) -> int:
        return usual if (limit := self.take_max_tokens()) is None else limit

    def take_stop(self) -> list[str] | None:
        stop = self.take("stop")
        return ([stop] if isinstance(stop, str) else stop) if stop else None

    def take_effort(self) -> str:
        """The model's nearest level to the one that was asked for."""
        wanted = self.take("reasoning_effort")
        if (level := self.rules.nearest_effort(wanted)) != wanted:
            self.adjust("reasoning_effort")
        return level

    def thinking_as_effort(self) -> None:
        """Read Anthropic's `thinking` as an effort. Given both, a model gets the one in its own form."""
        has_effort = "reasoning_effort" in self._left
        heeds_budget = not has_effort or self.rules.thinking == "budget"
        match self._left.get("thinking"):
            case None:
                return
            case {"type": "disabled"}:
                effort = "none"
            case {"type": "enabled", "budget_tokens": int(budget)} if budget > 0 and heeds_budget:
                self.budget = int(budget)  # It may be `true`.
                levels: tuple[Effort, ...] = ("low", "medium", "high", "xhigh")
                effort = next((level for level in levels if budget <= BUDGETS[level]), "xhigh")
            case _ if has_effort:
                del self._left["thinking"]
                return
            case {"type": "enabled" | "adaptive"}:
                effort = "medium"
            case _:
                return
        del self._left["thinking"]
        if effort == "none" or self._left.get("reasoning_effort", "none") == "none":
            self._left["reasoning_effort"], self._effort_name = effort, "thinking"

    def adjust(self, name: str) -> None:
        """Note that a field goes upstream with another value."""
        if (name := self._source_of(name)) not in self.adjusted:
            self.adjusted.append(name)

    def name_dropped(self, name: str) -> None:
        self.dropped.append(self._source_of(name))  # `outgoing` names each only once.

    def drop(self, *names: str) -> None:
        for name in names:
            if name in HELD_APART and getattr(self._request, name):
                raise unsupported(name, self._vendor)
            if name not in self._left:
                continue
            if isinstance(value := self._left.pop(name), Native):
                what = f"`{name}` of type {value.kind}" if "type" in value.fields else None
                raise unsupported(name, self._vendor, what)
            if value != NEUTRAL.get(name):
                if name in CHANGES_MEANING or asks_for_protection(name, value):
                    raise unsupported(name, self._vendor)
                self.name_dropped(name)

    def drop_in_messages(self, *names: str) -> None:
        """For fields of messages, parts and calls that the protocol has no place for."""
        found = extra_names(self._request.messages)
        self.dropped += [f"messages.{name}" for name in names if name in found]
        if "cache_control" in names:
            self.drop_in_tools("cache_control")

    def drop_in_tools(self, name: str) -> None:
        if any(isinstance(tool, Tool) and name in tool.extra for tool in self._request.tools):
            self.name_dropped(f"tools.{name}")

    def functions(self) -> list[Tool]:
        """The tools that may be called, for a vendor that knows functions and no other kind."""
        choice = self._request.tool_choice
        allowed = set(choice.names if choice and not choice.forced_name else ())
        functions = []
        for tool in self._request.tools:
            if not isinstance(tool, Native):
                functions += [tool] if not allowed or tool.name in allowed else []
            elif (
                isinstance(tool, HostedTool) and tool.is_optional and not is_lone_search(tool, self._request)
            ):
                self.dropped.append(f"tools.{tool.kind}")
            else:
                raise unsupported("tools", self._vendor, f"`tools` of type {tool.kind}")
        return functions

    def close(self, body: Json) -> Json:
        """Drop or refuse what was not taken, and return the body with `vendor_params` merged in."""
        self.drop(*self._left)
        own = self._request.vendor_params
        for name in own:
            if name.casefold() in CONVERSATION and name.casefold() in body:
                raise RequestError(f"`vendor_params` may not set `{name}`.", "vendor_params")
        if isinstance(own.get("tools"), list):  # The vendor's own tools go beside the client's functions.
            own = own | {"tools": (body.get("tools") or []) + own["tools"]}
        final = merged(body, own) if own else body
        for path in GATEWAYS_OWN if own else ():
            if values_at(final, path) != values_at(body, path):
                raise RequestError(f"`vendor_params` may not set `{'.'.join(path)}`.", "vendor_params")
        refuse_lookalikes(final)
        return final

    def outgoing(self, url: str, body: Json, headers: dict[str, str] | None = None) -> UpstreamRequest:
        """The request with a body that `close` gave, and the names of the fields that it differs in."""
        dropped, adjusted = self._for_client(self.dropped), self._for_client(self.adjusted)
        return UpstreamRequest(url, encode(body), headers or {}, dropped, adjusted=adjusted, fields=body)

    def _source_of(self, name: str) -> str:
        return self._effort_name if name == "reasoning_effort" else name

    def _for_client(self, names: list[str]) -> list[str]:
        return names and list(dict.fromkeys(map(self._request.clients_name, names)))


def refuse_lookalikes(body: Json) -> None:
    """Servers in Go read a name in any case, so `Stream` would take the place of `stream`."""
    options = body.get("stream_options")
    names = (*body, *options) if isinstance(options, dict) else body
    if (together := "".join(names)).casefold() == together:
        return
    for name in names:
        if (folded := name.casefold()) != name and folded in GUARDED_NAMES:
            raise RequestError(
                f"Some vendors would read `{name}` as `{folded}`, so it may not be sent.", name
            )
