"""JSON schemas as pydantic and zod write them, cut down to the keywords that a vendor takes."""

from collections.abc import Callable
from typing import Any

from adapters.json_values import Json, as_text

SCHEMAS_BY_NAME = ("properties", "$defs")
SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "allOf")
SAYS_NOTHING = ("$schema", "$comment", "discriminator")


def restricted(schema: Any, kept: Callable[[Json], Json]) -> Any:
    """`kept` gives what the vendor takes of one level. The model is told of the rest in words."""
    if isinstance(schema, list):
        return [restricted(inner, kept) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    schema = _in_one_spelling(schema)
    taken = kept(schema)
    in_words = {key: value for key, value in schema.items() if key not in taken and key not in SAYS_NOTHING}
    for key, value in taken.items():
        if key in SCHEMAS_BY_NAME and isinstance(value, dict):
            taken[key] = {name: restricted(inner, kept) for name, inner in value.items()}
        elif key in SCHEMAS:
            taken[key] = restricted(value, kept)
    if in_words:
        taken["description"] = f"{taken.get('description', '')}\n\n{as_text(in_words)}".strip()
    if "$ref" in taken and "anyOf" not in taken and not all(key.startswith("$") for key in taken):
        taken["anyOf"] = [{"$ref": taken.pop("$ref")}]  # A reference has to stand alone.
    return taken


def _in_one_spelling(schema: Json) -> Json:
    """Older drafts' keywords as today's, and every choice as `anyOf` or `enum`. The order stays."""
    spelled: Json = {}
    for key, value in schema.items():
        match key, value:
            case "definitions", _ if "$defs" not in schema:
                key = "$defs"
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
