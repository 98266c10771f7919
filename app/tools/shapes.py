"""Which types a tool's JSON schema allows at each place in its arguments."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Raw

from adapters.json_values import Json
from adapters.tool_schema import referred_to
from app.tools.lenient_json import read_value

TYPE_NAMES = {
    str: "string",
    dict: "object",
    list: "array",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}
ANY_TYPE = frozenset(TYPE_NAMES.values())
MAX_DEPTH = 32  # Of references and choices, at one place.


class Shape:
    """A place in the arguments. It fits one of `schemas`, or anything if there are none."""

    def __init__(self, schemas: list[Any], root: Json) -> None:
        self._schemas = schemas
        self._root = root
        self._types_by_id: dict[int, frozenset[str]] = {}

    @cached_property
    def types(self) -> frozenset[str]:
        return self._either(self._schemas, 0)

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        """The members that the schema names."""
        schemas: dict[str, list[Any]] = {}
        for part in self._parts:
            for name, inner in named.items() if isinstance(named := part.get("properties"), dict) else ():
                schemas.setdefault(name, []).append(inner)
        return {name: Shape(each, self._root) for name, each in schemas.items()}

    def member(self, name: str) -> "Shape":
        return self.properties.get(name) or self._other_members

    @cached_property
    def item(self) -> "Shape":
        return self._under("items", "prefixItems")

    def read(self, text: str) -> Any:
        """The value that `text` wholly is, if no string is allowed here and that value is. Else the text."""
        if "string" not in self.types:
            with suppress(ValueError):
                if _type_of(value := read_value(text)) in self.types:
                    return value
        return text

    def decoded(self, value: Any, depth: int = 0) -> Any:
        """The value, with each string in it that stands for an array, object, number or boolean read."""
        if isinstance(value, str) and (meant := self.read(value)) is not None:
            value = meant
        if not self._schemas or depth > MAX_DEPTH:
            return value
        if isinstance(value, dict):
            return {name: self.member(name).decoded(inner, depth + 1) for name, inner in value.items()}
        return [self.item.decoded(inner, depth + 1) for inner in value] if isinstance(value, list) else value

    @cached_property
    def _other_members(self) -> "Shape":
        is_open = any("patternProperties" in part for part in self._parts)
        return self._under() if is_open else self._under("additionalProperties")

    def _under(self, *keywords: str) -> "Shape":
        found = [part[keyword] for part in self._parts for keyword in keywords if keyword in part]
        schemas = [inner for each in found for inner in (each if isinstance(each, list) else [each])]
        if "prefixItems" in keywords and any(isinstance(each, list) for each in found):
            schemas.append({})  # Items differ by their place in a tuple, so none is converted.
        return Shape([schema for schema in schemas if schema is not False], self._root)

    @cached_property
    def _parts(self) -> list[Json]:
        """The schemas, and all that they refer to or choose from."""
        parts: dict[int, Json] = {}
        pending = self._schemas.copy()
        while pending:
            if isinstance(schema := pending.pop(), dict) and id(schema) not in parts:
                parts[id(schema)] = schema
                pending += [inner for choices in self._conditions(schema) for inner in choices]
        return list(parts.values())

    def _conditions(self, schema: Json) -> Iterator[list[Any]]:
        """A value fits one schema from each of these lists."""
        if isinstance(reference := schema.get("$ref"), str):
            yield [referred_to(reference, self._root)]
        if isinstance(wholes := schema.get("allOf"), list):
            yield from ([whole] for whole in wholes)
        yield from (choices for key in ("anyOf", "oneOf") if isinstance(choices := schema.get(key), list))

    def _either(self, schemas: list[Any], depth: int) -> frozenset[str]:
        return frozenset().union(*(self._types_of(schema, depth) for schema in schemas)) or ANY_TYPE

    def _types_of(self, schema: Any, depth: int) -> frozenset[str]:
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return ANY_TYPE
        if id(schema) not in self._types_by_id:
            self._types_by_id[id(schema)] = ANY_TYPE  # For a schema that refers to itself.
            others = [self._either(choices, depth + 1) for choices in self._conditions(schema)]
            self._types_by_id[id(schema)] = _own_types(schema).intersection(*others)
        return self._types_by_id[id(schema)]


def _own_types(schema: Json) -> frozenset[str]:
    match schema:
        case {"type": str(name)}:
            names = {name.lower()}
        case {"type": list(several)}:
            names = {str(name).lower() for name in several}
        case {"enum": list(values)}:
            names = {TYPE_NAMES[type(value)] for value in values}
        case {"const": value}:
            names = {TYPE_NAMES[type(value)]}
        case _:
            return ANY_TYPE
    if "number" in names:
        names.add("integer")
    if schema.get("nullable") is True:
        names.add("null")
    return frozenset(names) if names <= ANY_TYPE else ANY_TYPE


def _type_of(value: Any) -> str:
    if isinstance(value, Raw):
        return "integer" if float(bytes(value)).is_integer() else "number"
    return TYPE_NAMES[type(value)]
