"""Tools' schemas without the constraints that a vendor would refuse. The model is told of those in words."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from adapters.catalog.options import ToolSchemas
from adapters.errors import RequestError
from adapters.json_values import Json, encode, non_null_except
from adapters.request import Request, Tool
from adapters.tool_schema import with_in_words
from adapters.translation.schemas import lacks_items, restricted, rewritten

# OpenAI compiles a pattern with Python's `re`, which lacks these forms of JavaScript's, and refuses any
# lookaround in a strict tool.
NOT_FOR_OPENAI = re.compile(
    r"\\[pPkc]|\\[ux]\{|\(\?<|\(\?[=!]|\[\^\]|\[[^\[\]]{0,200}(\\[wds]-[^\]]|[^\[\]^]-\\[wds])"
)
# llama.cpp makes a grammar of the schema. It takes a pattern with anchors and without classes such as `\d`,
# and writes a length out as that many repetitions, of which it allows 2,000.
FOR_A_GRAMMAR = re.compile(r"\^(?:[^\\(]|\\[^A-Za-z0-9]|\((?!\?))*+(?<=\$)")
MAX_REPETITIONS = 2000
LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")
# From the specification of Moonshot's validator, walle.
MOONSHOTS_KEYWORDS = frozenset(
    (
        *("type", "description", "default", "enum", "anyOf", "$defs", "$ref", "minimum", "maximum"),
        *("properties", "required", "additionalProperties", "items", *LENGTHS),
    )
)
TYPES: dict[type, str] = {str: "string", float: "number", int: "number", bool: "boolean", type(None): "null"}
ANY_BUT_AN_ARRAY = [{"type": kind} for kind in ("string", "number", "boolean", "null", "object")]
ANY_VALUE = [*ANY_BUT_AN_ARRAY, {"type": "array", "items": {"anyOf": ANY_BUT_AN_ARRAY}}]
# Of all of a request's schemas. With `ANY_VALUE` in each property, they grow to thirty times their size.
MAX_BYTES_FOR_MOONSHOT = 2**20


def with_fitted_schemas(request: Request, dialect: ToolSchemas) -> Request:
    if dialect == "any":
        return request
    if dialect == "moonshot":
        schemas = [tool.parameters for tool in request.tools if isinstance(tool, Tool)]
        if len(encode(schemas)) > MAX_BYTES_FOR_MOONSHOT:
            message = f"For this vendor, the schemas of `tools` may take {MAX_BYTES_FOR_MOONSHOT} bytes."
            raise RequestError(message, "tools")
    tools = [_fitted_tool(tool, dialect) if isinstance(tool, Tool) else tool for tool in request.tools]
    return replace(request, tools=tools)


def _fitted_tool(tool: Tool, dialect: ToolSchemas) -> Tool:
    schema = tool.schema if dialect == "moonshot" else tool.parameters
    return replace(tool, parameters=fitted_schema(schema, dialect)) if schema else tool


def fitted_schema(schema: Json, dialect: ToolSchemas) -> Json:
    if dialect == "any":
        return schema
    if dialect == "moonshot":
        plain = restricted(schema, lambda keyword, _: keyword in MOONSHOTS_KEYWORDS, lambda each: each)
        return _typed_as_moonshot_wants(plain)
    telltale, refuses = REFUSED[dialect]
    # Most schemas have nothing of the kind, and a search of their text is far quicker than a walk.
    return rewritten(schema, partial(_without, refuses)) if telltale.search(encode(schema)) else schema


def _without(refuses: Callable[[str, Any], bool], schema: Json) -> Json:
    if not (refused := {keyword: value for keyword, value in schema.items() if refuses(keyword, value)}):
        return schema
    return with_in_words({key: value for key, value in schema.items() if key not in refused}, refused)


def _patterns(keyword: str, value: Any) -> list[str]:
    if keyword == "patternProperties" and isinstance(value, dict):
        return list(value)
    return [value] if keyword == "pattern" and isinstance(value, str) else []


def _openai_refuses(keyword: str, value: Any) -> bool:
    return any(NOT_FOR_OPENAI.search(pattern.replace("\\\\", "_")) for pattern in _patterns(keyword, value))


def _grammar_refuses(keyword: str, value: Any) -> bool:
    if keyword in LENGTHS:
        return isinstance(value, int) and value >= MAX_REPETITIONS
    return not all(map(FOR_A_GRAMMAR.fullmatch, _patterns(keyword, value)))


REFUSED: dict[ToolSchemas, tuple[re.Pattern[bytes], Callable[[str, Any], bool]]] = {
    "openai": (re.compile(rb'"pattern'), _openai_refuses),
    "grammar": (re.compile(rb'"(pattern|m(in|ax)(Length|Items)":\d{4})'), _grammar_refuses),
    "xai": (re.compile(rb'Contains"'), lambda keyword, _: keyword in ("minContains", "maxContains")),
}


def _typed_within(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_typed_within, value))
    return _typed_as_moonshot_wants(value) if isinstance(value, dict) else value


def _typed_as_moonshot_wants(given: Json) -> Json:
    """Each schema has a `type`, but for a choice or a reference, which have only a description beside.

    What is put in words is taken from `given`. Words made of an inner schema's words would be escaped again
    at each level, and so double in size.
    """
    schema = dict(given)
    beside: Json = {key: schema.pop(key) for key in ("description", "$defs") if key in schema}
    if "$defs" in beside:
        beside["$defs"] = {name: _typed_within(inner) for name, inner in beside["$defs"].items()}
    if "$ref" in schema:
        reference = {"$ref": schema.pop("$ref")}
        schema.pop("type", None)
        return with_in_words(beside | reference, schema)
    if isinstance(choices := schema.pop("anyOf", None), list):
        branches = _typed_within(choices)
        if branches and all(isinstance(each, dict) and each.keys() & {"type", "$ref"} for each in branches):
            schema.pop("type", None)
            return with_in_words(beside | {"anyOf": branches}, schema)
        beside = with_in_words(beside, {"anyOf": choices})  # These only add to what the schema itself says.
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {name: _with_a_type(inner) for name, inner in properties.items()}
    if "items" in schema or lacks_items(schema):
        schema["items"] = _with_a_type(schema.get("items"))
    if "additionalProperties" in schema:
        schema["additionalProperties"] = _typed_within(schema["additionalProperties"])
    return schema | beside


def _with_a_type(given: Any) -> Json:
    known = _typed_as_moonshot_wants(given) if isinstance(given, dict) else {}
    if known.keys() & {"type", "anyOf", "$ref"}:
        return known
    if "properties" in known or "items" in known:
        return known | {"type": "object" if "properties" in known else "array"}
    values = known.get("enum")
    kinds = {TYPES.get(type(value)) for value in values} if isinstance(values, list) else set()
    if len(kinds) == 1 and None not in kinds:
        return known | {"type": kinds.pop()}
    described = {"description": known["description"]} if "description" in known else {}
    rest = {key: given[key] for key in non_null_except(known, "description")}
    return with_in_words(described | {"anyOf": ANY_VALUE}, rest)
