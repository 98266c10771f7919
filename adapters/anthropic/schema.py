"""JSON schemas in the subset that Claude can be held to."""

from typing import Any

from adapters.json_values import Json
from adapters.translation.schemas import restricted

KEPT = (
    *("$defs", "$ref", "type", "title", "description", "enum", "const", "anyOf", "allOf"),
    *("items", "properties", "additionalProperties", "required"),
)
FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


def closed_schema(schema: Json) -> Json:
    """Close every object, and tell the model in words of the constraints that would be a 400."""
    return restricted(schema, _takes, _closed)


def _takes(key: str, value: Any) -> bool:
    return key in KEPT or (key == "format" and value in FORMATS) or (key == "minItems" and value in (0, 1))


def _closed(schema: Json) -> Json:
    kinds = schema.get("type")
    is_object = kinds == "object" or (isinstance(kinds, list) and "object" in kinds)
    schema.pop("additionalProperties", None)
    return schema | {"additionalProperties": False} if is_object else schema
