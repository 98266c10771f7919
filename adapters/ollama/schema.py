"""Tool schemas in the few keywords that Ollama shows to a model.

It silently forgets the others, so a parameter that is only a `$ref` would reach the model as `{}`.
"""

from typing import Any

from adapters.errors import RequestError
from adapters.json_values import MAX_NESTING, Json, encode, non_null_except
from adapters.request import Tool
from adapters.tool_schema import object_schema, referred_to, with_in_words

KEPT = ("type", "enum", "required", "description")
SAY_NOTHING = ("$schema", "$id", "$defs", "definitions", "title", "discriminator")
# Definitions that each use the next one twice double with every step.
MAX_INLINED_BYTES = 1024 * 1024


class SchemaWriter:
    """One serves all the tools of a request, since the limit is on their sum."""

    def __init__(self) -> None:
        self._room = MAX_INLINED_BYTES
        self._root: Json = {}

    def parameters(self, tool: Tool) -> Json:
        self._root = tool.parameters or {}
        schema = self._root if "$ref" in self._root else object_schema(self._root)
        return {"type": "object", "properties": {}} | self._plain(schema, ("#",), 0)

    def _plain(self, schema: Any, open_refs: tuple[str, ...], depth: int) -> Json:
        if depth > MAX_NESTING or self._room < 0:
            limits = f"{MAX_INLINED_BYTES} bytes or {MAX_NESTING} levels"
            raise RequestError(f"With each `$ref` written out, the `tools` exceed {limits}.", "tools")
        if not isinstance(schema, dict):
            return {}
        if (
            isinstance(ref := schema.get("$ref"), str)
            and (target := referred_to(ref, self._root)) is not None
        ):
            if ref in open_refs:  # A type that holds itself is written out once.
                target = {key: target[key] for key in ("type", "description") if key in target}
            self._room -= len(encode(target))
            return self._plain(target | non_null_except(schema, "$ref"), (*open_refs, ref), depth + 1)
        if isinstance(only := schema.get("allOf"), list) and len(only) == 1 and isinstance(only[0], dict):
            return self._plain(only[0] | non_null_except(schema, "allOf"), open_refs, depth + 1)
        plain: Json = {}
        in_words: Json = {}
        for key, value in schema.items():
            if key == "properties" and isinstance(value, dict):
                plain[key] = {name: self._plain(inner, open_refs, depth + 1) for name, inner in value.items()}
            elif key in ("anyOf", "oneOf") and isinstance(value, list):
                plain["anyOf"] = [self._plain(inner, open_refs, depth + 1) for inner in value]
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                plain[key] = self._plain(value, open_refs, depth + 1)
            elif key == "const":
                plain["enum"] = [value]
            elif key in KEPT:
                plain[key] = value
            elif key not in (*SAY_NOTHING, "additionalProperties"):
                in_words[key] = value
        return with_in_words(plain, in_words)
