"""JSON schemas in the subset that Gemini can be held to."""

from adapters.json_values import Json
from adapters.translation.schemas import lacks_items, restricted, with_reference_alone

KEPT = frozenset(
    (
        *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "anyOf", "allOf"),
        *("items", "prefixItems", "minItems", "maxItems", "minimum", "maximum"),
        *("properties", "additionalProperties", "required", "propertyOrdering"),
    )
)


def gemini_schema(schema: Json) -> Json:
    return restricted(schema, _takes, _completed)


def _completed(schema: Json) -> Json:
    """Gemini refuses an array without `items`, and a `required` name that `properties` lacks."""
    if lacks_items(schema) and "prefixItems" not in schema:
        schema["items"] = {}
    properties, required = schema.get("properties"), schema.get("required")
    if isinstance(properties, dict) and isinstance(required, list):
        properties |= {name: {} for name in required if isinstance(name, str) and name not in properties}
    return with_reference_alone(schema)


def _takes(key: str, value: object) -> bool:
    if key == "enum":  # Of strings and numbers. A null is let be, or no optional enum would be enforced.
        return isinstance(value, list) and not any(isinstance(entry, bool | list | dict) for entry in value)
    return key in KEPT
