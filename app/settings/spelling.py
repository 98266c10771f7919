"""Takes settings as people type them: in any letter case, with dashes, and with one string for a list."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from app.settings.base import SettingsError, canonical, suggestion

ANY_NAME = "NAME"
QUOTE_DOTS = 'Put a name that holds a dot in quotes, as in "gpt-4.1".'
# What SDKs and other gateways call an upstream's settings.
SENT_AS_HEADERS = dict.fromkeys(("organization", "organisation", "org_id"), "OpenAI-Organization")
OTHER_NAMES = {
    "api_base": "base_url",
    "provider": "vendor",
    "custom_llm_provider": "vendor",
    "extra_headers": "headers",
    "aws_region_name": "region",
    "vertex_project": "project",
    "vertex_location": "location",
}


def bare(kind: Any) -> Any:
    """A type without its `| None` and its annotations."""
    if get_origin(kind) in (Annotated, Union, UnionType):
        return bare(next(inner for inner in get_args(kind) if inner is not NoneType))
    return kind


def fields_of(kind: Any) -> dict[str, Any]:
    """The types of a table's settings. A table whose names are the user's own has just `ANY_NAME`."""
    if get_origin(kind) is dict:
        return {ANY_NAME: bare(get_args(kind)[1])}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: bare(field.annotation) for name, field in kind.model_fields.items()}
    return {}


def shorthand_of(kind: Any) -> str | None:
    """The setting that a list stands for, where one may be given in place of a table."""
    return getattr(kind, "shorthand", None)


def all_paths(kind: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, inner in fields_of(kind).items():
        if fields_of(inner):
            yield from all_paths(inner, (*path, name))
        if shorthand_of(inner) or not fields_of(inner):
            yield (*path, name)


class Speller:
    def __init__(self, root: type[BaseModel], folder: Path) -> None:
        self._root = root
        self._folder = folder  # Where relative paths begin.

    def spell(self, value: Any, kind: Any, path: tuple[str, ...] = ()) -> Any:
        if (shorthand := shorthand_of(kind)) and isinstance(value, str | list):
            # With every default spelled out, a variable's list replaces a file's whole table.
            defaults = {name: field.default for name, field in kind.model_fields.items()}
            return defaults | {shorthand: self.spell(value, list[str], path)}
        if isinstance(value, dict) and (fields := fields_of(kind)):
            if shorthand and value and not any(get_close_matches(canonical(n), fields) for n in value):
                raise SettingsError(f"{dotted(path)}: it holds no setting of an alias. {QUOTE_DOTS}")
            return self._table(value, fields, path)
        if isinstance(value, dict) and get_origin(kind) is list:
            raise SettingsError(f"{dotted(path)}: it takes a list, not a table. {QUOTE_DOTS}")
        if isinstance(value, bool) and kind in (int, float):
            raise SettingsError(f"{dotted(path)}: it takes a number, not {str(value).lower()}.")
        if not isinstance(value, str):
            return value
        if get_origin(kind) in (list, tuple):
            return [entry.strip() for entry in value.split(",") if entry.strip()]
        if get_origin(kind) is Literal:
            return value.lower()
        return self._folder / Path(value).expanduser() if kind is Path else value

    def _table(self, table: dict[str, Any], fields: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
        spelled, seen = {}, set()
        for name, value in table.items():
            if (known := canonical(name)) in seen:
                raise SettingsError(f"{dotted((*path, name))}: it is there twice, spelled in two ways.")
            seen.add(known)
            if ANY_NAME in fields:
                spelled[name] = self.spell(value, fields[ANY_NAME], (*path, name))
            elif known in fields:
                spelled[known] = self.spell(value, fields[known], (*path, known))
            else:
                # TOML reads [upstreams.llama.cpp] as a table in a table.
                is_rest_of_name = len(path) == 2 and isinstance(value, dict) and value.keys() & fields.keys()
                advice = QUOTE_DOTS if is_rest_of_name else self._advice(known, fields)
                raise SettingsError(f"{dotted((*path, name))}: unknown setting. {advice}")
        return spelled

    def _advice(self, name: str, fields: dict[str, Any]) -> str:
        if name in SENT_AS_HEADERS and "headers" in fields:
            return f'Send it as a header: `headers = {{ {SENT_AS_HEADERS[name]} = "..." }}`.'
        if (ours := OTHER_NAMES.get(name)) in fields:
            return f"Did you mean `{ours}`?"
        homes = [path[:-1] for path in all_paths(self._root) if path[-1] == name]
        if not homes:
            return suggestion(name, fields)
        home = min(homes, key=len)
        return f"It belongs under [{'.'.join(home)}]." if home else "It belongs above the first [section]."


def dotted(path: tuple[str | int, ...]) -> str:
    """A setting's place, for a message. A name that could be a pasted key is left out."""
    names = (
        "(hidden)" if re.search(r"[A-Za-z0-9]{20}", str(name)) else ascii(str(name))[1:-1] for name in path
    )
    return ".".join(names)


def problems(error: ValidationError) -> str:
    """Pydantic's own text would show the values."""
    lines = []
    for problem in error.errors(include_input=False):
        message = "it is missing." if problem["type"] == "missing" else problem["msg"]
        message = re.sub(r"dictionary or instance of \w+|dictionary", "table", message)
        place = dotted(tuple(part for part in problem["loc"] if part != "[key]"))
        lines.append(": ".join(filter(None, (place, message.removeprefix("Value error, ").strip()))))
    return "\n".join(lines)
