"""The fields that do not change what an answer means, and where each protocol's body has them."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from adapters.catalog.model_rules import EFFORTS
from adapters.json_values import Json, decode, encode
from adapters.request import Request

TIERS = ("auto", "default", "flex", "scale", "priority", "on_demand", "performance", "standard_only")


class Hint(NamedTuple):
    keys: tuple[str, ...]  # Its names in the protocols' bodies.
    is_valid: Callable[[Any], bool]  # A value that is simply wrong is never mended.
    aliases: tuple[str, ...] = ()  # What else vendors call it in their messages.


def _between(least: float, most: float) -> Callable[[Any], bool]:
    return lambda value: type(value) in (int, float) and least <= value <= most


def _of_type(*types: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in types


HINTS = {
    "temperature": Hint(("temperature",), _between(0, 2)),
    "top_p": Hint(("top_p", "topP", "p"), _between(0, 1)),
    "top_k": Hint(("top_k", "topK", "k"), _between(-1, 2**31)),
    "min_p": Hint(("min_p",), _between(0, 1)),
    "frequency_penalty": Hint(("frequency_penalty", "frequencyPenalty"), _between(-2, 2), ("penalty",)),
    "presence_penalty": Hint(("presence_penalty", "presencePenalty"), _between(-2, 2), ("penalty",)),
    "repetition_penalty": Hint(("repetition_penalty",), _between(0, 2)),
    "seed": Hint(("seed", "random_seed"), _of_type(int)),
    "user": Hint(("user", "user_id"), _of_type(str)),
    "safety_identifier": Hint(("safety_identifier",), _of_type(str)),
    "metadata": Hint(("metadata",), _of_type(dict)),
    "store": Hint(("store",), _of_type(bool)),
    "stream_options": Hint(("stream_options",), _of_type(dict), ("include_usage",)),
    "service_tier": Hint(
        ("service_tier", "serviceTier"), lambda value: value in TIERS or type(value) is dict
    ),
    "prompt_cache_key": Hint(("prompt_cache_key",), _of_type(str)),
    "prompt_cache_retention": Hint(("prompt_cache_retention",), _of_type(str)),
    "verbosity": Hint(("verbosity",), lambda value: value in ("low", "medium", "high")),
    # With any other value, the next two change the answer, and so are no hints.
    "parallel_tool_calls": Hint(("parallel_tool_calls",), lambda value: value is True),
    "include": Hint(
        ("include",), lambda value: value == ["reasoning.encrypted_content"], ("encrypted_content",)
    ),
    "strict": Hint(("strict", "strict_tools"), _of_type(bool)),
    "max_tokens": Hint(
        (
            "max_tokens",
            "max_completion_tokens",
            "max_output_tokens",
            "maxOutputTokens",
            "maxTokens",
            "num_predict",
        ),
        _between(1, float("inf")),
        (
            *("maximum_tokens", "output_tokens", "output_token_limit", "completion_tokens"),
            *("max_new_tokens", "max_gen_len"),
        ),
    ),
    "reasoning_effort": Hint(
        ("reasoning_effort", "effort", "thinkingLevel", "maxReasoningEffort"),
        lambda value: isinstance(value, str) and value.lower() in (*EFFORTS, "auto", "default"),
    ),
    "reasoning_summary": Hint(("summary",), _of_type(str), ("reasoning_summary", "reasoning_summaries")),
    "thinking_budget": Hint(
        ("thinking_budget", "thinkingBudget", "budget_tokens", "token_budget"),
        _between(-1, 2**31),
        ("budget",),
    ),
    "thinking": Hint(
        ("thinking", "think", "enable_thinking", "thinkingConfig", "reasoning", "reasoningConfig"),
        _of_type(dict, bool, str),
        ("include_thoughts",),
    ),
}
REASONING = ("reasoning_effort", "thinking_budget", "thinking")  # The forms that a level of effort takes.

NAME_BY_KEY = {key: name for name, hint in HINTS.items() for key in hint.keys}
# The objects in which hints may stand. No other is searched: a schema may have a property `seed`.
SECTIONS = frozenset(
    (
        *("generationConfig", "inferenceConfig", "additionalModelRequestFields", "options", "parameters"),
        *("output_config", "outputConfig", "text", "chat_template_kwargs"),
        *("reasoning", "reasoningConfig", "thinking", "thinkingConfig"),
    )
)
TOOL_LISTS = ("tools", "toolConfig")

_decode_top = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Place(NamedTuple):
    holder: Json
    path: tuple[str, ...]

    @property
    def key(self) -> str:
        return self.path[-1]

    @property
    def value(self) -> Any:
        return self.holder[self.key]


def read_body(body: bytes) -> Json:
    """The conversation stays undecoded, so its length costs next to nothing and its bytes stay the same."""
    return {
        key: decode(raw) if key in NAME_BY_KEY or key in SECTIONS else raw
        for key, raw in _decode_top(body).items()
    }


def places_of(name: str, body: Json) -> list[Place]:
    found = [place for place in _places(body, ()) if NAME_BY_KEY[place.key] == name]
    if name == "strict":
        for key in TOOL_LISTS:
            if isinstance(body.get(key), msgspec.Raw):
                body[key] = decode(body[key])
            found += _strict_marks(body.get(key))
    return found


def _places(section: Json, path: tuple[str, ...]) -> Iterator[Place]:
    for key, value in section.items():
        if key in NAME_BY_KEY and value is not None:
            yield Place(section, (*path, key))
        if isinstance(value, dict) and key in SECTIONS:
            yield from _places(value, (*path, key))
        elif isinstance(value, dict) and key == "metadata" and value.keys() == {"user_id"}:
            yield Place(value, (*path, key, "user_id"))


def _strict_marks(value: Any) -> Iterator[Place]:
    if isinstance(value, list):
        for tool in value:
            yield from _strict_marks(tool)
    elif isinstance(value, dict):
        if "strict" in value:
            yield Place(value, ("tools", "strict"))
        for key in ("tools", "function", "toolSpec"):
            yield from _strict_marks(value.get(key))


def is_valid(name: str, value: Any, request: Request) -> bool:
    if name == "temperature":
        return _between(0, request.conventions.max_temperature)(value)
    return HINTS[name].is_valid(value)


def digest(value: Any) -> bytes:
    """Stands for a value in a remembered mend, which should be small and hold no user's name."""
    return hashlib.blake2b(encode(value), digest_size=8).digest()


def client_name(name: str, request: Request) -> str | None:
    """What the client called this hint, or None if the gateway added it."""
    if name == "stream_options" and request.wants_usage:
        return name
    given = request.original or {**request.params, "tools": [{"strict": True}]}
    for candidate in (name, *REASONING) if name in REASONING else (name,):
        for fields in (given, request.vendor_params):
            if places := places_of(candidate, fields):
                # Of two token limits, `max_completion_tokens` is the one that counts.
                return ".".join(min(place.path for place in places))
    return None
