"""What the final response says beside its items."""

from collections.abc import Iterator

from adapters.deltas import Delta, End, Extra, Finish, ItemEvent
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.openai_chat.shapes import chunk_extras, read_usage
from adapters.replies.vendor_errors import failed_finish, vendor_error

USAGE_NAMES = {
    "input_tokens": "prompt_tokens",
    "input_tokens_details": "prompt_tokens_details",
    "output_tokens": "completion_tokens",
    "output_tokens_details": "completion_tokens_details",
}
# The rest of a response repeats its request, which a chat client has no use for.
FOR_CHAT = (
    "service_tier",
    "tool_usage",
    "content_filters",
    "input_transformations",
    "prompt_cache_diagnostics",
)


def check_success(response: Json, status: str) -> None:
    if response.get("error"):
        raise vendor_error({"error": response["error"]})
    if status not in ("completed", "incomplete"):
        raise failed_finish(f"status_{status:.40}")


def read_ending(response: Json, status: str) -> Iterator[Delta]:
    own = non_null_except(response, "output", "output_text", "usage", "instructions", "tools")
    yield ItemEvent(-1, {"type": f"response.{status}", "response": own})
    for_chat = {name: own.get(name) for name in FOR_CHAT} | {"vendor_moderation": own.get("moderation")}
    if fields := chunk_extras(without_nulls(for_chat)):
        yield Extra("chunk", fields, is_copy=True)
    if usage := response.get("usage"):
        yield from read_usage({USAGE_NAMES.get(name, name): value for name, value in usage.items()})
    # Whatever the reason, an incomplete answer must not look whole.
    reason = (response.get("incomplete_details") or {}).get("reason")
    yield Finish(
        "stop" if status == "completed" else "content_filter" if reason == "content_filter" else "length"
    )
    yield End()
