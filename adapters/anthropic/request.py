"""The body of a Messages request."""

from adapters.anthropic.messages import cached, system_blocks, turn_message
from adapters.anthropic.schema import closed_schema
from adapters.anthropic.thinking import plan_thinking
from adapters.base import Endpoint
from adapters.errors import unsupported
from adapters.history.calls import IdRule, prepare
from adapters.history.turns import split_turns
from adapters.json_values import Json, without_nulls
from adapters.request import JsonFormat, Request, Tool, ToolChoice
from adapters.translation.params import Params

IDS = IdRule(r"[a-zA-Z0-9_-]{1,128}", prefix="toolu_")
TOOL_MODES = {"auto": "auto", "none": "none", "required": "any"}


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    vendor, rules = endpoint.vendor, endpoint.rules(model)
    system, turns = split_turns(prepare(request.messages, endpoint, IDS), vendor)
    params.drop_in_messages("name")
    max_tokens = params.take_max_tokens_or(rules.max_output_tokens)
    thinking = plan_thinking(request, turns, rules, params, max_tokens, vendor)
    messages = [turn_message(turn, vendor, thinking.replays) for turn in turns]
    _trim_prefill(messages)
    tools = [_tool(tool) for tool in params.functions()]
    output = without_nulls({"effort": thinking.effort, "format": _format(request.response_format, vendor)})
    body = {
        "model": model,
        "stream": True,
        "max_tokens": max_tokens,
        "system": system_blocks(system, vendor) or None,
        "messages": messages,
        "tools": tools or None,
        "tool_choice": _tool_choice(request.tool_choice, params) if tools else None,
        "thinking": thinking.config,
        "output_config": output or None,
        "stop_sequences": params.take_stop(),
        "metadata": _metadata(params),
        "cache_control": params.take("cache_control"),
        **thinking.sampling(params, {"temperature": "temperature", "top_p": "top_p", "top_k": "top_k"}),
    }
    return without_nulls(body)


def _trim_prefill(messages: list[Json]) -> None:
    """An answer may not be continued from white space."""
    if messages and messages[-1]["role"] == "assistant":
        for block in messages[-1]["content"][-1:]:
            if block.get("type") == "text":
                block["text"] = block["text"].rstrip()


def _tool(tool: Tool) -> Json:
    fields = {
        "name": tool.name,
        "description": tool.description or None,
        "input_schema": closed_schema(tool.schema) if tool.strict else tool.schema,
        "strict": tool.strict or None,
    }
    return cached(without_nulls(fields), tool.extra)


def _tool_choice(choice: ToolChoice | None, params: Params) -> Json | None:
    one_at_a_time = params.take("parallel_tool_calls") is False
    if not (choice or one_at_a_time):
        return None
    choice = choice or ToolChoice()
    fields: Json = {"type": TOOL_MODES[choice.mode]}
    if choice.forced_name:
        fields = {"type": "tool", "name": choice.forced_name}
    if one_at_a_time and choice.mode != "none":
        fields["disable_parallel_tool_use"] = True
    return fields


def _format(wanted: JsonFormat | None, vendor: str) -> Json | None:
    if not wanted:
        return None
    if wanted.schema is None:
        raise unsupported("response_format", vendor, "`response_format` json_object", "Use json_schema.")
    return {"type": "json_schema", "schema": closed_schema(wanted.schema)}


def _metadata(params: Params) -> Json | None:
    for name in ("safety_identifier", "user"):
        user = params.peek(name)
        if isinstance(user, str) and user and "@" not in user:  # The id must be opaque: no e-mail address.
            return {"user_id": params.take(name)}
    return None
