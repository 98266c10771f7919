"""What the final response says beside its items."""

from collections.abc import Iterator

from adapters.deltas import End, Finish, RawDelta
from adapters.json_values import Json
from adapters.openai_chat.shapes import read_usage
from adapters.replies.vendor_errors import failed_finish, vendor_error

USAGE_NAMES = {
    "input_tokens": "prompt_tokens",
    "input_tokens_details": "prompt_tokens_details",
    "output_tokens": "completion_tokens",
    "output_tokens_details": "completion_tokens_details",
}


def check_success(response: Json, status: str) -> None:
    if response.get("error"):
        raise vendor_error({"error": response["error"]})
    if status not in ("completed", "incomplete"):
        raise failed_finish(f"status_{status}")


def read_ending(response: Json, status: str) -> Iterator[RawDelta]:
    if usage := response.get("usage"):
        yield from read_usage({USAGE_NAMES.get(name, name): value for name, value in usage.items()})
    # Whatever the reason, an incomplete answer must not look whole.
    reason = (response.get("incomplete_details") or {}).get("reason")
    if status == "completed":
        yield Finish("stop", status)
    else:
        yield Finish("content_filter" if reason == "content_filter" else "length", str(reason or status))
    yield End()
