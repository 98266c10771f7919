"""JSON values as the gateway reads, tidies and writes them."""

import gc
from collections.abc import Mapping
from itertools import compress
from typing import Any

import msgspec

from adapters.json_text import without_lone_surrogates

Json = dict[str, Any]

MAX_NESTING = 128  # Of a client's JSON.
CONTAINERS = frozenset((dict, list))

encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines
decode = msgspec.json.Decoder().decode


def as_text(value: Any) -> str:
    return encode(value).decode()


def load(source: bytes | str | msgspec.Raw, depth: int = 0) -> Any:
    """Read a client's JSON, in which half a surrogate pair becomes U+FFFD. Raises ValueError.

    `depth` is the number of levels around it, if it is a part of a document.
    """
    try:
        try:
            value = decode(source)
        except msgspec.DecodeError:
            # msgspec refuses a lone surrogate escape, which JavaScript leaves when it slices an emoji.
            value = decode(
                without_lone_surrogates(source.encode() if isinstance(source, str) else bytes(source))
            )
        levels = MAX_NESTING - depth
        if len(source) <= 2 * levels or not nests_deeper(value, levels):  # A level takes two brackets.
            return value
    except RecursionError:
        pass
    raise ValueError(f"it is nested more than {MAX_NESTING} levels deep")


def nests_deeper(value: Any, limit: int) -> bool:
    """Whether objects and arrays lie more than `limit` deep in a decoded value."""
    members = [value]
    for _ in range(limit + 1):
        # Both steps take a whole level at once, many times faster than a loop over its members would.
        if not (level := [*compress(members, map(CONTAINERS.__contains__, map(type, members)))]):
            return False
        members = gc.get_referents(*level)
    return True


def without_surrogates(value: Any) -> Any:
    """Join the surrogate pairs in every string, and turn lone halves into U+FFFD."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {without_surrogates(key): without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_surrogates(item) for item in value]
    return value


def without_nulls(fields: Mapping[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def non_null_except(fields: Mapping[str, Any], *names: str) -> Json:
    return {name: value for name, value in fields.items() if value is not None and name not in names}


def merged(base: Json, over: Mapping[str, Any]) -> Json:
    """`base` with `over` laid on it, object by object."""
    if base.keys().isdisjoint(over):
        return {**base, **over}
    result = dict(base)
    for name, value in over.items():
        both_objects = isinstance(value, dict) and isinstance(base.get(name), dict)
        result[name] = merged(base[name], value) if both_objects else value
    return result
