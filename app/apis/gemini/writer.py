"""Writes responses as events, or as the elements of one array."""

from collections.abc import Iterable

from msgspec import Raw, Struct

from adapters.deltas import Delta, End, Reasoning, Text
from adapters.errors import GatewayError
from adapters.json_values import Json, encode
from app.apis.base import Writer
from app.apis.frames import joined
from app.apis.gemini.answer import Answer
from app.apis.gemini.shapes import error_fields
from app.apis.gemini.whole import whole_response

GAP = b"\0"  # JSON never holds it raw.
PARTS: dict[type, Json] = {Text: {"text": Raw(GAP)}, Reasoning: {"text": Raw(GAP), "thought": True}}


class Form(Struct, frozen=True):
    """What stands around each response of a stream."""

    content_type: str
    before_first: bytes
    before: bytes
    after: bytes
    end: bytes


EVENTS = Form("text/event-stream; charset=utf-8", b"data: ", b"data: ", b"\n\n", b"")
ARRAY = Form("application/json", b"[", b",", b"\n", b"]")


class GeminiWriter(Writer):
    keepalive = b"\n\n"  # Google's SDKs fail on a comment.

    def __init__(self, answer: Answer, form: Form) -> None:
        self.content_type = form.content_type
        self._answer = answer
        self._form = form
        self._before = form.before_first
        # Most deltas are prose and nothing else. These are the frames around the text of each kind.
        self._around: dict[type, list[bytes]] = {}
        self._follows_prose = False  # Those are made only for a run of prose.

    def write(self, deltas: Iterable[Delta]) -> bytes:
        frames = []
        for delta in deltas:
            if type(delta) is Reasoning and not self._answer.shows_thoughts:
                continue
            if (type(delta) is Text or type(delta) is Reasoning) and self._around and not delta.choice:
                frames.append(encode(delta.text).join(self._around[type(delta)]))
            else:
                frames += self._write(delta)
        return joined(frames)

    def heartbeat(self) -> bytes:
        return joined([self._frame(self._answer.with_parts([]))])

    def fail(self, error: GatewayError) -> bytes:
        """Gemini CLI ignores an error in a `data:` frame, and would take half an answer for the whole."""
        fields = error_fields(error)
        return joined(
            [encode(fields) + b"\n" if self._form is EVENTS else self._frame(fields), self._form.end]
        )

    def whole(self, deltas: Iterable[Delta]) -> bytes:
        return encode(whole_response(each for delta in deltas for each in self._answer.responses_for(delta)))

    def _write(self, delta: Delta) -> list[bytes]:
        answer, follows_prose = self._answer, self._follows_prose
        frames = [self._frame(response) for response in answer.responses_for(delta)]
        self._around, self._follows_prose = {}, bool(frames) and isinstance(delta, Text | Reasoning)
        if follows_prose and self._follows_prose and answer.takes_plain_text:
            self._around = {
                kind: self._frame(answer.with_parts([part])).split(GAP) for kind, part in PARTS.items()
            }
        return [*frames, self._form.end] if isinstance(delta, End) else frames

    def _frame(self, response: Json) -> bytes:
        before, self._before = self._before, self._form.before
        return b"%b%b%b" % (before, encode(response), self._form.after)
