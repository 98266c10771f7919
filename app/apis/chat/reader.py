"""Reads and checks a Chat Completions request."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from adapters.errors import RequestError
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import JsonFormat, Native, Request, Tool, ToolChoice
from app.apis.chat.history import read_messages
from app.apis.reading import (
    ModelName,
    Schema,
    checked,
    checked_params,
    checked_vendor_params,
    no_tools_to_call,
)

READ_HERE = ("model", "messages", "stream", "tools", "tool_choice", "response_format", "vendor_params")


class Body(Struct):
    """The fields that are no `Parameters`, and that the gateway reads or translates."""

    model: ModelName
    messages: Annotated[list[Any], Meta(min_length=1)]
    stream: bool = False
    tools: list[Json] = []
    tool_choice: str | Json | None = None
    response_format: Json | None = None
    vendor_params: Json | None = None


class Function(Struct):
    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    cache_control: Json | None = None


class NamedTool(Struct):
    function: Function


class AllowedTools(Struct):
    tools: list[NamedTool]
    mode: Literal["auto", "required"] = "auto"


def read_request(fields: Json) -> Request:
    fields = without_nulls(fields)
    match fields.get("reasoning_effort"):  # As LiteLLM takes it.
        case "disable":
            fields["reasoning_effort"] = "none"
        case {"effort": effort}:
            fields["reasoning_effort"] = effort
    body = checked(fields, Body)
    request = Request(
        body.model,
        read_messages(body.messages),
        body.stream,
        [_tool(tool, f"tools[{at}]") for at, tool in enumerate(body.tools)],
        _tool_choice(body.tool_choice) if body.tool_choice else None,
        _format(body.response_format) if body.response_format else None,
        checked_params(non_null_except(fields, *READ_HERE)),
        checked_vendor_params(body.vendor_params),
    )
    if request.tool_choice and request.tool_choice.mode == "required" and not request.tools:
        raise no_tools_to_call()
    for name in ("schema", "response_schema"):  # As llama.cpp and Together take it, and as LiteLLM does.
        if body.response_format and name in body.response_format:
            request.response_format = JsonFormat(checked(body.response_format[name], Json, "response_format"))
    return request


def _tool(fields: Json, param: str) -> Tool | Native:
    if "input_schema" in fields and fields.get("type") in (None, "custom"):  # In Anthropic's form.
        function = checked(fields | {"parameters": fields["input_schema"]}, Function, param)
        return _function(function, {})
    if fields.get("type") == "custom":
        raise RequestError("Tools of type `custom` cannot be streamed on this route: use a function.", param)
    if fields.get("type", "function") != "function":
        return Native(fields)
    return _function(checked(fields, NamedTool, param).function, non_null_except(fields, "type", "function"))


def _function(function: Function, extra: Json) -> Tool:
    if function.cache_control:
        extra = {"cache_control": function.cache_control} | extra
    return Tool(function.name, function.description, function.parameters, function.strict, extra)


def _tool_choice(choice: str | Json) -> ToolChoice:
    match choice:  # In Anthropic's form.
        case {"type": "auto" | "none" | "any" | "required" as mode}:
            choice = mode
        case {"type": "tool", "name": str(name)}:
            return ToolChoice("required", (name,))
    if isinstance(choice, str):
        return checked({"mode": "required" if choice == "any" else choice}, ToolChoice, "tool_choice")
    if choice.get("type") == "allowed_tools":
        allowed = checked(choice.get("allowed_tools"), AllowedTools, "tool_choice.allowed_tools")
        return ToolChoice(
            allowed.mode if allowed.tools else "none", tuple(t.function.name for t in allowed.tools)
        )
    return ToolChoice("required", (checked(choice, NamedTool, "tool_choice").function.name,))


def _format(fields: Json) -> JsonFormat | None:
    match fields.get("type"):
        case "text":
            return None
        case "json_object":
            return JsonFormat()
        case "json_schema":
            wanted = checked(fields.get("json_schema", fields), Schema, "response_format.json_schema")
            return JsonFormat(wanted.schema, wanted.name, wanted.description, wanted.strict)
    raise RequestError("`response_format.type` must be text, json_object or json_schema.", "response_format")
