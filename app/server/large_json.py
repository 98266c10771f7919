"""Decodes a large body in steps. In one call, a long history would keep the event loop out all the while."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from adapters.json_values import load

LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")

_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def load_in_steps(content: bytes) -> Any:
    """Gives what `load` gives, which is also left to say what is wrong with a body."""
    with suppress(ValueError, RecursionError):
        return {name: _load_field(bytes(field)) for name, field in _split_object(content).items()}
    return load(content)


def _load_field(field: bytes) -> Any:
    if LIST_OF_OBJECTS.match(field):
        return [load(bytes(member), depth=2) for member in _split_list(field)]
    return load(field, depth=1)
