"""Compaction. A model whose vendor has none is asked for a summary, which later stands for the history."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from adapters.deltas import BlockEnd, Delta, NativeEvent, Usage
from adapters.errors import RequestError
from adapters.json_values import Json, encode
from adapters.openai_responses.summaries import summary_in
from adapters.openai_responses.vocabulary import COMPACTED, kind_of
from adapters.request import Compaction, Message, Request, ToolChoice
from app.apis.responses.handling import ONLY_SENT
from app.apis.responses.shapes import usage_fields
from app.apis.responses.writer import ResponsesWriter

TRIGGER = "compaction_trigger"
ASK_FOR_A_SUMMARY = """\
The conversation above is about to be removed to make room. Write the summary that will take its place. You \
will go on from that summary alone, so include:
- what the user has asked for, with the latest request word for word, and every constraint and preference;
- what has been done and found so far, with the exact names, paths, values and error messages that matter;
- what remains to be done, and the very next step.
Write only the summary. Do not call a tool, and do not go on with the task."""
SUMMARY_FOLLOWS = """\
The conversation so far was removed to make room. This is your own summary of it. Go on from there, and do \
not repeat work that is done.

"""


def asking_for_a_summary(request: Request, compaction: Compaction) -> Request:
    """The tools stay declared, since vendors refuse a history with calls without them."""
    return replace(
        request,
        messages=[*request.messages, Message("user", ASK_FOR_A_SUMMARY)],
        tool_choice=ToolChoice("none") if request.tools else None,
        response_format=None,
        compaction=compaction,
    )


def readable(item: Json) -> Json:
    """Our own `compaction` item becomes a message, also for a Responses upstream, which could not open it."""
    if item.get("type") != "compaction" or (summary := summary_in(item)) is None:
        return item
    return {"type": "message", "role": "user", "content": SUMMARY_FOLLOWS + summary}


def left_by_compaction(items: list[Json]) -> Sequence[int]:
    """The places of the items that still count, in a history that may hold triggers and their answers."""
    triggers = [at for at, item in enumerate(items[:-1]) if item.get("type") == TRIGGER]
    if not triggers:
        return range(len(items))
    last = triggers[-1]
    if not (compacted := next((item for item in items[last:] if item.get("type") == "compaction"), None)):
        raise RequestError(f"A `{TRIGGER}` must be the last item of `input`.", "input")
    # OpenAI's own compaction leaves the user's messages beside its item.
    roles = ("user",) if summary_in(compacted) is None else ()
    kept = [at for at in range(last) if outlives_a_summary(items[at]) or items[at].get("role") in roles]
    return [*kept, *range(last + 1, len(items))]


def outlives_a_summary(item: Json) -> bool:
    """Instructions and tools must stay word for word."""
    return item.get("role") in ("system", "developer") and kind_of(item) in ("message", "additional_tools")


class CompactedWriter(ResponsesWriter):
    """The body for /v1/responses/compact, which is never streamed."""

    def __init__(self, request_id: str, model: str, items: list[Json]) -> None:
        super().__init__(request_id, {"model": model}, {}, ONLY_SENT)
        self._request_id = request_id
        self._kept = [_as_output(item) for item in items if outlives_a_summary(item)]

    def whole(self, deltas: Iterable[Delta]) -> bytes:
        names = {"id": f"resp_{self._request_id}", "object": COMPACTED, "created_at": int(time.time())}
        compacted = names | {"usage": None}
        for delta in deltas:
            if isinstance(delta, NativeEvent):
                return encode(delta.event["response"])
            if isinstance(delta, BlockEnd):
                compacted["output"] = [*self._kept, {"id": f"cmp_{self._request_id}"} | delta.fields]
            elif isinstance(delta, Usage):
                compacted["usage"] = usage_fields(delta)
        return encode(compacted)


def _as_output(item: Json) -> Json:
    if kind_of(item) != "message":
        return item
    content = item.get("content")
    parts = [{"type": "input_text", "text": content}] if isinstance(content, str) else content or []
    return item | {"type": "message", "content": parts}
