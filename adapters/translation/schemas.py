"""JSON schemas as pydantic and zod write them, cut down to the keywords that a vendor takes."""

from collections.abc import Callable
from typing import Any

from adapters.json_values import Json
from adapters.tool_schema import with_in_words

SCHEMAS_BY_NAME = ("properties", "$defs")
SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "allOf")
RARER_BY_NAME = ("definitions", "patternProperties", "dependentSchemas")
RARER = ("oneOf", "not", "if", "then", "else", "contains", "propertyNames")
ALL_BY_NAME, ALL_SCHEMAS = frozenset(SCHEMAS_BY_NAME + RARER_BY_NAME), frozenset(SCHEMAS + RARER)
SAYS_NOTHING = ("$schema", "$comment", "discriminator")

Takes = Callable[[str, Any], bool]
Finish = Callable[[Json], Json]


def with_items(schema: Json) -> Json:
    """OpenAI and Gemini refuse an array that does not say what it holds, as many MCP servers write one."""
    return rewritten(schema, lambda each: each | {"items": {}} if lacks_items(each) else each)


def rewritten(schema: Json, rewrite: Finish) -> Json:
    """What `rewrite`, which must not change its argument, makes of the schema and of each one within it."""
    changed: Json = {}
    for key, value in (schema := rewrite(schema)).items():
        if key in ALL_BY_NAME and isinstance(value, dict):
            changed[key] = {name: _rewritten_within(inner, rewrite) for name, inner in value.items()}
        elif key in ALL_SCHEMAS:
            changed[key] = _rewritten_within(value, rewrite)
    return schema | changed if changed else schema


def _rewritten_within(value: Any, rewrite: Finish) -> Any:
    if isinstance(value, list):
        return [_rewritten_within(entry, rewrite) for entry in value]
    return rewritten(value, rewrite) if isinstance(value, dict) else value


def lacks_items(schema: Json) -> bool:
    kinds = schema.get("type")
    return (kinds == "array" or (isinstance(kinds, list) and "array" in kinds)) and "items" not in schema


def with_reference_alone(schema: Json) -> Json:
    if "$ref" in schema and "anyOf" not in schema and not all(key.startswith("$") for key in schema):
        schema["anyOf"] = [{"$ref": schema.pop("$ref")}]
    return schema


def restricted(schema: Json, takes: Takes, finish: Finish = with_reference_alone) -> Json:
    """Keep each keyword that the vendor `takes` with its value. The model is told of the rest in words.

    `finish` has the last word on the schema and on each one within it.
    """
    kept: Json = {}
    in_words: Json = {}
    for key, value in _in_one_spelling(schema).items():
        if not takes(key, value):
            in_words |= {} if key in SAYS_NOTHING else {key: value}
        elif key in SCHEMAS_BY_NAME and isinstance(value, dict):
            kept[key] = {name: _inner(inner, takes, finish) for name, inner in value.items()}
        else:
            kept[key] = _inner(value, takes, finish) if key in SCHEMAS else value
    return finish(with_in_words(kept, in_words))


def _inner(value: Any, takes: Takes, finish: Finish) -> Any:
    if isinstance(value, list):
        return [_inner(entry, takes, finish) for entry in value]
    return restricted(value, takes, finish) if isinstance(value, dict) else value


def _in_one_spelling(schema: Json) -> Json:
    """Older drafts' keywords as today's, and every choice as `anyOf` or `enum`. The order stays."""
    spelled: Json = {}
    for key, value in schema.items():
        match key, value:
            case "definitions" | "$defs", dict():
                key, value = "$defs", spelled.get("$defs", {}) | value
            case "definitions" | "$defs", _:
                continue
            case "$ref", str():
                value = value.replace("#/definitions/", "#/$defs/").replace("/oneOf/", "/anyOf/")
            case "items", list():
                key = "prefixItems"
            case ("oneOf", _) | ("allOf", [_]) if "anyOf" not in schema and "anyOf" not in spelled:
                key = "anyOf"
            case "const", str() if "enum" not in schema:
                key, value = "enum", [value]
        spelled[key] = value
    return spelled
