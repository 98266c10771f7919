"""An event's own parts and fields, for a client of the same API, which is to get all of them.

Prose and calls are the usual deltas. All else is a `NativeEvent` of one of these types, with its `fields`:

    response    those beside the candidates
    candidate   those of the candidate `index`, beside its content
    part        a whole part that is neither prose nor a call
    next_part   those of the prose or call that follows, such as its signature
"""

from collections.abc import Iterator

from adapters.deltas import CallPiece, NativeEvent, RawDelta, Reasoning, Text
from adapters.gemini.candidate import check_whole
from adapters.json_values import Json, non_null_except

MEDIA = ("inlineData", "fileData")


def of_candidate(index: int, fields: Json) -> NativeEvent:
    return NativeEvent({"type": "candidate", "index": index, "fields": fields})


class NativeForm:
    def __init__(self) -> None:
        self._calls = 0

    def read(self, payload: Json, counts: Json) -> Iterator[RawDelta]:
        """`counts` is the last `usageMetadata` that held any."""
        beside = non_null_except(payload, "candidates", "responseId", "modelVersion")
        yield NativeEvent(
            {"type": "response", "fields": beside | ({"usageMetadata": counts} if counts else {})}
        )
        for candidate in payload.get("candidates") or ():
            index = candidate.get("index") or 0
            fields = non_null_except(candidate, "index", "content")
            own = [of_candidate(index, fields)] if fields else []
            given = (candidate.get("content") or {}).get("parts") or ()
            parts = [delta for part in given for delta in self._part(part, index)]
            # Fields go in the frame that follows them. Those of an ending belong in the last one.
            yield from [*parts, *own] if "finishReason" in fields else [*own, *parts]

    def _part(self, part: Json, index: int) -> Iterator[RawDelta]:
        text, call = part.get("text"), part.get("functionCall")
        own = non_null_except(part, "text", "thought")
        if call:
            check_whole(call)
            self._calls += 1
            yield NativeEvent({"type": "next_part", "index": index, "fields": part})
            yield CallPiece(self._calls, call.get("id"), call["name"], call.get("args"), index, True)
        elif text:
            if own:
                yield NativeEvent({"type": "next_part", "index": index, "fields": own})
            yield Reasoning(text, index) if part.get("thought") else Text(text, index)
        elif own:
            is_media = any(name in part for name in MEDIA)
            yield NativeEvent({"type": "part", "index": index, "fields": part}, is_output=is_media)
