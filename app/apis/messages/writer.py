"""Writes the events of a message as frames."""

from collections.abc import Iterable

from adapters.deltas import Delta, Reasoning, Text
from adapters.errors import GatewayError
from adapters.json_values import Json, encode
from app.apis.base import Writer
from app.apis.frames import joined
from app.apis.messages.blocks import FILLED_BY
from app.apis.messages.events import Events
from app.apis.messages.shapes import error_fields
from app.apis.messages.whole import whole_message
from app.stages.base import Stage
from app.stages.call_order import OneCallAtATime

PROSE_OF: dict[str, type[Text | Reasoning]] = {"text": Text, "thinking": Reasoning}


class MessagesWriter(Writer):
    def __init__(self, events: Events) -> None:
        self._events = events
        # Most deltas only add to the open block. This is their type, and their frame with a gap for the text.
        self._prose: type[Text | Reasoning] | None = None
        self._prose_frame = b""

    def stages(self) -> list[Stage[Delta]]:
        """What waits behind a cut call is not sent: Claude Code runs a call once its block is closed."""
        return [OneCallAtATime(may_close_a_cut_call=False)]

    def write(self, deltas: Iterable[Delta]) -> bytes:
        frames = []
        for delta in deltas:
            if type(delta) is self._prose and not delta.choice:
                frames.append(self._prose_frame % encode(delta.text))
            else:
                self._add(delta)
                frames.append(self._take())
        return joined(frames)

    def heartbeat(self) -> bytes:
        return _frame({"type": "ping"})

    def fail(self, error: GatewayError) -> bytes:
        return joined([_frame(error_fields(error.for_last_frame()))])

    def whole(self, deltas: Iterable[Delta]) -> bytes:
        for delta in deltas:
            self._add(delta)
        return encode(whole_message(self._events.ready))

    def _add(self, delta: Delta) -> None:
        if not getattr(delta, "choice", 0):
            self._events.add(delta)

    def _take(self) -> bytes:
        ready, blocks = self._events.ready, self._events.blocks
        frames = b"".join([_frame(event) for event in ready])
        ready.clear()
        self._prose = PROSE_OF.get(blocks.kind)
        if self._prose:
            kind, field = FILLED_BY[blocks.kind]
            event = {
                "type": "content_block_delta",
                "index": blocks.index,
                "delta": {"type": kind, field: None},
            }
            self._prose_frame = _frame(event).replace(b"null", b"%b")
        return frames


def _frame(event: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), encode(event))
