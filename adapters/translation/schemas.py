"""JSON schemas as pydantic and zod write them, cut down to the keywords that a vendor takes."""

from collections.abc import Callable
from typing import Any

from adapters.json_values import Json, as_text, encode, non_null_except

SCHEMAS_BY_NAME = ("properties", "$defs")
SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "allOf")
SAYS_NOTHING = ("$schema", "$comment", "discriminator")
NOT_AT_ROOT = ("$ref", "anyOf", "oneOf", "allOf", "not", "enum", "const")
MAX_CHOICE_DEPTH = 32

Takes = Callable[[str, Any], bool]
Finish = Callable[[Json], Json]


def object_schema(schema: Json) -> Json:
    """A tool's parameters as a plain object. Claude and OpenAI refuse a choice or a reference at the root.

    The properties of all the branches are offered, and the model is told of the choice in words.
    """
    plain: Json = {"type": "object", "properties": {}, **schema}
    if plain["type"] == "object" and None not in plain.values() and plain.keys().isdisjoint(NOT_AT_ROOT):
        return plain
    properties, required = _members(schema, schema, set())
    plain = non_null_except(plain, *NOT_AT_ROOT, "required") | {"type": "object", "properties": properties}
    if required:
        plain["required"] = required
    if rules := {key: schema[key] for key in NOT_AT_ROOT if key != "$ref" and schema.get(key)}:
        plain["description"] = f"{plain.get('description', '')}\n\n{as_text(rules)}".strip()
    return plain


def _members(schema: Any, root: Json, seen: set[str], depth: int = 0) -> tuple[Json, list[str]]:
    """Every property that the schema allows, and those that it always requires."""
    if not isinstance(schema, dict) or depth > MAX_CHOICE_DEPTH:
        return {}, []
    properties = dict(own) if isinstance(own := schema.get("properties"), dict) else {}
    required = [name for name in _listed(schema, "required") if isinstance(name, str)]
    wholes = _listed(schema, "allOf")
    if isinstance(ref := schema.get("$ref"), str) and ref not in seen:
        seen.add(ref)  # Followed only once, or definitions that use each other would multiply the work.
        wholes = [*wholes, referred_to(ref, root)]
    for more, also_required in (_members(whole, root, seen, depth + 1) for whole in wholes):
        properties |= {name: inner for name, inner in more.items() if name not in properties}
        required += also_required
    branches = [
        _members(each, root, seen, depth + 1) for key in ("anyOf", "oneOf") for each in _listed(schema, key)
    ]
    forms: dict[str, dict[bytes, Any]] = {}
    for offered, _ in branches:
        for name, inner in offered.items():
            forms.setdefault(name, {})[encode(inner)] = inner
    for name, each in forms.items():
        properties.setdefault(name, {"anyOf": [*each.values()]} if len(each) > 1 else each.popitem()[1])
    if branches:
        always = set.intersection(*(set(names) for _, names in branches))
        required += [name for name in branches[0][1] if name in always]
    return properties, list(dict.fromkeys(required))


def _listed(schema: Json, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []


def referred_to(ref: str, root: Json) -> Json | None:
    document, *path = ref.split("/")
    node: Any = root if document == "#" else None
    for step in path:
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else None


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
