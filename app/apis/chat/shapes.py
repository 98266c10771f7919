"""The shapes that a chunk and a whole completion have in common."""

from typing import Any

from adapters.deltas import Reasoning, Refusal, Start, Text, Usage
from adapters.json_values import Json, without_nulls

PROSE_FIELDS: dict[type, str] = {Text: "content", Reasoning: "reasoning_content", Refusal: "refusal"}


def names(start: Start) -> Json:
    given = {"id": start.id, "created": start.created, "model": start.model}
    return {name: value for name, value in given.items() if value}


def usage_fields(usage: Usage) -> Json:
    fields = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": usage.prompt_details or None,
        "completion_tokens_details": usage.completion_details or None,
    }
    return usage.extra | without_nulls(fields)


def indexed(value: Any) -> Any:
    """If one entry of a list has an `index`, the SDK merges them all by it, so each gets its own place."""
    if not isinstance(value, list) or not any(
        isinstance(entry, dict) and "index" in entry for entry in value
    ):
        return value
    return [
        (entry if isinstance(entry, dict) else {"value": entry}) | {"index": at}
        for at, entry in enumerate(value)
    ]
