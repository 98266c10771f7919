"""What the APIs' request readers share."""

import mimetypes
import re
from functools import cache
from typing import Annotated, Any, TypeVar, cast

import msgspec

from adapters.errors import RequestError
from adapters.json_values import Json
from adapters.request import HostedTool, Parameters, Part, Request, TextPart, Tool, ToolChoice

Shape = TypeVar("Shape")

Positive = Annotated[int, msgspec.Meta(ge=1)]
MAX_MODEL_LENGTH = 1024
ModelName = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_MODEL_LENGTH)]
CHECKED_AT_ONCE = 1000
# msgspec checks a struct five times as fast as a typed dict.
KnownParams = msgspec.defstruct(
    "KnownParams", [(*field, None) for field in Parameters.__annotations__.items()]
)


class Audio(msgspec.Struct):
    data: str
    format: str


class Schema(msgspec.Struct):
    schema: Json = {}
    name: str = "response"
    description: str | None = None
    strict: bool | None = None


def checked(value: Any, shape: type[Shape], param: str = "") -> Shape:
    """`value` as `shape`, or a 400 that names the field that does not fit."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        missing = re.search(r"missing required field `(\w+)`", problem)
        name = f"{param}{path.rstrip('`')}{f'.{missing[1]}' if missing else ''}".lstrip(".")
        problem = "It is missing" if missing else problem
        raise RequestError(f"Invalid `{name}`: {problem:.200}.", name) from error


def checked_each(values: list[Any], shape: type[list[Shape]], param: str) -> list[Shape]:
    """As `checked`, for a history. It goes in steps, between which the event loop can cut in."""
    shaped: list[Shape] = []
    try:
        for at in range(0, len(values), CHECKED_AT_ONCE):
            shaped += msgspec.convert([values[at : at + CHECKED_AT_ONCE]], _box_of(shape)).values
    except msgspec.ValidationError:
        return checked(values, shape, param)  # It names the place in the whole list.
    return shaped


@cache
def _box_of(shape: type) -> Any:
    """msgspec works out a struct's types once, but a list's on every call."""
    return msgspec.defstruct("Box", [("values", shape)], array_like=True)


def checked_params(fields: Json) -> Parameters:
    """The fields themselves, with all that `Parameters` has no name for."""
    checked(fields, KnownParams)
    return cast(Parameters, fields)


def checked_vendor_params(params: Json | None) -> Json:
    # A client key may be bound to certain models, and the reply has to be a stream.
    if reserved := next((name for name in params or () if name.casefold() in ("model", "stream")), None):
        raise RequestError(f"`vendor_params` may not set `{reserved}`.", "vendor_params")
    return params or {}


def simplest(parts: list[Part]) -> str | list[Part]:
    """Every vendor takes a string, and not every one a list."""
    match parts:
        case [TextPart(text, extra)] if not extra:
            return text
    return parts or ""


def file_url(file_data: str | None, filename: str | None) -> str | None:
    """OpenAI documents `file_data` as base64, and its examples make it a `data:` URL. Clients send both."""
    if not file_data or ":" in file_data[:8]:
        return file_data
    return f"data:{mimetypes.guess_type(filename or '')[0] or 'application/pdf'};base64,{file_data}"


def cache_mark(fields: Json) -> Json:
    return {"cache_control": mark} if (mark := fields.get("cache_control")) else {}


def mark_optional_tools(request: Request) -> None:
    """Agents offer hosted tools to every model. But one that is asked only to search would invent."""
    choice = request.tool_choice or ToolChoice()
    has_function = any(isinstance(tool, Tool) for tool in request.tools)
    for tool in request.tools:
        if isinstance(tool, HostedTool):
            is_chosen = tool.fields.get("name") in choice.names
            tool.is_optional = choice.mode == "none" or (has_function and not is_chosen)


def no_tools_to_call() -> RequestError:
    return RequestError("`tool_choice` asks for a call, but there are no `tools`.", "tool_choice")
