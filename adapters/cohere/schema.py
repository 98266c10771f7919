"""JSON schemas in the subset that Cohere's models can be held to."""

import re
from typing import Any

from adapters.json_values import Json
from adapters.translation.schemas import restricted

KEPT = (
    *("$defs", "$ref", "type", "title", "description", "enum", "const", "anyOf"),
    *("items", "properties", "additionalProperties", "required"),
)
FORMATS = ("date-time", "date", "time", "uuid")
ANCHOR_OR_LOOKAHEAD = re.compile(r"(?<![\\\[])\^|(?<!\\)\$|\(\?[=!]")


def cohere_schema(schema: Json) -> Json:
    return restricted(schema, _takes)


def _takes(key: str, value: Any) -> bool:
    if key == "pattern":
        return isinstance(value, str) and not ANCHOR_OR_LOOKAHEAD.search(value)
    return key in KEPT or (key == "format" and value in FORMATS)
