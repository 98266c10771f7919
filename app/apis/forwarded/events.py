"""A forwarded route's event stream. Each event is passed on in a clean frame, until the one that ends it."""

from collections.abc import Iterator
from typing import Any

from adapters.errors import malformed, truncated
from adapters.json_values import Json, encode, non_null_except, without_surrogates
from adapters.replies.vendor_errors import vendor_error
from app.apis.forwarded.answer import RESULTS, Answer, text_of
from app.apis.frames import joined
from app.framing.events import Event, is_too_deep, too_deep
from app.framing.sse import SseParser
from app.repairs import Repair


class EventStream:
    """`feed` and `close` yield after each event, so that their caller can give other streams a turn."""

    def __init__(self, answer: Answer, max_event_bytes: int) -> None:
        self._answer = answer
        self._route = answer.expected.route
        self._parser = SseParser(answer.repairs, max_event_bytes)
        self._has_choices = False
        self._last_events = 0  # With several images, each has a last event.
        # By choice, the first half of a surrogate pair that ended its text.
        self._halves: dict[Any, str] = {}

    def feed(self, data: bytes) -> Iterator[None]:
        return self._read(self._parser.feed(data))

    def close(self, is_clean: bool) -> Iterator[None]:
        answer = self._answer
        yield from self._read(self._parser.close())
        if answer.is_ended:
            return
        is_clean &= not self._parser.is_mid_event
        if not (answer.is_settled or (is_clean and answer.has_all_finishes)):
            raise truncated("the stream ended before the answer did")
        self._end_choices()

    def put(self, payload: Json, name: str = "message") -> None:
        """Takes an event, or the whole answer of a model that does not stream."""
        answer = self._answer
        answer.note(payload)
        if payload.get("choices") is not None or self._route.gives == "choices":
            self._put_choices(payload)
        elif "type" in payload or name != "message":
            self._put_typed(payload, name)
        elif not RESULTS.isdisjoint(payload):
            self._put_whole(payload)

    def _read(self, events: Iterator[Event]) -> Iterator[None]:
        for event in events:
            if is_too_deep(event):
                raise too_deep()
            if event.name == "error":
                raise vendor_error(event.json or event.data.decode(errors="replace"))
            if event.json is not None:
                is_whole = not (event.has_surrogates or self._halves)
                self.put(event.json if is_whole else self._with_whole_characters(event.json), event.name)
            elif event.data == b"[DONE]":
                self._read_done()
            elif event.name == "message" or event.data.startswith(b"{"):
                raise malformed("an event is not a JSON object")
            self._answer.last_event = event.kind
            if self._answer.is_ended:
                return
            yield

    def _put_choices(self, chunk: Json) -> None:
        answer, choices = self._answer, chunk.get("choices") or ()
        has_text = any(map(text_of, choices))
        self._has_choices |= bool(choices)
        answer.outputs += has_text
        if choices:  # Some vendors put a finish on every chunk, so one beside text settles nothing.
            answer.is_settled = answer.has_all_finishes and not has_text
        if self._route.gives == "choices" and not answer.expected.wants_usage:
            chunk.pop("usage", None)
            if not choices:
                return
        self._write(chunk)

    def _read_done(self) -> None:
        answer = self._answer
        if not (self._has_choices and (answer.outputs or answer.finishes)):
            raise truncated("the stream ended before the answer did")
        if not answer.has_all_finishes:
            answer.repairs.note(Repair.MISSING_FINISH_REASON)
        self._end_choices()

    def _end_choices(self) -> None:
        self._answer.ready.append(b"data: [DONE]\n\n")
        self._answer.is_ended = True

    def _put_typed(self, event: Json, name: str) -> None:
        answer, kind = self._answer, event.get("type", name)
        answer.note_text(event.get("delta"))
        answer.outputs += not RESULTS.isdisjoint(event)
        self._write(event, name)
        self._last_events += kind == self._route.last_event
        answer.is_ended = self._last_events >= answer.expected.results

    def _put_whole(self, document: Json) -> None:
        kind = self._route.last_event
        if self._route.gives == "image":
            shared = non_null_except(document, "data")
            for image in document["data"]:
                self._put_typed(shared | image | {"type": kind}, kind)
            self._answer.is_ended = bool(document["data"])  # The body is whole, however many it has.
        else:
            self._answer.note_text(document["text"])
            self._put_typed(document | {"type": kind}, "message")

    def _write(self, payload: Json, name: str = "message") -> None:
        answer = self._answer
        line = b"" if name == "message" else b"event: %b\n" % answer.secrets.redact(name).encode()
        answer.ready.append(joined([line, b"data: ", encode(answer.without_secrets(payload)), b"\n\n"]))

    def _with_whole_characters(self, payload: Json) -> Json:
        """Half a surrogate pair at the end of a text waits for the next event. Any other becomes U+FFFD."""
        repairs = self._answer.repairs
        places = [(choice, "text") for choice in payload.get("choices") or ()] or [(payload, "delta")]
        for fields, name in places:
            if isinstance(text := fields.get(name), str):
                if half := self._halves.pop(fields.get("index"), ""):
                    is_pair = "\udc00" <= text[:1] <= "\udfff"
                    repairs.note(Repair.SPLIT_SURROGATE_PAIR if is_pair else Repair.LONE_SURROGATE)
                    text = without_surrogates(half + text[:1]) + text[1:]
                if "\ud800" <= text[-1:] <= "\udbff" and not fields.get("finish_reason"):
                    self._halves[fields.get("index")], text = text[-1], text[:-1]
                fields[name] = text
        repaired: Json = without_surrogates(payload)
        if repaired != payload:
            repairs.note(Repair.LONE_SURROGATE)
        return repaired
