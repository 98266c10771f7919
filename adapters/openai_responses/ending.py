"""What the final response says beside its items."""

from collections.abc import Iterator

from adapters.deltas import End, Finish, NativeEvent, RawDelta, Start, Usage
from adapters.errors import malformed
from adapters.json_values import Json
from adapters.replies.vendor_errors import failed_finish, vendor_error


def check_success(response: Json, status: str) -> None:
    if response.get("error"):
        raise vendor_error({"error": response["error"]})
    if status not in ("completed", "incomplete"):
        raise failed_finish(f"status_{status}")


def read_ending(response: Json, status: str) -> Iterator[RawDelta]:
    # Whatever the reason, an incomplete answer must not look whole.
    reason = (response.get("incomplete_details") or {}).get("reason")
    if status == "completed":
        yield Finish("stop", status)
    else:
        yield Finish("content_filter" if reason == "content_filter" else "length", str(reason or status))
    yield End()


def read_compacted(body: Json, usage: Usage | None) -> list[RawDelta]:
    """The one JSON body of /responses/compact, which its client gets as it is."""
    if not any(item.get("type") == "compaction" for item in body["output"]):
        raise malformed("the compacted conversation has no `compaction` item")
    whole = NativeEvent({"type": body["object"], "response": body}, is_output=True)
    return [Start(body.get("id")), whole, *([usage] if usage else []), *read_ending(body, "completed")]
