"""A tool's parameters as a plain object. Claude and OpenAI refuse a choice or a reference at the root."""

from typing import Any

from adapters.errors import RequestError
from adapters.json_values import MAX_NESTING, Json, as_text, encode, non_null_except

NOT_AT_ROOT = ("$ref", "anyOf", "oneOf", "allOf", "not", "enum", "const")
MAX_CHOICE_DEPTH = 32


def object_schema(schema: Json) -> Json:
    """The properties of all the branches are offered, and the model is told of the choice in words."""
    plain: Json = {"type": "object", "properties": {}, **schema}
    if plain["type"] == "object" and None not in plain.values() and plain.keys().isdisjoint(NOT_AT_ROOT):
        return plain
    properties, required = _members(schema, References(schema))
    plain = non_null_except(plain, *NOT_AT_ROOT, "required") | {"type": "object", "properties": properties}
    if required:
        plain["required"] = required
    rules = {key: schema[key] for key in NOT_AT_ROOT if key != "$ref" and schema.get(key)}
    return with_in_words(plain, rules)


def with_in_words(schema: Json, keywords: Json) -> Json:
    """The schema with these keywords in its description, where the model still reads them."""
    if not keywords:
        return schema
    return schema | {"description": f"{schema.get('description', '')}\n\n{as_text(keywords)}".strip()}


class References:
    """Follows the references in one schema, without letting them multiply its size."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._seen: set[str] = set()
        self._room = 2 * len(encode(root))  # Only parts that lie within each other can add up to more.

    def follow(self, ref: str) -> Json | None:
        """None from the second time on, since definitions may use each other. Raises a 400."""
        if ref in self._seen:
            return None
        self._seen.add(ref)
        if target := referred_to(ref, self._root):
            self._room -= len(encode(target))
        if self._room < 0:
            message = "With each `$ref` at its root written out, a schema is over twice its size."
            raise RequestError(message, "tools")
        return target


def _members(schema: Any, references: References, depth: int = 0) -> tuple[Json, list[str]]:
    """Every property that the schema allows, and those that it always requires."""
    if not isinstance(schema, dict) or depth > MAX_CHOICE_DEPTH:
        return {}, []
    properties = dict(own) if isinstance(own := schema.get("properties"), dict) else {}
    required = [name for name in _listed(schema, "required") if isinstance(name, str)]
    wholes = _listed(schema, "allOf")
    if isinstance(ref := schema.get("$ref"), str):
        wholes = [*wholes, references.follow(ref)]
    for more, also_required in (_members(whole, references, depth + 1) for whole in wholes):
        properties |= {name: inner for name, inner in more.items() if name not in properties}
        required += also_required
    branches = [
        _members(each, references, depth + 1) for key in ("anyOf", "oneOf") for each in _listed(schema, key)
    ]
    if branches:
        offered = _offered_by([each for each, _ in branches])
        properties = properties | offered | properties  # Its own come first, and win.
        always = set.intersection(*(set(names) for _, names in branches))
        required += [name for name in branches[0][1] if name in always]
    return properties, list(dict.fromkeys(required))


def _offered_by(branches: list[Json]) -> Json:
    """The properties of all the branches. One on which they differ becomes a choice."""
    offered: Json = {}
    forms: dict[str, dict[bytes, Any]] = {}
    for branch in branches:
        for name in branch.keys() & offered.keys():
            if name not in forms:
                forms[name] = {encode(offered[name]): offered[name]}
            forms[name][encode(branch[name])] = branch[name]
        offered |= branch
    return offered | {name: {"anyOf": [*each.values()]} for name, each in forms.items() if len(each) > 1}


def _listed(schema: Json, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []


def referred_to(ref: str, root: Json) -> Json | None:
    document, *path = ref.split("/", MAX_NESTING)
    node: Any = root if document == "#" else None
    for step in path:
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else None
