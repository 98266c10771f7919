"""The body of a Chat Completions request."""

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.errors import RequestError, unsupported
from adapters.json_values import Json, merged, non_null_except, without_nulls
from adapters.openai_chat.history import fitted_history, rejected_fields
from adapters.openai_chat.messages import chat_message
from adapters.openai_chat.side_routes import renamed
from adapters.openai_chat.thinking import SAMPLING, drop_rejected_sampling, thinking_fields
from adapters.request import JsonFormat, Native, Request, Tool, ToolChoice
from adapters.translation.json_in_words import with_format_in_words
from adapters.translation.params import Params
from adapters.translation.schemas import with_items

# What a request from another API has in common with this one.
SHARED_PARAMS = (
    *(*SAMPLING, "stop", "reasoning_effort", "parallel_tool_calls", "user"),
    *("n", "seed", "modalities", "audio"),
)
# A vendor with one of these does not know `thinking`.
OWN_SWITCHES = ("enable_thinking", "reasoning", "chat_template_kwargs")


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params, is_native: bool) -> Json:
    options, rules = endpoint.options, endpoint.rules(model)
    if not is_native or "thinking" in options.drop_params or options.thinking_switch in OWN_SWITCHES:
        params.thinking_as_effort()
    if (
        request.response_format
        and request.response_format.schema is not None
        and not options.json_schema_format
    ):
        request = replace(with_format_in_words(request, params), response_format=JsonFormat())
    params.drop(*options.drop_params)
    drop_rejected_sampling(params, options, rules)
    if params.peek("n") == 1:  # Newer models refuse `n`, even as 1.
        params.take("n")
    tools, choice = _offer(
        request.tools if is_native else [*params.functions()], request.tool_choice, endpoint
    )
    if options.max_tools and len(tools) > options.max_tools:
        what = f"more than {options.max_tools} `tools`, and the request has {len(tools)}"
        raise unsupported("tools", endpoint.vendor, what, "An agent has fewer with fewer MCP servers.")
    if "tools.cache_control" in rejected_fields(request, options):
        params.drop_in_tools("cache_control")
        tools = [_without_cache_mark(tool) for tool in tools]
    if not tools:
        params.drop("parallel_tool_calls")
    history = fitted_history(request, model, endpoint, params, is_native)
    body = {
        "model": model,
        "messages": [chat_message(message, endpoint, is_native) for message in history],
        "stream": True,
        "tools": [chat_tool(tool) for tool in tools] or None,
        "tool_choice": _tool_choice(choice) if choice else None,
        "response_format": chat_format(request.response_format) if request.response_format else None,
        options.max_tokens_field: params.take_max_tokens(),
        **thinking_fields(params, options, rules, forces_call=bool(choice and choice.mode == "required")),
    }
    stream_options = params.take("stream_options", {})
    if options.stream_options:  # Usage is logged, also where the client did not ask for it.
        body["stream_options"] = stream_options | {"include_usage": True}
    rest = params.take_rest() if is_native else params.take_as({name: name for name in SHARED_PARAMS})
    if options.default_params.get("store") and params.peek("store") is False:
        rest["store"] = params.take("store")  # A default must not overrule a client's refusal to be stored.
    return merged(options.default_params, renamed(merged(without_nulls(body), rest), options))


def _offer(
    tools: list[Tool | Native], choice: ToolChoice | None, endpoint: Endpoint
) -> tuple[list[Tool | Native], ToolChoice | None]:
    """A vendor that lacks a form of `tool_choice` is offered only the tools that the choice allows."""
    forms = endpoint.options.tool_choices
    if not (tools and choice):
        return tools, None
    if choice.names and ("named" if choice.forced_name else "allowed_tools") not in forms:
        allowed = set(choice.names)
        tools = [tool for tool in tools if isinstance(tool, Tool) and tool.name in allowed]
        choice = ToolChoice(choice.mode)
        if not tools:
            raise RequestError("`tool_choice` names no function that is in `tools`.", "tool_choice")
    if choice.mode == "required" and not choice.names and "required" not in forms:
        raise unsupported("tool_choice", endpoint.vendor, "a `tool_choice` that forces a call")
    return ([], None) if choice.mode == "none" and "none" not in forms else (tools, choice)


def _without_cache_mark(tool: Tool | Native) -> Tool | Native:
    if isinstance(tool, Native) or not tool.extra:
        return tool
    return replace(tool, extra=non_null_except(tool.extra, "cache_control"))


def chat_tool(tool: Tool | Native) -> Json:
    if isinstance(tool, Native):
        return tool.fields
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": with_items(tool.schema),
        "strict": tool.strict,
    }
    return {"type": "function", "function": without_nulls(function), **tool.extra}


def _tool_choice(choice: ToolChoice) -> str | Json:
    named = [{"type": "function", "function": {"name": name}} for name in choice.names]
    if choice.forced_name:
        return named[0]
    if named:
        return {"type": "allowed_tools", "allowed_tools": {"mode": choice.mode, "tools": named}}
    return choice.mode


def chat_format(wanted: JsonFormat) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    fields = {"name": wanted.name, "description": wanted.description, "strict": wanted.strict}
    return {"type": "json_schema", "json_schema": without_nulls(fields) | {"schema": wanted.schema}}
