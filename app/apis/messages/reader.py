"""Reads and checks a Messages request.

Claude gets the body as it came, so nothing is refused here for being unknown. What has no translation becomes
`Native`, and the adapter of any other vendor refuses that.
"""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import Conventions, HostedTool, JsonFormat, Native, Request, Tool, ToolChoice
from app.apis.messages.history import History
from app.apis.reading import (
    ModelName,
    cache_mark,
    checked,
    checked_params,
    checked_vendor_params,
    mark_optional_tools,
    no_tools_to_call,
)

HEADERS = ("anthropic-version", "anthropic-beta", "anthropic-workspace-id", "anthropic-user-profile-id")
READ_HERE = (
    *("model", "messages", "system", "stream", "tools", "tool_choice", "stop_sequences", "metadata"),
    *("output_config", "output_format", "service_tier", "vendor_params"),
)
# Without these, a model would answer another conversation, or answer in place of summing it up.
CLAUDE_ALONE = ("thread", "compaction")
TOOL_MODES = {"auto": ToolChoice(), "none": ToolChoice("none"), "any": ToolChoice("required")}
MAX_USER_LENGTH = 64
CONVENTIONS = Conventions(
    {
        "stop": "stop_sequences",
        "reasoning_effort": "output_config.effort",
        "user": "metadata.user_id",
        "parallel_tool_calls": "tool_choice.disable_parallel_tool_use",
        "response_format": "output_config.format",
    },
    max_temperature=1,
    marks_cache_blindly=True,
)


class Body(Struct):
    """The fields that the gateway reads or translates, beside the `Parameters`."""

    model: ModelName
    messages: Annotated[list[Any], Meta(min_length=1)]
    system: str | list[Json] = ""
    stream: bool = False
    max_tokens: Annotated[int, Meta(ge=0)] = 0
    tools: list[Json] = []
    tool_choice: Json = {}
    stop_sequences: list[str] = []
    thinking: Json = {}
    output_config: Json = {}
    output_format: Json = {}  # Where `output_config.format` stood as a beta.
    metadata: Json = {}
    service_tier: str = "auto"
    vendor_params: Json | None = None
    n: Annotated[int, Meta(ge=1, le=1)] = 1  # Not in this API, but adapters would heed it.


class Function(Struct):
    name: Annotated[str, Meta(min_length=1)]
    input_schema: Json | None = None
    description: str | None = None
    strict: bool | None = None


def read_request(given: Json, headers: Mapping[str, str]) -> Request:
    fields = without_nulls(given)
    body = checked(fields, Body)
    history = History(body.system, body.messages)
    tools = [_tool(tool, f"tools[{at}]") for at, tool in enumerate(body.tools)]
    if history.tool_changes:
        tools = _changed(tools, history.tool_changes)
    params = _params(fields, body, history.effort) | history.params
    choice = _tool_choice(body.tool_choice, params)
    if choice and choice.mode == "required" and not tools:
        raise no_tools_to_call()
    request = Request(
        body.model,
        history.messages,
        body.stream,
        tools,
        choice,
        _format(body.output_config.get("format") or body.output_format, params),
        checked_params(params),
        checked_vendor_params(body.vendor_params),
        api="messages",
        conventions=CONVENTIONS,
        original={name: value for name, value in given.items() if name != "vendor_params"},
        headers={name: headers[name] for name in HEADERS if name in headers and headers[name].isascii()},
    )
    mark_optional_tools(request)
    return request


def _params(fields: Json, body: Body, later_effort: Any) -> Json:
    effort = later_effort or body.output_config.get("effort")
    translated = {
        "stop": body.stop_sequences or None,
        "reasoning_effort": effort and checked(effort, str, "output_config.effort"),
        "user": _user(body.metadata.get("user_id")),
        "service_tier": {"auto": None, "standard_only": "default"}.get(body.service_tier, body.service_tier),
        "parallel_tool_calls": False if body.tool_choice.get("disable_parallel_tool_use") else None,
    }
    untranslated = {
        "output_config": non_null_except(body.output_config, "effort", "format"),
        "metadata": non_null_except(body.metadata, "user_id"),
    }
    return (
        non_null_except(fields, *READ_HERE)
        | {name: Native(fields[name]) for name in CLAUDE_ALONE if isinstance(fields.get(name), dict)}
        | {f"{outer}.{name}": value for outer, inner in untranslated.items() for name, value in inner.items()}
        | without_nulls(translated)
    )


def _user(user_id: Any) -> str | None:
    """Claude Code's is longer than other vendors take."""
    if not isinstance(user_id, str) or not user_id:
        return None
    return user_id if len(user_id) <= MAX_USER_LENGTH else hashlib.sha256(user_id.encode()).hexdigest()


def _tool(fields: Json, param: str) -> Tool | Native:
    if fields.get("type") not in (None, "custom"):
        # Another vendor's search would ignore limits on domains, so it cannot stand in for one with any.
        is_held = fields.get("allowed_domains") or fields.get("blocked_domains")
        return HostedTool(fields, is_search=str(fields["type"]).startswith("web_search_") and not is_held)
    tool = checked(fields, Function, param)
    return Tool(tool.name, tool.description, tool.input_schema, tool.strict, cache_mark(fields))


def _changed(declared: list[Tool | Native], changes: list[Json]) -> list[Tool | Native]:
    """The tools that are on offer after the conversation's additions and removals."""
    tools = {_name(tool) or at: tool for at, tool in enumerate(declared)}
    removed = set()
    for change in changes:
        match change:
            case {"type": "tool_addition", "tool": {"definition": dict(definition)}}:
                tool = _tool(definition, "messages.tool_addition")
                tools[_name(tool)] = tool
                removed.discard(_name(tool))
            case {"type": "tool_addition", "tool": {"name": str(name)}}:
                removed.discard(name)
            case {"type": "tool_removal", "tool": {"name": str(name)}}:
                removed.add(name)
    return [tool for name, tool in tools.items() if name not in removed]


def _name(tool: Tool | Native) -> str:
    return tool.name if isinstance(tool, Tool) else str(tool.fields.get("name") or "")


def _tool_choice(wanted: Json, params: Json) -> ToolChoice | None:
    """A choice that only Claude knows goes into `params`, where any other vendor refuses it."""
    match wanted:
        case {"type": "tool", "name": str(name)}:
            return ToolChoice("required", (name,))
        case {"type": str(mode)} if mode in TOOL_MODES:
            return TOOL_MODES[mode]
        case _ if wanted:
            params["tool_choice"] = Native(wanted)
    return None


def _format(wanted: Any, params: Json) -> JsonFormat | None:
    match wanted:
        case {"type": "json_schema", "schema": dict(schema)}:
            return JsonFormat(schema, strict=True)
        case _ if wanted:
            params["output_config.format"] = Native(checked(wanted, Json, "output_config.format"))
    return None
