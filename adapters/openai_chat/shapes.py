"""Fields that OpenAI defines and other vendors fill in their own way: put in shape, or given another name."""

from collections.abc import Iterator
from typing import Any

import msgspec

from adapters.deltas import Citation, Logprobs, RawDelta, Usage, VendorFields
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.replies.vendor_errors import vendor_error

# OpenAI's figure for a token that is out of the question. Others write -Infinity, which we read as null.
UNLIKELY = -9999.0
SERVICE_TIERS = ("auto", "default", "flex", "scale", "priority", "fast")
COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
DETAILS = ("prompt_tokens_details", "completion_tokens_details")


class Candidate(msgspec.Struct):
    token: str
    logprob: float | None = None
    bytes: list[int] | None = None

    def __post_init__(self) -> None:
        if self.logprob is None:
            self.logprob = UNLIKELY


class TokenLogprob(Candidate):
    top_logprobs: list[Candidate] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.top_logprobs = self.top_logprobs or []


def token_logprobs(entries: Any) -> list[Json] | None:
    """Raises `msgspec.ValidationError` for entries of another shape."""
    return msgspec.to_builtins(msgspec.convert(entries, list[TokenLogprob])) if entries else None


def read_logprobs(logprobs: Any, choice: int) -> Iterator[RawDelta]:
    try:
        content, refusal = token_logprobs(logprobs.get("content")), token_logprobs(logprobs.get("refusal"))
        own = non_null_except(logprobs, "content", "refusal")
    except (AttributeError, msgspec.ValidationError):
        content, refusal, own = None, None, logprobs
    if content or refusal:
        yield Logprobs(content, refusal, choice)
    if own:
        yield VendorFields("choice", {"vendor_logprobs": own}, choice)


def read_annotations(annotations: list[Json], choice: int) -> Iterator[RawDelta]:
    for annotation in annotations:
        source = annotation.get("url_citation") or annotation
        if is_web_source := isinstance(source.get("url"), str):
            start, end = int(source.get("start_index") or 0), int(source.get("end_index") or 0)
            yield Citation(source["url"], str(source.get("title") or ""), start, end, choice)
        if not is_web_source or non_null_except(source, "type", "url", "title", "start_index", "end_index"):
            yield VendorFields("delta", {"citations": [annotation]}, choice)


def read_usage(usage: Json, reasoning_counted_apart: bool = False) -> Iterator[Usage]:
    prompt, completion, total = (count(usage.get(name)) for name in COUNTS)
    if prompt is None and completion is None:
        return
    prompt_details, completion_details = (_details(usage.get(name)) for name in DETAILS)
    cached = count(usage.get("prompt_cache_hit_tokens", usage.get("cached_tokens")))
    prompt, completion = prompt or 0, completion or 0
    if reasoning_counted_apart and prompt + completion != total:
        completion += completion_details.get("reasoning_tokens", 0)
    yield Usage(
        prompt,
        completion,
        total,
        without_nulls({"cached_tokens": cached}) | prompt_details,
        without_nulls({"reasoning_tokens": count(usage.get("reasoning_tokens"))}) | completion_details,
        non_null_except(usage, *COUNTS, *DETAILS),
    )


def _details(details: Json | None) -> Json:
    counted = {name: count(value) for name, value in (details or {}).items() if name.endswith("_tokens")}
    return without_nulls((details or {}) | counted)


def count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) else None


def chunk_extras(fields: Json) -> Json:
    # `p` is Mistral's padding.
    own = non_null_except(fields, "id", "object", "created", "model", "error", "p")
    moderation = own.get("moderation")
    fits = {
        "service_tier": own.get("service_tier") in SERVICE_TIERS,
        "system_fingerprint": isinstance(own.get("system_fingerprint"), str),
        "moderation": isinstance(moderation, dict) and {"input", "output"} <= moderation.keys(),
    }
    return {name if fits.get(name, True) else f"vendor_{name}": v for name, v in own.items() if v != ""}


def check_for_error(fields: Json, alone: bool = False) -> None:
    """With `alone`, the object has no answer in it, so that a bare message can only be an error."""
    if fields.get("error") or (fields.get("base_resp") or {}).get("status_code"):
        raise vendor_error(fields)
    if error := (fields.get("x_groq") or {}).get("error"):
        raise vendor_error(error)
    if not alone:
        return
    has_message = any(isinstance(fields.get(name), str) for name in ("message", "msg", "error_msg"))
    is_typed_otherwise = "type" in fields and "code" not in fields and "error" not in str(fields["type"])
    if (has_message or "detail" in fields) and not is_typed_otherwise:
        raise vendor_error(fields)
