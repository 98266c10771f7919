"""Other names for the parameters whose own Claude would refuse, such as `$top` or `ids[]`.

It checks only those at the top of a schema.
"""

import re
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from adapters.fitting.tool_names import plain_name
from adapters.json_values import Json, as_text
from adapters.request import Request, Tool, ToolCall
from adapters.tool_schema import with_in_words
from adapters.translation.schemas import rewritten

TAKEN = re.compile(r"[A-Za-z0-9_.-]{1,64}")

_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def with_plain_parameters(request: Request) -> tuple[Request, dict[str, str]]:
    """In its tools, and the calls in its history. With it come the client's names, by the new ones."""
    by_tool = {
        tool.name: names for tool in request.tools if isinstance(tool, Tool) and (names := _new_names(tool))
    }
    if not by_tool:
        return request, {}
    tools = [
        replace(tool, parameters=_renamed_schema(tool.schema, by_tool[tool.name]))
        if isinstance(tool, Tool) and tool.name in by_tool
        else tool
        for tool in request.tools
    ]
    messages = [
        replace(message, calls=tuple(_renamed_call(call, by_tool.get(call.name)) for call in message.calls))
        for message in request.messages
    ]
    clients_names = {new: old for names in by_tool.values() for old, new in names.items()}
    return replace(request, tools=tools, messages=messages), clients_names


def _new_names(tool: Tool) -> dict[str, str]:
    properties = tool.schema.get("properties")
    names = properties if isinstance(properties, dict) else ()
    return {name: plain_name(name) for name in names if not TAKEN.fullmatch(name)}


def _renamed_schema(schema: Json, names: dict[str, str]) -> Json:
    """A parameter's description gives its own name, which the tool's description may use."""

    def with_new_reference(each: Json) -> Json:
        match str(each.get("$ref")).split("/"):
            case ["#", "properties", name, *rest] if name in names:
                return each | {"$ref": "/".join(["#/properties", names[name], *rest])}
        return each

    properties = {
        names.get(name, name): with_in_words(inner, {"name": name})
        if name in names and isinstance(inner, dict)
        else inner
        for name, inner in schema.get("properties", {}).items()
    }
    schema = schema | {"properties": properties}
    if isinstance(required := schema.get("required"), list):
        schema["required"] = [names.get(str(name), name) for name in required]
    return rewritten(schema, with_new_reference)


def _renamed_call(call: ToolCall, names: dict[str, str] | None) -> ToolCall:
    if not names:
        return call
    with suppress(
        msgspec.DecodeError, RecursionError
    ):  # Arguments that are no object have no names to change.
        members = _decode_members(call.arguments)
        return replace(call, arguments=as_text({names.get(key, key): raw for key, raw in members.items()}))
    return call
