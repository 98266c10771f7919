"""Most vendors know one kind of tool, so every other kind that the client runs is made a function."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from adapters.json_values import Json, as_text, load
from adapters.request import HostedTool, Native, Tool
from app.apis.reading import cache_mark, checked
from app.apis.responses.built_in import BUILT_INS, as_function

CALLABLE = ("function", "custom")
MAX_NAME_LENGTH = 64
TEXT_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
}


class Grammar(Struct):
    syntax: str | None = None
    definition: str | None = None


class Declared(Struct):
    # A namespace's name is read again for each of its tools, so its length needs a bound.
    name: Annotated[str, Meta(min_length=1, max_length=1024)]
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: Grammar | None = None
    tools: list[Json] = []


class Named(Struct):
    name: str
    namespace: str | None = None


class Origin(Struct, frozen=True):
    """A tool as the client knows it."""

    name: str
    namespace: str | None = None
    kind: str = "function"  # Its `type`.


class Toolbox:
    def __init__(self) -> None:
        self.tools: list[Tool | Native] = []
        self.origins: dict[str, Origin] = {}  # By the name that the vendor sees.
        self._flat_names: dict[tuple[str | None, str], str] = {}
        self._built_in_names: dict[str, str] = {}

    def add(self, tools: list[Json], param: str) -> list[str]:
        """Returns the names that the vendor sees."""
        # A plain tool keeps its name, so in a clash within one list it is the flattened one that gives way.
        in_order = sorted(enumerate(tools), key=lambda entry: entry[1].get("type") == "namespace")
        return [name for at, fields in in_order for name in self._add(fields, f"{param}[{at}]")]

    def built_in_name(self, kind: str) -> str:
        """It is the tool's type, unless one of the client's functions had that name first."""
        if known := self._built_in_names.get(kind):
            return known
        return _with_hash(kind, "built-in", kind) if kind in self.origins else kind

    def chosen_name(self, tool: Json) -> str | None:
        """For a tool that `tool_choice` names. None for one that only its own vendor can run."""
        if tool.get("type") not in CALLABLE:
            return self._built_in_names.get(str(tool.get("type")))
        named = checked(tool, Named, "tool_choice")
        return self.flat_name(named.name, named.namespace)

    def flat_name(self, name: str, namespace: str | None) -> str:
        """Also for a tool that only the history has."""
        if known := self._flat_names.get((namespace, name)):
            return known
        if not namespace or namespace == name:  # OpenAI puts a deferred tool in a namespace of its own name.
            flat = name
            if flat not in self.origins or self.origins[flat].name == name:
                return flat
        else:
            joined = f"{namespace.rstrip('_')}__{name.lstrip('_')}"
            # This runs for each tool of a namespace, so it skips what would be cut off anyway.
            flat = re.sub(r"[^A-Za-z0-9_-]", "_", joined[: MAX_NAME_LENGTH + 1])
            if len(flat) <= MAX_NAME_LENGTH and flat not in self.origins:
                return flat
        return _with_hash(flat, namespace, name)

    def _add(self, fields: Json, param: str, namespace: Declared | None = None) -> Iterator[str]:
        kind = checked(fields.get("type", "function"), str, f"{param}.type")
        if kind == "namespace" and not namespace:
            group = checked(fields, Declared, param)
            for at, inner in enumerate(group.tools):
                yield from self._add(inner, f"{param}.tools[{at}]", group)
        elif kind in CALLABLE:
            yield self._add_function(fields, checked(fields, Declared, param), kind, namespace)
        elif kind in BUILT_INS and (function := as_function(kind, fields, param)):
            yield self._add_built_in(fields, kind, *function)
        else:
            self.tools.append(HostedTool(fields, is_optional=True))

    def _add_built_in(self, fields: Json, kind: str, description: str, parameters: Json) -> str:
        name = self._built_in_names[kind] = self.built_in_name(kind)
        if name not in self.origins:
            self.origins[name] = Origin(name, kind=kind)
            self.tools.append(Tool(name, description, parameters, extra=cache_mark(fields)))
        return name

    def _add_function(self, fields: Json, tool: Declared, kind: str, group: Declared | None) -> str:
        namespace = group.name if group else None
        name = self.flat_name(tool.name, namespace)
        if name in self._built_in_names.values():
            name = _with_hash(name, namespace, tool.name)
        if name in self.origins:  # A tool search may find one that is declared already.
            return name
        self._flat_names[namespace, tool.name] = name
        self.origins[name] = Origin(tool.name, namespace, kind)
        notes = [tool.description]
        if group:  # Only the first tool gets the namespace's description, so that it is paid for once.
            notes, group.description = [group.description, tool.description], None
        if tool.format and tool.format.definition:
            notes.append(f"`input` must match this {tool.format.syntax} grammar:\n{tool.format.definition}")
        description = "\n\n".join(filter(None, notes)) or None
        parameters = TEXT_INPUT if kind == "custom" else tool.parameters
        extra = cache_mark(fields)
        self.tools.append(Tool(name, description, parameters, tool.strict or None, extra))
        return name


def _with_hash(flat: str, namespace: str | None, name: str) -> str:
    digest = hashlib.sha256(f"{namespace}\0{name}".encode()).hexdigest()[:8]
    return f"{flat[: MAX_NAME_LENGTH - 9]}_{digest}"


def wrapped_input(text: str) -> str:
    return as_text({"input": text})


def unwrapped_input(arguments: str) -> str:
    """A model may misname the one parameter. Anything else goes as it is, for the tool to judge."""
    with suppress(ValueError):
        match load(arguments):
            case {"input": str(text)}:
                return text
            case dict(fields) if len(fields) == 1 and isinstance(text := next(iter(fields.values())), str):
                return text
    return arguments
