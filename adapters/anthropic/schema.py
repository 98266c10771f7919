"""JSON schemas in the subset that Claude can be held to."""

from typing import Any

from adapters.json_values import Json, as_text

KEPT = ("type", "enum", "const", "required", "title", "description", "$ref")
FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


def closed_schema(schema: Any) -> Any:
    """Close every object, and tell the model in words of the constraints that would be a 400."""
    if not isinstance(schema, dict):
        return schema
    closed: Json = {}
    in_words: Json = {}
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            closed[key] = {name: closed_schema(inner) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf") and isinstance(value, list):
            closed["anyOf" if key == "oneOf" else key] = [closed_schema(inner) for inner in value]
        elif key == "items":
            closed[key] = closed_schema(value)
        elif key in KEPT or (key == "format" and value in FORMATS) or (key == "minItems" and value in (0, 1)):
            closed[key] = value
        elif key not in ("additionalProperties", "$schema"):
            in_words[key] = value
    kinds = schema.get("type")
    if kinds == "object" or (isinstance(kinds, list) and "object" in kinds):
        closed["additionalProperties"] = False
    if in_words and "$ref" not in closed:
        closed["description"] = f"{closed.get('description', '')}\n\n{as_text(in_words)}".strip()
    return closed
