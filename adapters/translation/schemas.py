"""JSON schemas as pydantic and zod write them, cut down to the keywords that a vendor takes."""

from collections.abc import Callable
from typing import Any

from adapters.json_values import Json, as_text

SCHEMAS_BY_NAME = ("properties", "$defs")
SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "allOf")
SAYS_NOTHING = ("$schema", "$comment", "discriminator")

Takes = Callable[[str, Any], bool]
Finish = Callable[[Json], Json]


def with_items(schema: Json) -> Json:
    """OpenAI and Gemini refuse an array that does not say what it holds, as many MCP servers write one."""
    changed: Json = {"items": {}} if lacks_items(schema) else {}
    for key, value in schema.items():
        if key in (*SCHEMAS_BY_NAME, "definitions") and isinstance(value, dict):
            changed[key] = {name: _with_items_within(inner) for name, inner in value.items()}
        elif key in SCHEMAS or key == "oneOf":
            changed[key] = _with_items_within(value)
    return schema | changed if changed else schema


def lacks_items(schema: Json) -> bool:
    kinds = schema.get("type")
    return (kinds == "array" or (isinstance(kinds, list) and "array" in kinds)) and "items" not in schema


def _with_items_within(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_items_within, value))
    return with_items(value) if isinstance(value, dict) else value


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
    if in_words:
        kept["description"] = f"{kept.get('description', '')}\n\n{as_text(in_words)}".strip()
    return finish(kept)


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
