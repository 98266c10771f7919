"""Reads a Responses stream. The answer is finished at `response.completed` or `response.incomplete`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from adapters.base import StreamReader
from adapters.billing import Bill
from adapters.deltas import CallPiece, RawDelta, Reasoning, Refusal, Start, State, Text, VendorToolRun
from adapters.errors import malformed
from adapters.json_values import Json, as_text, non_null_except, without_nulls
from adapters.openai_chat.shapes import check_for_error, read_logprobs
from adapters.openai_responses.billing import Meter
from adapters.openai_responses.ending import check_success, read_compacted, read_ending
from adapters.openai_responses.forms import OUR_ITEMS, NativeForm, TranslatedForm
from adapters.openai_responses.items import Item, Items
from adapters.openai_responses.vocabulary import COMPACTED
from adapters.replies.vendor_errors import vendor_error
from adapters.request import Api

ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")
EVENT_TYPE = re.compile(r"response\.[\w.]{1,100}", re.ASCII)  # It is passed on as the name of a frame.


class ResponsesReader(StreamReader):
    event_names = ("message", "response")

    def __init__(self, form: TranslatedForm | None = None) -> None:
        self._form = form or TranslatedForm()
        self._items = Items()
        self._meter = Meter()
        self._text_length = 0
        self._passage: object = None  # The part of the reasoning that the last piece was in.
        self._has_state = False  # Whether reasoning waits for the next call.

    def for_client(self, api: Api) -> StreamReader:
        return ResponsesReader(NativeForm()) if api == "responses" else self

    def read(self, payload: Json, name: str) -> Sequence[RawDelta]:
        match payload.get("type", name):
            case "response.output_text.delta":
                return self._continue("message", payload, Text)
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return self._continue("reasoning", payload, Reasoning)
            case "response.function_call_arguments.delta":
                return self._continue("function_call", payload, CallPiece)
            case "response.refusal.delta":
                return self._continue("message", payload, Refusal)
            case "response.output_item.added":
                return self._open(payload["item"], payload.get("output_index"))[1] if payload["item"] else ()
            case "response.output_item.done":
                return self._read_done(payload["item"], payload.get("output_index"))
            case "response.created":
                self._meter.note_response(payload["response"])
                return (_start(payload["response"]),)
            case kind if kind in ENDINGS:
                return list(self._end(payload["response"], kind.removeprefix("response.")))
            case "error" | "response.error":
                raise vendor_error(payload)
            case _ if payload.get("object") == "response":  # The whole answer in place of a stream.
                is_unfinished = payload.get("status") in ("queued", "in_progress")
                return () if is_unfinished else list(self._end(payload, "completed"))
            case _ if payload.get("object") == COMPACTED:
                self._meter.note_response(payload)
                return read_compacted(payload, self._meter.usage)
            case kind:
                check_for_error(payload, alone=name == "message")
                return self._pass_on(str(kind), payload)

    def bill(self) -> Bill:
        return self._meter.bill()

    def _continue(self, kind: str, event: Json, delta_type: type) -> Sequence[RawDelta]:
        text, keys = event["delta"], (event.get("item_id"), event.get("output_index"))
        item = self._items.find(kind, *keys) or self._items.last_open(kind)
        item = item or self._items.add(kind, self._text_length, *keys)
        item.streamed[delta_type].add(text)
        if delta_type is CallPiece:
            return (CallPiece(item.number, arguments=text),)
        if delta_type is Reasoning:
            return self._think(text, (item.number, event.get("summary_index"), event.get("content_index")))
        if delta_type is Text:
            self._text_length += len(text)
            if logprobs := event.get("logprobs"):
                return (*read_logprobs({"content": logprobs}, 0), Text(text))
        return (delta_type(text),)

    def _think(self, text: str, passage: object) -> Sequence[RawDelta]:
        """Each passage of a summary is a paragraph, and comes without the blank line before it."""
        if not text or self._passage == passage:
            return (Reasoning(text),)
        gap, self._passage = "\n\n" if self._passage else "", passage
        return (Reasoning(gap + text),)

    def _open(self, fields: Json, index: int | None) -> tuple[Item, list[RawDelta]]:
        kind = _word(fields["type"])
        item = self._items.add(kind, self._text_length, fields.get("id"), fields.get("call_id"), index)
        start = list(self._form.item_start(item, fields))
        if kind == "function_call":
            return item, [*self._place_of(fields, "namespace"), *start, _call(item, fields)]
        return item, start if kind in OUR_ITEMS else [VendorToolRun(), *start]

    def _read_done(self, fields: Json, index: int | None) -> list[RawDelta]:
        kind = _word(fields["type"])
        item = self._items.find(kind, fields.get("id"), fields.get("call_id"), index)
        return list(self._close(item or self._items.last_open(kind), fields, index))

    def _close(self, item: Item | None, fields: Json, index: int | None = None) -> Iterator[RawDelta]:
        if not item:
            item, opening = self._open(fields, index)
            yield from opening
        if item.is_done:
            return
        item.is_done = True
        if item.kind == "message":
            yield from self._close_message(item, fields)
        elif item.kind == "reasoning":
            yield from self._close_reasoning(item, fields)
        elif item.kind == "function_call":
            arguments = fields.get("arguments") or ""
            rest = item.streamed[CallPiece].missing(
                arguments if isinstance(arguments, str) else as_text(arguments)
            )
            yield _call(item, fields, rest)
        else:
            self._meter.note_tool(fields)
            yield VendorToolRun()
            yield from self._form.item_end(item, fields)
            yield State(fields)

    def _close_message(self, item: Item, fields: Json) -> Iterator[RawDelta]:
        parts = fields.get("content") or []
        if Text not in item.streamed:
            yield from read_logprobs(
                {"content": [e for part in parts for e in part.get("logprobs") or ()]}, 0
            )
        text = item.streamed[Text].missing("".join(part.get("text") or "" for part in parts))
        self._text_length += len(text)
        yield Text(text)
        yield from self._form.annotations(item, parts)
        yield Refusal(item.streamed[Refusal].missing("".join(part.get("refusal") or "" for part in parts)))
        yield from self._form.item_end(item, fields)
        yield from self._place_of(fields, "phase")

    def _close_reasoning(self, item: Item, fields: Json) -> Iterator[RawDelta]:
        summary, content = fields.get("summary") or [], fields.get("content") or []
        if Reasoning not in item.streamed:
            yield from self._think("\n\n".join(part["text"] for part in content or summary), item.number + 1)
        # Without one of these fields, the item is only an id, and useless with `store: false`.
        if held := {name: fields[name] for name in ("encrypted_content", "content") if fields.get(name)}:
            self._has_state = True
            state = without_nulls({"type": "reasoning", "id": fields.get("id"), "summary": summary}) | held
            yield State(state)
            yield from self._form.item_end(item, state)

    def _place_of(self, fields: Json, mark: str) -> Iterator[State]:
        """Reasoning must go back in front of the very item that followed it, which is known by its id."""
        kept = without_nulls({"id": fields.get("id") if self._has_state else None, mark: fields.get(mark)})
        self._has_state &= fields["type"] != "function_call"
        if kept:
            yield State({"type": fields["type"]} | kept)

    def _pass_on(self, kind: str, event: Json) -> Sequence[RawDelta]:
        item = self._items.find(None, event.get("item_id"), event.get("output_index"))
        is_hosted = item and item.kind not in OUR_ITEMS and not item.is_done
        if item and is_hosted and EVENT_TYPE.fullmatch(kind):
            own = non_null_except(event, "item", "response") | {"type": kind}
            return (VendorToolRun(), *self._form.item_event(item, own))
        return ()

    def _end(self, response: Json, event_status: str) -> Iterator[RawDelta]:
        says_more = event_status == "completed" and response.get("status") not in (None, "in_progress")
        status = response["status"] if says_more else event_status
        self._meter.note_response(response)
        check_success(response, status)
        yield _start(response)
        counts: Counter[str] = Counter()  # Ids may differ here, so items are matched by kind and order.
        for fields in response.get("output") or ():
            known, at = self._items.by_kind[fields["type"]], counts[fields["type"]]
            counts[fields["type"]] += 1
            yield from self._close(known[at] if at < len(known) else None, fields)
        own = non_null_except(response, "output", "output_text", "usage", "instructions", "tools")
        yield from self._form.response_fields(own, status)
        if self._meter.usage:
            yield self._meter.usage
        yield from read_ending(response, status)


def _start(response: Json) -> Start:
    return Start(response.get("id"), response.get("model"), response.get("created_at"))


def _call(item: Item, fields: Json, arguments: str | None = None) -> CallPiece:
    name = _word(fields.get("name") or "")
    return CallPiece(item.number, fields.get("call_id"), name, arguments, name_is_whole=True)


def _word(value: object) -> str:
    if not isinstance(value, str):
        raise malformed("an item's type or name is not a string")
    return value
