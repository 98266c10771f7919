"""An alias's defaults for a request's fields. They have Chat Completions' names on every API."""

from collections.abc import Callable
from typing import Any, Protocol, cast

from msgspec.structs import replace

from adapters.json_values import Json, decode, merged
from adapters.request import BETAS_HEADER, Message, Parameters, Request, Tool

# A request that has one of these has said what it wants of all.
ALTERNATIVES = (("max_tokens", "max_completion_tokens"), ("reasoning_effort", "thinking"))


class Built(Protocol):
    body: bytes
    headers: dict[str, str]


def with_defaults(request: Request, defaults: Json) -> Request:
    given = {name for name, value in request.params.items() if value is not None} | {"vendor_params"}
    given.update(*(names for names in ALTERNATIVES if not given.isdisjoint(names)))
    added = {name: value for name, value in defaults.items() if name not in given}
    vendor_params = merged(defaults.get("vendor_params", {}), request.vendor_params)
    return request.with_params(added, vendor_params=vendor_params, defaulted=tuple(added))


def with_defaults_in_original(request: Request, translate: Callable[[Request], Built]) -> Request:
    """For a body that is passed on as it came.

    How a default is spelled depends on the model: an effort may be a level or a budget. So a small request is
    translated with the defaults and without, and the body gains what differs.
    """
    own = {name: value for name, value in request.params.items() if name in Parameters.__annotations__}
    defaults = {name: value for name, value in request.params.items() if name in request.defaulted}
    ends_in_prefill = any(message.role == "assistant" for message in request.messages[-1:])
    small = Request(
        request.model,
        [Message("user", "."), *([Message("assistant", ".")] if ends_in_prefill else [])],
        tools=[Tool(tool.name) for tool in request.tools if isinstance(tool, Tool)],
        conventions=request.conventions,
    )
    if small.tools:
        small.tool_choice = request.tool_choice
    without = {name: value for name, value in own.items() if name not in defaults}
    plain, full = (
        translate(replace(small, params=cast(Parameters, params))) for params in (without, own | defaults)
    )
    headers = request.headers
    if betas := full.headers.get(BETAS_HEADER):
        headers = headers | {BETAS_HEADER: ",".join(filter(None, (headers.get(BETAS_HEADER), betas)))}
    gained = _difference(decode(full.body), decode(plain.body))
    return replace(request, original=_filled(request.original, gained), headers=headers)


def _difference(full: Json, plain: Json) -> Json:
    """What `full` has and `plain` lacks.

    An object with a `type` is compared whole, and any other by field.
    """
    return {
        name: _difference(value, plain[name]) if _is_place(value) and _is_place(plain.get(name)) else value
        for name, value in full.items()
        if value != plain.get(name)
    }


def _filled(body: Json, gained: Json) -> Json:
    result = dict(body)
    spellings = {name.replace("_", "").lower(): name for name in body}  # Google takes snake case too.
    for ours, value in gained.items():
        name = spellings.get(ours.replace("_", "").lower(), ours)
        if body.get(name) is None:
            result[name] = value
        elif _is_place(value) and _is_place(body[name]):
            result[name] = _filled(body[name], value)
    return result


def _is_place(value: Any) -> bool:
    return isinstance(value, dict) and "type" not in value
