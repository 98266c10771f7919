"""The status and the first bytes decide what a forwarded reply is: events, audio, one body, or an error."""

import re
from base64 import b64encode
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Protocol

from adapters.errors import WRONG_SHAPE, malformed, too_large, truncated
from adapters.json_values import Json, encode, non_null_except, without_surrogates
from app.apis.forwarded.answer import Answer
from app.apis.forwarded.events import EventStream
from app.framing.detect import ErrorBody
from app.framing.events import is_too_deep, too_deep
from app.framing.json_events import json_event
from app.settings.stream import StreamSettings

SNIFFED = 16
MAX_BLANKS = 1024  # Some relays send blanks before the body as keepalives. Only so many are kept.
# Raw audio and a transcript may begin with any one character, so each of these takes several.
PAGE = re.compile(rb"<(!doctype|html|head|body|title|center|h1|\?xml|!--)", re.IGNORECASE)
OBJECT = re.compile(rb'\{\s*("[\w-]{2}|\Z)')
EVENTS = re.compile(rb"(data|event|id|retry):|:")
WORDS = re.compile(rb"[\s -~]*")
AUDIO_TYPE = re.compile(r"audio/|video/|application/(octet-stream|ogg)", re.IGNORECASE)
TEXT_TYPE = re.compile(r"text/(plain|vtt|srt)|application/x-subrip", re.IGNORECASE)
# Vendors have many names for a result, but an object with only these fields has none.
ENVELOPE = ("id", "object", "created", "model", "usage")


class Content(Protocol):
    def feed(self, data: bytes) -> Iterator[object]: ...

    def close(self, is_clean: bool) -> Iterator[object]: ...


class ReplyReader:
    """It fills the answer, or raises an `UpstreamError`. Its iterators do the work, an event at a step."""

    def __init__(self, answer: Answer, status: int, content_type: str, settings: StreamSettings) -> None:
        self.size = 0
        self._answer = answer
        self._content_type = content_type
        self._settings = settings
        self._opening = b""
        self._content: Content | None = None if status == 200 else ErrorReply(status)

    def read(self, data: bytes, is_clean: bool = True) -> Iterator[object]:
        """No `data` is the body's end. If that is not `is_clean`, the body was cut or given up on."""
        self.size += len(data)
        if self.size > self._settings.max_response_bytes:
            raise too_large(self._settings.max_response_bytes)
        try:
            if self._content and data:
                yield from self._content.feed(data)
            elif not self._content:
                yield from self._open(self._opening + data, is_last=not data)
            if self._content and not data and not self._answer.is_ended:
                yield from self._content.close(is_clean)
        except WRONG_SHAPE as error:
            raise malformed("the reply does not have the shape that this route gives it") from error

    def _open(self, data: bytes, is_last: bool) -> Iterator[object]:
        visible = data.removeprefix(BOM_UTF8).lstrip()
        if not visible and AUDIO_TYPE.match(self._content_type):  # In audio, a blank byte is data.
            visible = data
        if len(visible) < SNIFFED and not is_last:
            self._opening = data if visible else data[:MAX_BLANKS]
            return
        self._opening, self._content = b"", self._choose(visible)
        yield from self._content.feed(visible if isinstance(self._content, EventStream) else data)

    def _choose(self, opening: bytes) -> Content:
        answer, content_type = self._answer, self._content_type
        expected, is_object = answer.expected, OBJECT.match(opening)
        if PAGE.match(opening):
            return ErrorReply(200)
        events = EventStream(answer, self._settings.max_event_bytes) if expected.is_streamed else None
        if events and (is_object or EVENTS.match(opening)):
            return events
        if expected.route.gives == "audio" and opening and not is_object:
            if AUDIO_TYPE.match(content_type):
                return Audio(answer, content_type, events)
            is_text = WORDS.fullmatch(opening) or EVENTS.match(opening)
            return ErrorReply(200) if is_text else Audio(answer, "application/octet-stream", events)
        if expected.is_text and not is_object:
            known_type = content_type if TEXT_TYPE.match(content_type) else "text/plain; charset=utf-8"
            return Whole(answer, known_type, events)
        return events or Whole(answer, None, None)


class ErrorReply:
    def __init__(self, status: int) -> None:
        self._body = ErrorBody(status, "an answer")

    def feed(self, data: bytes) -> Iterator[object]:
        return self._body.feed(data)

    def close(self, is_clean: bool) -> Iterator[object]:
        return self._body.close()


class Audio:
    """It is passed on as it comes: as it is, or in `events` if the client asked for those."""

    def __init__(self, answer: Answer, content_type: str, events: EventStream | None) -> None:
        self._answer, self._events = answer, events
        if not events:
            answer.content_type = content_type

    def feed(self, data: bytes) -> Iterator[object]:
        if self._events:
            self._events.put({"type": "speech.audio.delta", "audio": b64encode(data).decode()})
        else:
            self._answer.ready.append(data)
            self._answer.outputs += 1
        yield None

    def close(self, is_clean: bool) -> Iterator[object]:
        if not is_clean:
            raise truncated("the audio was cut")
        if self._events:
            self._events.put({"type": self._answer.expected.route.last_event})
        self._answer.is_ended = True
        yield None


class Whole:
    """A body that is sent only once it is known to be whole: text of `text_type`, or else JSON."""

    def __init__(self, answer: Answer, text_type: str | None, events: EventStream | None) -> None:
        self._answer, self._text_type, self._events = answer, text_type, events
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> Iterator[object]:
        self._pieces.append(data)
        yield None

    def close(self, is_clean: bool) -> Iterator[object]:
        answer, body, self._pieces = self._answer, b"".join(self._pieces), []
        if not is_clean:
            raise truncated("the reply was cut")
        if self._events:
            self._events.put({"text": body.decode(errors="replace")})
        elif self._text_type:
            answer.content_type, answer.output_size = self._text_type, len(body)
            answer.ready.append(body)
        else:
            answer.ready.append(self._checked_json(body.removeprefix(BOM_UTF8).strip()))
        answer.outputs += 1
        answer.is_ended = True
        yield None

    def _checked_json(self, body: bytes) -> bytes:
        answer = self._answer
        if not body:
            raise truncated("the reply is empty")
        # TEI's reranker gives a bare list.
        is_list = body.startswith(b"[") and answer.expected.route.gives == "scores"
        event = json_event("message", b'{"results":%b}' % body if is_list else body, answer.repairs)
        if event.json is None:
            is_unfinished = body.startswith((b"{", b"[")) and not body.endswith((b"}", b"]"))
            raise (
                truncated("the reply ends inside its JSON") if is_unfinished else malformed("it is not JSON")
            )
        if is_too_deep(event):
            raise too_deep()
        document: Json = without_surrogates(event.json) if event.has_surrogates else event.json
        answer.note(document)
        answer.note_text(document.get("text"))
        if answer.expected.route.gives == "choices" and not document.get("choices"):
            raise malformed("the reply has no choices")
        if not non_null_except(document, *ENVELOPE):
            raise malformed("the reply has no result")
        document = answer.without_secrets(document)
        return encode(document["results"] if is_list else document)
