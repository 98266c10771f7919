"""JSON schemas in the subset that Gemini can be held to."""

from adapters.json_values import Json
from adapters.translation.schemas import restricted

KEPT = frozenset(
    (
        *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "anyOf", "allOf"),
        *("items", "prefixItems", "minItems", "maxItems", "minimum", "maximum"),
        *("properties", "additionalProperties", "required", "propertyOrdering"),
    )
)


def gemini_schema(schema: Json) -> Json:
    return restricted(schema, _takes)


def _takes(key: str, value: object) -> bool:
    if key == "enum":  # Of strings and numbers. A null is let be, or no optional enum would be enforced.
        return isinstance(value, list) and not any(isinstance(entry, bool | list | dict) for entry in value)
    return key in KEPT
