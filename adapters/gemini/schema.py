"""JSON schemas in the subset that Gemini can be held to."""

from adapters.json_values import Json
from adapters.schemas import restricted

KEPT = frozenset(
    (
        *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "anyOf", "allOf"),
        *("items", "prefixItems", "minItems", "maxItems", "minimum", "maximum"),
        *("properties", "additionalProperties", "required", "propertyOrdering"),
    )
)


def gemini_schema(schema: Json) -> Json:
    fitted: Json = restricted(schema, _kept)
    return fitted


def _kept(schema: Json) -> Json:
    return {
        key: value for key, value in schema.items() if key in KEPT or (key == "enum" and _is_plain(value))
    }


def _is_plain(values: object) -> bool:
    """An enum may hold strings and numbers. A null is let be, or no optional enum would be enforced."""
    return isinstance(values, list) and not any(isinstance(value, bool | list | dict) for value in values)
