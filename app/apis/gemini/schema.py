"""Google's dialect of OpenAPI schemas, as JSON Schema. Clients write its types into JSON Schema too."""

from typing import Any

from adapters.gemini.spelling import camel_name
from adapters.json_values import Json
from adapters.translation.schemas import SCHEMAS, SCHEMAS_BY_NAME

# Google's JSON has these numbers as strings, since they have 64 bits.
COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
RESPELLED = (*COUNTS, "anyOf", "additionalProperties", "propertyOrdering")
RENAMED = {"defs": "$defs", "ref": "$ref"}


def json_schema(given: Json) -> Json:
    schema: Json = {}
    for key, value in given.items():
        key = name if (name := camel_name(key)) in RESPELLED else RENAMED.get(key, key)
        if value is not None or key in ("const", "default"):
            schema[key] = _value(key, value)
    if schema.get("type") == "type_unspecified":
        del schema["type"]
    if schema.get("format") == "enum":
        del schema["format"]
    if schema.get("type") == "integer" and isinstance(schema.get("enum"), list):
        schema["enum"] = list(map(_integer, schema["enum"]))
    order, properties = schema.pop("propertyOrdering", None), schema.get("properties")
    if isinstance(order, list) and isinstance(properties, dict):
        first = {name: properties[name] for name in map(str, order) if name in properties}
        schema["properties"] = first | properties
    return _or_null(schema) if schema.pop("nullable", None) is True else schema


def _value(key: str, value: Any) -> Any:
    if key in (*SCHEMAS_BY_NAME, "definitions") and isinstance(value, dict):
        return {name: _within(inner) for name, inner in value.items()}
    if key in SCHEMAS or key == "oneOf":
        return _within(value)
    if key == "type":
        return list(map(_lower, value)) if isinstance(value, list) else _lower(value)
    if key == "$ref" and isinstance(value, str):
        return value.replace("#/defs/", "#/$defs/")
    return _integer(value) if key in COUNTS else value


def _within(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_within, value))
    return json_schema(value) if isinstance(value, dict) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _integer(value: Any) -> Any:
    is_digits = isinstance(value, str) and len(value) <= 20 and value.removeprefix("-").isdecimal()
    return int(value) if is_digits else value


def _or_null(schema: Json) -> Json:
    if isinstance(values := schema.get("enum"), list) and None not in values:
        schema["enum"] = [*values, None]
    if isinstance(kind := schema.get("type"), str):
        return schema if kind == "null" else schema | {"type": [kind, "null"]}
    if isinstance(choices := schema.get("anyOf"), list):
        return schema | {"anyOf": [*choices, {"type": "null"}]}
    return {"anyOf": [schema, {"type": "null"}]} if "$ref" in schema else schema
