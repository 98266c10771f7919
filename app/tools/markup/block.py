"""One call, as a grammar reads it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from adapters.json_values import Json, as_text
from app.tools.shapes import Shape

NAME = re.compile(r"[\w.:/-]*", re.ASCII)


class Untyped(str):
    """A value that stood in the markup with no quotes, so only the tool's schema can give its type."""


class Items(list[Any]):
    """Values in tags named `item`: a list, unless the schema wants an object with that one member."""


@dataclass
class Block:
    """A grammar fills it in as it goes, so the name is known even if the rest never comes."""

    start: int
    end: int = 0  # 0 until the block is whole.
    name: str = ""
    id: str | None = None
    has_begun_arguments: bool = False
    arguments: str | Json | None = None  # JSON text, or values. None if they cannot be read.
    # Of parameters whose opening tag stands inside another's value. That value's closer may have been lost.
    keys_inside_values: set[str] = field(default_factory=set)

    def arguments_for(self, shape: Shape) -> str | None:
        """As JSON text, or None if that would take a guess."""
        if not isinstance(self.arguments, dict):
            return self.arguments
        if self.keys_inside_values & (shape.properties.keys() - self.arguments.keys()):
            return None
        return as_text(_typed(self.arguments, shape))


NewBlock = Callable[[], Block]


def _typed(value: Any, shape: Shape) -> Any:
    match value:
        case Untyped():
            if not value.strip() and "string" not in shape.types:
                for kind, empty in (("array", []), ("object", {})):
                    if kind in shape.types:
                        return empty
            return shape.read(str(value))
        case Items([only]) if "array" not in shape.types and "object" in shape.types:
            return _typed({"item": only}, shape)
        case Items():
            return [_typed(inner, shape.item) for inner in value]
        case dict():
            return {name: _typed(inner, shape.member(name)) for name, inner in value.items()}
    return value
