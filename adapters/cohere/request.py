"""The body of a Chat request."""

from math import inf

from adapters.base import Endpoint
from adapters.catalog.model_rules import ModelRules
from adapters.cohere.messages import chat_messages
from adapters.cohere.schema import cohere_schema
from adapters.errors import unsupported
from adapters.history.calls import IdRule
from adapters.history.conversation import prepare_history
from adapters.history.turns import split_turns
from adapters.json_values import Json, without_nulls
from adapters.request import JsonFormat, Request, Tool, ToolChoice
from adapters.translation.params import Params
from adapters.translation.thinking_budget import take_budget

IDS = IdRule(r"[!-~]{1,128}")
# Cohere's name for each field, and its range. A value outside the range is dropped.
SAMPLING = {
    "temperature": ("temperature", 0, inf),
    "top_k": ("k", 0, 500),
    "frequency_penalty": ("frequency_penalty", 0, 1),
    "presence_penalty": ("presence_penalty", 0, 1),
    "seed": ("seed", 0, 2**64 - 1),
}


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    vendor, rules = endpoint.vendor, endpoint.rules(model)
    params.drop_in_messages("name", "cache_control")
    system, turns = split_turns(prepare_history(request, model, endpoint, IDS, takes_prefill=False), vendor)
    params.thinking_as_effort()
    max_tokens = params.take_max_tokens()
    body = {
        "model": model,
        "stream": True,
        "messages": chat_messages(system, turns, vendor),
        **_tools(request, params, vendor),
        "response_format": _format(request.response_format),
        "max_tokens": max_tokens,
        "stop_sequences": params.take_stop(),
        "thinking": None if "thinking" in request.vendor_params else _thinking(rules, params, max_tokens),
        "logprobs": params.take("logprobs") or None,
        **({} if rules.sampling == "never" else _sampling(params)),
    }
    return without_nulls(body)


def _tools(request: Request, params: Params, vendor: str) -> Json:
    choice = request.tool_choice or ToolChoice()
    # Cohere cannot be told which tool to call, but it can be offered only one.
    tools = [tool for tool in params.functions() if choice.forced_name in (None, tool.name)]
    if choice.mode == "required" and not tools:
        raise unsupported("tool_choice", vendor, "a `tool_choice` that no function in `tools` satisfies")
    if not tools or (request.response_format and choice.mode == "none"):
        return {}
    if request.response_format:
        advice = "Send one of the two, or set `tool_choice` to none."
        raise unsupported("response_format", vendor, "`response_format` together with `tools`", advice)
    is_strict = all(tool.strict for tool in tools)  # There is one switch for them all.
    if not is_strict and any(tool.strict for tool in tools):
        params.dropped.append("tools.strict")
    return {
        "tools": [_tool(tool, is_strict) for tool in tools],
        "tool_choice": None if choice.mode == "auto" else choice.mode.upper(),
        "strict_tools": is_strict or None,
    }


def _tool(tool: Tool, is_strict: bool) -> Json:
    schema = cohere_schema(tool.schema) if is_strict else tool.schema
    function = {"name": tool.name, "description": tool.description or None, "parameters": schema}
    return {"type": "function", "function": without_nulls(function)}


def _format(wanted: JsonFormat | None) -> Json | None:
    if not wanted:
        return None
    return {"type": "json_object"} | ({"json_schema": cohere_schema(wanted.schema)} if wanted.schema else {})


def _thinking(rules: ModelRules, params: Params, max_tokens: int | None) -> Json | None:
    if rules.thinking == "none" or (effort := params.peek("reasoning_effort")) is None:
        return None
    if effort == "none" and rules.thinking_off != "never":
        params.take("reasoning_effort")
        return {"type": "disabled"}
    return {"type": "enabled", "token_budget": take_budget(params, max_tokens, at_least=1)}


def _sampling(params: Params) -> Json:
    fields = {
        theirs: params.take(ours)
        for ours, (theirs, least, most) in SAMPLING.items()
        if type(value := params.peek(ours)) in (int, float) and least <= value <= most
    }
    # Dropped, the common `top_p` of 1 would become Cohere's default of 0.75.
    if (top_p := params.take("top_p")) is not None:
        fields["p"] = min(max(top_p, 0.01), 0.99)
        if fields["p"] != top_p:
            params.adjust("top_p")
    return fields
