"""Claude compiles all the strict schemas of a request into one grammar, and refuses one that is too large.

The limits, and how they are counted, are from pydantic-ai's `_anthropic_schema_limits`.
"""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec.structs import replace

from adapters.json_values import Json
from adapters.request import JsonFormat, Tool
from adapters.translation.params import Params

DEFINITIONS = ("$defs", "definitions")
WITHIN = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


def can_enforce(wanted: JsonFormat, params: Params) -> bool:
    schema, rules = wanted.schema, params.rules
    if not (schema and rules.json_schema) or _is_recursive(schema):
        return False
    return _fits(_size(schema, tools=0), rules.strict_limits)


def within_limits(tools: list[Tool], wanted: JsonFormat | None, params: Params) -> list[Tool]:
    """The answer's format comes first, then the tools in order. Those past a limit are not strict."""
    if not tools:
        return tools
    used = _size(wanted.schema if wanted else None, tools=0)
    fitted = []
    for tool in tools:
        if tool.strict:
            total = [a + b for a, b in zip(used, _size(tool.schema, tools=1), strict=True)]
            if (
                params.rules.json_schema
                and _fits(total, params.rules.strict_limits)
                and not _is_recursive(tool.schema)
            ):
                used = total
            else:
                tool = replace(tool, strict=None)
                params.name_dropped("tools.strict")
        fitted.append(tool)
    return fitted


def _fits(size: list[int], limits: tuple[int, int, int]) -> bool:
    return all(count <= limit for count, limit in zip(size, limits, strict=True))


def _size(schema: Json | None, tools: int) -> list[int]:
    """In the order of `strict_limits`. What stands behind a `$ref` does not count."""
    optional = unions = 0
    for node in _nodes(schema):
        if isinstance(properties := node.get("properties"), dict):
            required = node.get("required")
            optional += len(properties.keys() - map(str, required if isinstance(required, list) else ()))
            unions += sum(map(_is_union, properties.values()))
    return [tools, optional, unions]


def _is_union(schema: Any) -> bool:
    return isinstance(schema, dict) and (
        "anyOf" in schema or "oneOf" in schema or isinstance(schema.get("type"), list)
    )


def _is_recursive(schema: Json) -> bool:
    named = {"#": schema}
    for group in DEFINITIONS:
        if isinstance(definitions := schema.get(group), dict):
            named |= {f"#/{group}/{name}": inner for name, inner in definitions.items()}
    uses = {
        name: [node["$ref"] for node in _nodes(inner) if isinstance(node.get("$ref"), str)]
        for name, inner in named.items()
    }
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return True
    return False


def _nodes(schema: Any) -> Iterator[Json]:
    """The schema and all those written within it, but for its definitions."""
    pending = [schema]
    while pending:
        if isinstance(node := pending.pop(), list):
            pending += node
        elif isinstance(node, dict):
            yield node
            pending += [node[key] for key in WITHIN if key in node]
            if isinstance(properties := node.get("properties"), dict):
                pending += properties.values()
