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
        # Most deltas are prose and nothing else. This is their type, and their frame around the text.
        self._prose: type[Text | Reasoning] | None = None
        self._before_text = self._after_text = b""

    def write(self, deltas: Iterable[Delta]) -> bytes:
        frames = []
        for delta in deltas:
            if type(delta) is self._prose and not delta.choice:
                frames += [self._before_text, encode(delta.text), self._after_text]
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
        answer, self._prose = self._answer, None
        frames = [self._frame(response) for response in answer.responses_for(delta)]
        if frames and isinstance(delta, Text | Reasoning) and answer.takes_plain_text:
            part = {"text": Raw(GAP)} if isinstance(delta, Text) else {"text": Raw(GAP), "thought": True}
            self._prose = type(delta)
            self._before_text, self._after_text = self._frame(answer.with_parts([part])).split(GAP)
        return [*frames, self._form.end] if isinstance(delta, End) else frames

    def _frame(self, response: Json) -> bytes:
        before, self._before = self._before, self._form.before
        return b"%b%b%b" % (before, encode(response), self._form.after)
