"""Reads and checks a Messages request.

Claude gets the body as it came, so nothing is refused here for being unknown. What has no translation becomes
`Native`, and the adapter of any other vendor refuses that.
"""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import JsonFormat, Native, Request, Tool, ToolChoice
from app.apis.messages.history import History
from app.apis.reading import MAX_MODEL_LENGTH, cache_mark, checked, checked_vendor_params, no_tools_to_call

HEADERS = ("anthropic-version", "anthropic-beta")
READ_HERE = (
    *("model", "messages", "system", "stream", "tools", "tool_choice", "stop_sequences", "metadata"),
    *("output_config", "output_format", "service_tier", "vendor_params"),
)
# Without these, a model would answer another conversation, or answer in place of summing it up.
CLAUDE_ALONE = ("thread", "compaction")
TOOL_MODES = {"auto": ToolChoice(), "none": ToolChoice("none"), "any": ToolChoice("required")}
MAX_USER_LENGTH = 64


class Body(Struct):
    """The fields that the gateway reads or translates. Others pass unchecked."""

    model: Annotated[str, Meta(min_length=1, max_length=MAX_MODEL_LENGTH)]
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
    temperature: float = 1
    top_p: float = 1
    vendor_params: Json | None = None
    # Not of this API, but adapters know them from Chat Completions.
    n: Annotated[int, Meta(ge=1, le=1)] = 1
    max_completion_tokens: int = 1
    frequency_penalty: float = 0
    presence_penalty: float = 0
    stop: str | list[str] = ""
    reasoning_effort: str = ""
    stream_options: Json = {}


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
    request = Request(
        body.model,
        history.messages,
        body.stream,
        tools,
        params=_params(fields, body, history.effort) | history.params,
        vendor_params=checked_vendor_params(body.vendor_params),
        api="messages",
        original={name: value for name, value in given.items() if name != "vendor_params"},
        headers={name: headers[name] for name in HEADERS if name in headers and headers[name].isascii()},
    )
    _choose_tools(request, body.tool_choice)
    _choose_format(request, body.output_config.get("format") or body.output_format)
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
        return Native(fields)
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


def _choose_tools(request: Request, wanted: Json) -> None:
    match wanted:
        case {"type": "tool", "name": str(name)}:
            request.tool_choice = ToolChoice("required", (name,))
        case {"type": str(mode)} if mode in TOOL_MODES:
            request.tool_choice = TOOL_MODES[mode]
        case _ if wanted:
            request.params["tool_choice"] = Native(wanted)
    if request.tool_choice and request.tool_choice.mode == "required" and not request.tools:
        raise no_tools_to_call()


def _choose_format(request: Request, wanted: Any) -> None:
    match wanted:
        case {"type": "json_schema", "schema": dict(schema)}:
            request.response_format = JsonFormat(schema, strict=True)
        case _ if wanted:
            request.params["output_config.format"] = Native(checked(wanted, Json, "output_config.format"))
