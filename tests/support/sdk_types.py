"""Holds a request to the `TypedDict`s of a vendor's SDK, which the SDK itself never checks."""

from collections import abc
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def assert_fits(value, kind):
    """Unlike pydantic's check, this one also refuses a field that the type does not have."""
    problem = _problem(value, kind, "body")
    assert not problem, problem


def _problem(value, kind, path):
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return None
    if origin in (Union, UnionType):
        problems = [_problem(value, option, path) for option in arguments]
        return all(problems) and max(problems, key=lambda problem: problem.index(":"))
    if origin is Literal:
        return value not in arguments and f"{path}: {value!r} is none of {arguments}"
    if is_typeddict(kind) and isinstance(value, dict):
        fields, required = _fields(kind)
        if wrong := (value.keys() - fields.keys()) | (required - value.keys()):
            return f"{path}: {kind.__name__} lacks or needs {sorted(wrong)}"
        inner = ((value[name], fields[name], f"{path}.{name}") for name in value)
    elif origin in (dict, abc.Mapping) and isinstance(value, dict):
        inner = ((entry, arguments[1], f"{path}.{name}") for name, entry in value.items())
    elif origin in (list, abc.Iterable, abc.Sequence) and isinstance(value, list):
        inner = ((entry, arguments[0], f"{path}[{at}]") for at, entry in enumerate(value))
    elif kind in (str, int, float, bool, NoneType) and type(value) in (kind, int if kind is float else kind):
        return None
    else:
        return f"{path}: {value!r:.60} is no {kind}"
    return next(filter(None, (_problem(*entry) for entry in inner)), None)


@cache
def _fields(kind):
    marked = get_type_hints(kind, include_extras=True)
    return get_type_hints(kind), {name for name, hint in marked.items() if get_origin(hint) is Required}
