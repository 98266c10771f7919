"""The fields of a response, beside its items."""

from adapters.deltas import Citation, Usage
from adapters.json_values import Json, encode

# What a response repeats of its request, and what it says where the request did not.
ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
    "truncation": "disabled",
}
MAX_ECHOED_BYTES = 4 * 2**20  # Of one field. A stream repeats it in three events, and in each heartbeat.
INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


def echo(body: Json) -> Json:
    return {name: body.get(name, usual) for name, usual in ECHOED.items()}


def without_long_echoes(fields: Json) -> Json:
    too_long = (name for name in ECHOED if len(encode(fields[name])) > MAX_ECHOED_BYTES)
    return fields | {name: ECHOED[name] for name in too_long}


def usage_fields(usage: Usage) -> Json:
    """Clients fail without these details, so one that the vendor does not count is 0."""
    return usage.extra | {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0} | usage.prompt_details,
        "output_tokens": usage.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": 0} | usage.completion_details,
        "total_tokens": usage.total_tokens,
    }


def url_citation(citation: Citation, text_start: int) -> Json:
    start, end = (max(at - text_start, 0) for at in (citation.start, citation.end))
    place = {"start_index": start, "end_index": end}
    return {"type": "url_citation", "url": citation.url, "title": citation.title, **place}


def with_bytes(entry: Json) -> Json:
    """A token's `bytes` may be null in Chat Completions, but not here."""
    filled = entry | {"bytes": entry.get("bytes") or list(entry["token"].encode())}
    if "top_logprobs" in entry:
        filled["top_logprobs"] = [with_bytes(candidate) for candidate in entry["top_logprobs"]]
    return filled
