"""The shapes that a chunk and a whole completion have in common."""

from typing import Any

from adapters.deltas import Citation, Finish, Logprobs, Reasoning, Refusal, Start, Text, Usage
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


def finish_word(finish: Finish) -> Json:
    """The vendor's own word, where it is not OpenAI's, under the name that OpenRouter gave the field."""
    return {"native_finish_reason": finish.word} if finish.word.lower() not in ("", finish.reason) else {}


def logprobs_fields(logprobs: Logprobs) -> Json:
    return without_nulls({"content": logprobs.content, "refusal": logprobs.refusal})


def annotation(citation: Citation) -> Json:
    place = {"start_index": citation.start, "end_index": citation.end}
    return {"type": "url_citation", "url_citation": {"url": citation.url, "title": citation.title, **place}}


def gather(into: Json, fields: Json) -> None:
    """Lists grow, objects merge, and any other value is replaced."""
    for name, value in fields.items():
        if isinstance(value, list) and isinstance(into.setdefault(name, []), list):
            into[name] += value
        elif isinstance(value, dict) and isinstance(into.setdefault(name, {}), dict):
            gather(into[name], value)
        else:
            into[name] = value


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
