"""Reads and checks a `generateContent` request.

Google gets the body as it came, so nothing is refused here for being unknown. What has no translation becomes
`Native`, and the adapter of any other vendor refuses that.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from adapters.gemini.spelling import camel, camel_name, listed
from adapters.json_values import Json, without_nulls
from adapters.request import Conventions, HostedTool, Native, Request, Tool, ToolChoice
from app.apis.gemini.generation import NAMES, Generation
from app.apis.gemini.history import History
from app.apis.gemini.schema import json_schema
from app.apis.reading import ModelName, checked, checked_params, checked_vendor_params, mark_optional_tools

READ_HERE = (
    *("model", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig"),
    *("safetySettings", "cachedContent", "serviceTier", "vendorParams"),
)
CONVENTIONS = Conventions(
    NAMES | {"messages": "contents", "tool_choice": "toolConfig", "service_tier": "serviceTier"},
    must_ask_for_reasoning=True,
)
SEARCHES = ("googleSearch", "googleSearchRetrieval")
TOOL_MODES: dict[str, Literal["auto", "none", "required"]] = {
    "MODE_UNSPECIFIED": "auto",
    "AUTO": "auto",
    "VALIDATED": "auto",
    "ANY": "required",
    "NONE": "none",
}
FILTER_OFF = ("OFF", "BLOCK_NONE")
SERVICE_TIERS = {"unspecified": None, "standard": "default"}


class Body(Struct, rename="camel"):
    """The fields that the gateway reads or translates. Others pass unchecked."""

    contents: Annotated[list[Any], Meta(min_length=1)] | Json
    system_instruction: Json | str = ""
    tools: list[Json] | Json = []
    tool_config: Json = {}
    generation_config: Json = {}
    safety_settings: list[Json] | Json = []
    cached_content: str = ""
    service_tier: str = "unspecified"
    vendor_params: Json | None = None


class Function(Struct, rename="camel"):
    name: Annotated[str, Meta(min_length=1)]
    description: str | None = None
    parameters: Json | None = None
    parameters_json_schema: Json | None = None


class Calling(Struct, rename="camel"):
    mode: str = "AUTO"
    allowed_function_names: tuple[str, ...] = ()


def read_request(given: Json, model: str, is_streamed: bool = False) -> tuple[Request, bool]:
    """The request, and whether its answer is to show thoughts."""
    fields = camel(given)
    body = checked(fields, Body)
    history, generation = (
        History(body.system_instruction, listed(body.contents)),
        Generation(body.generation_config),
    )
    unknown = {
        name: value for name, value in without_nulls(given).items() if camel_name(name) not in READ_HERE
    }
    params = unknown | _googles_own(body) | generation.params | history.params
    tools = [
        tool for at, entry in enumerate(listed(body.tools)) for tool in _tools(entry, f"tools[{at}]", params)
    ]
    request = Request(
        checked(model, ModelName, "model"),
        history.messages,
        is_streamed,
        tools,
        _tool_choice(camel(body.tool_config), tools, params),
        generation.format,
        checked_params(params),
        checked_vendor_params(body.vendor_params),
        api="gemini",
        conventions=CONVENTIONS,
        original={name: value for name, value in given.items() if camel_name(name) != "vendorParams"},
    )
    mark_optional_tools(request)
    return request, generation.shows_thoughts


def read_count_request(given: Json, model: str) -> Request:
    """It holds `contents` alone, or a whole request."""
    whole = camel(given).get("generateContentRequest")
    return read_request(checked(whole, Json, "generateContentRequest") if whole else given, model)[0]


def _googles_own(body: Body) -> Json:
    params: Json = {}
    if body.cached_content:
        params["cachedContent"] = Native({})
    if filters := listed(body.safety_settings):
        are_off = all(str(each.get("threshold")).upper() in FILTER_OFF for each in filters)
        params["safetySettings"] = True if are_off else Native({})
    if tier := SERVICE_TIERS.get(body.service_tier.lower(), body.service_tier.lower()):
        params["service_tier"] = tier
    return params


def _tools(entry: Json, param: str, params: Json) -> Iterator[Tool | Native]:
    """One entry may hold functions and several of Google's own tools."""
    for kind, value in camel(entry).items():
        if kind != "functionDeclarations":
            # Another vendor's search would ignore limits on sites or times, so it cannot stand in for one
            # with any.
            yield HostedTool({"type": kind, kind: value}, is_search=kind in SEARCHES and not value)
            continue
        for at, declared in enumerate(checked(listed(value), list[Json], f"{param}.{kind}")):
            fields = camel(declared)
            function = checked(fields, Function, f"{param}.{kind}[{at}]")
            schema = function.parameters_json_schema or function.parameters
            yield Tool(function.name, function.description, schema and json_schema(schema))
            params |= {
                f"tools.{name}": True for name in fields if name not in Function.__struct_encode_fields__
            }


def _tool_choice(config: Json, tools: list[Tool | Native], params: Json) -> ToolChoice | None:
    """A choice that only Google can meet goes into `params`, where any other vendor refuses it."""
    place = "toolConfig.functionCallingConfig"
    fields = camel(checked(config.pop("functionCallingConfig", {}), Json, place))
    params |= {f"toolConfig.{name}": True for name in config}
    calling = checked(fields, Calling, place)
    mode = TOOL_MODES.get(calling.mode.upper())
    if not mode or (mode == "required" and not any(isinstance(tool, Tool) for tool in tools)):
        params["tool_choice"] = Native({"type": calling.mode})
        return None
    names = () if mode == "none" else calling.allowed_function_names
    return ToolChoice(mode, names) if names or mode != "auto" else None
