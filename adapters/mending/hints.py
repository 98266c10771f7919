"""The fields that do not change what an answer means."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.catalog.model_rules import EFFORTS
from adapters.json_values import encode
from adapters.layout import Path, values_at
from adapters.request import Request

TIERS = ("auto", "default", "flex", "scale", "priority", "on_demand", "performance", "standard_only")

Asked = Request | EmbeddingRequest


class Hint(NamedTuple):
    is_valid: Callable[[Any], bool]  # A value that is simply wrong is never mended.
    other_names: str = ""  # What else vendors call it in their messages, in snake case.


def _between(least: float, most: float) -> Callable[[Any], bool]:
    return lambda value: type(value) in (int, float) and least <= value <= most


def _of_type(*types: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in types


HINTS = {
    "temperature": Hint(_between(0, 2)),
    "top_p": Hint(_between(0, 1), "p"),
    "top_k": Hint(_between(-1, 2**31), "k"),
    "min_p": Hint(_between(0, 1)),
    "frequency_penalty": Hint(_between(-2, 2), "penalty"),
    "presence_penalty": Hint(_between(-2, 2), "penalty"),
    "repetition_penalty": Hint(_between(0, 2)),
    "seed": Hint(_of_type(int), "random_seed"),
    "user": Hint(_of_type(str), "user_id"),
    "safety_identifier": Hint(_of_type(str)),
    "metadata": Hint(_of_type(dict)),
    "store": Hint(_of_type(bool)),
    "stream_options": Hint(_of_type(dict)),
    "service_tier": Hint(lambda value: value in TIERS or type(value) is dict),
    "prompt_cache_key": Hint(_of_type(str)),
    "prompt_cache_retention": Hint(_of_type(str)),
    "verbosity": Hint(lambda value: value in ("low", "medium", "high")),
    # With any other value, the next two change the answer, and so are no hints.
    "parallel_tool_calls": Hint(lambda value: value is True),
    "include": Hint(lambda value: value == ["reasoning.encrypted_content"], "encrypted_content"),
    "strict": Hint(_of_type(bool), "strict_tools"),
    "max_tokens": Hint(
        _between(1, float("inf")),
        "max_completion_tokens max_output_tokens num_predict maximum_tokens output_tokens output_token_limit "
        "completion_tokens max_new_tokens max_gen_len",
    ),
    "reasoning_effort": Hint(
        lambda value: isinstance(value, str) and value.lower() in (*EFFORTS, "auto", "default"),
        "effort thinking_level max_reasoning_effort",
    ),
    "reasoning_summary": Hint(_of_type(str, bool), "summary reasoning_summaries include_thoughts"),
    "thinking_budget": Hint(_between(-1, 2**31), "budget_tokens token_budget budget"),
    "thinking": Hint(
        _of_type(dict, bool, str), "think enable_thinking thinking_config reasoning reasoning_config"
    ),
}
REASONING = ("reasoning_effort", "thinking_budget", "thinking")  # The forms that a level of effort takes.


class Place(NamedTuple):
    path: Path
    value: Any


def places_of(name: str, sent: UpstreamRequest) -> list[Place]:
    """Where the request has this hint, and with which values."""
    return [Place(path, value) for path in sent.layout.paths(name) for value in values_at(sent.fields, path)]


def is_valid(name: str, value: Any, request: Asked) -> bool:
    if name == "temperature" and isinstance(request, Request):
        return _between(0, request.conventions.max_temperature)(value)
    return HINTS[name].is_valid(value)


def digest(value: Any) -> bytes:
    """Stands for a value in a remembered mend, which should be small and hold no user's name."""
    return hashlib.blake2b(encode(value), digest_size=8).digest()


def clients_name(name: str, path: Path, request: Asked) -> str | None:
    """What the client called the hint at this path of the body, or None if the gateway added it."""
    if name == "strict":
        return "tools.strict"
    if not isinstance(request, Request):
        return ".".join(path)
    if values_at(request.vendor_params, path) or values_at(request.original, path):
        return ".".join(path)
    if name == "max_tokens":  # Of two token limits, `max_completion_tokens` is the one that counts.
        sources: tuple[str, ...] = ("max_completion_tokens", name)
    elif values_at(request.params, path):
        return request.clients_name(".".join(path))
    elif name == "stream_options":
        return name if request.wants_usage else None
    else:
        sources = (name, *REASONING) if name in REASONING else (name,)
    return next((request.clients_name(source) for source in sources if source in request.params), None)
