"""The items of a response. Each sends its own events, from `added` to `done`."""

from msgspec import Struct

from adapters.deltas import Reasoning, Refusal, Text
from adapters.history.packed_ids import pack
from adapters.json_values import Json, non_null_except
from adapters.openai_responses.vocabulary import PACKED_CONTENT
from app.apis.responses.built_in import call_fields
from app.apis.responses.events import Events, StreamedText
from app.apis.responses.toolbox import unwrapped_input


class Item:
    """As it is, this serves for an item that has no parts."""

    def __init__(self, events: Events, index: int, fields: Json) -> None:
        self.fields = fields
        self.place = {"item_id": fields.get("id"), "output_index": index}
        self.is_announced = False
        self.vendors_id: object = None
        self._events = events
        self._index = index

    def open(self) -> None:
        self.is_announced = True
        self._events.send("response.output_item.added", {"output_index": self._index, "item": self.so_far()})

    def so_far(self) -> Json:
        return self.fields

    def close(self, status: str | None) -> None:
        """Without a `status`, the item keeps its own."""
        self._finish()
        self.fields = self.so_far() | ({"status": status} if status else {})
        self._events.send("response.output_item.done", {"output_index": self._index, "item": self.fields})

    def _finish(self) -> None:
        pass


class PartKind(Struct):
    type: str
    key: str  # Of its text.
    holder: str  # The item's list that it is in.
    part_events: str
    text_events: str


PART_KINDS: dict[type, PartKind] = {
    Text: PartKind("output_text", "text", "content", "response.content_part", "response.output_text"),
    Refusal: PartKind("refusal", "refusal", "content", "response.content_part", "response.refusal"),
    Reasoning: PartKind(
        "summary_text",
        "text",
        "summary",
        "response.reasoning_summary_part",
        "response.reasoning_summary_text",
    ),
}


class Part(StreamedText):
    def __init__(self, events: Events, prose: type, item_place: Json, index: int) -> None:
        self.prose = prose
        self.annotations: list[Json] = []
        self.logprobs: list[Json] = []
        self._kind = kind = PART_KINDS[prose]
        self._place = item_place | {f"{kind.holder}_index": index}
        super().__init__(events, f"{kind.text_events}.delta", self._place | self._of_text(logprobs=[]))
        events.send(f"{kind.part_events}.added", self._place | {"part": self.so_far()})

    def add_with_logprobs(self, text: str, logprobs: list[Json]) -> None:
        self._events.send("response.output_text.delta", self._place | {"delta": text, "logprobs": logprobs})
        self.add_sent(text)
        self.logprobs += logprobs

    def annotate(self, annotation: Json) -> None:
        fields = {"annotation_index": len(self.annotations), "annotation": annotation}
        self._events.send("response.output_text.annotation.added", self._place | fields)
        self.annotations.append(annotation)

    def so_far(self) -> Json:
        lists = self._of_text(annotations=self.annotations, logprobs=self.logprobs)
        return {"type": self._kind.type, self._kind.key: self.text, **lists}

    def close(self) -> None:
        whole = {self._kind.key: self.text} | self._of_text(logprobs=self.logprobs)
        self._events.send(f"{self._kind.text_events}.done", self._place | whole)
        self._events.send(f"{self._kind.part_events}.done", self._place | {"part": self.so_far()})

    def _of_text(self, **lists: list[Json]) -> Json:
        return lists if self.prose is Text else {}


class ProseItem(Item):
    holder = ""

    def __init__(self, events: Events, index: int, fields: Json) -> None:
        super().__init__(events, index, fields)
        self._parts: list[Part] = []

    def part_for(self, prose: type) -> Part:
        if not self._parts or self._parts[-1].prose is not prose:
            self._close_part()
            self._parts.append(Part(self._events, prose, self.place, len(self._parts)))
        return self._parts[-1]

    def so_far(self) -> Json:
        return self.fields | {self.holder: [part.so_far() for part in self._parts]}

    def _finish(self) -> None:
        self._close_part()

    def _close_part(self) -> None:
        if self._parts:
            self._parts[-1].close()


class MessageItem(ProseItem):
    holder = "content"


class ReasoningItem(ProseItem):
    holder = "summary"

    def seal(self, issuer: str, blocks: list[Json]) -> None:
        self.fields["encrypted_content"] = pack(PACKED_CONTENT, issuer, blocks)


class CallItem(Item):
    def __init__(self, events: Events, index: int, fields: Json) -> None:
        super().__init__(events, index, fields)
        self._arguments = StreamedText(events, "response.function_call_arguments.delta", self.place)

    def add(self, text: str) -> None:
        self._arguments.add(text)

    def so_far(self) -> Json:
        return self.fields | {"arguments": self._arguments.text}

    def _finish(self) -> None:
        whole = {"name": self.fields["name"], "arguments": self._arguments.text}
        self._events.send("response.function_call_arguments.done", self.place | whole)


class CustomCallItem(CallItem):
    """The vendor writes its input inside JSON, so that is known only once it is whole."""

    def add(self, text: str) -> None:
        self._arguments.add_sent(text)

    def so_far(self) -> Json:
        return {"input": ""} | self.fields

    def _finish(self) -> None:
        text = self.fields["input"] = unwrapped_input(self._arguments.text)
        self._events.send("response.custom_tool_call_input.delta", self.place | {"delta": text})
        self._events.send("response.custom_tool_call_input.done", self.place | {"input": text})


class BuiltInCallItem(CallItem):
    """A call of `shell` or the like. Its item holds the arguments as an object, so it waits for all of them.

    Arguments that do not fit the tool make it a plain `function_call`, which a client will not run.
    """

    tool = ""

    def __init__(self, events: Events, index: int, fields: Json) -> None:
        super().__init__(events, index, fields)
        self._held: list[str] = []

    def open(self) -> None:
        pass

    def add(self, text: str) -> None:
        self._held.append(text)

    def so_far(self) -> Json:
        return super().so_far() if self.fields["type"] == "function_call" else self.fields

    def _finish(self) -> None:
        arguments = "".join(self._held)
        if own := call_fields(self.tool, arguments):
            self.fields = non_null_except(self.fields, "name") | own
            super().open()
        else:
            self.fields["type"] = "function_call"
            super().open()
            super().add(arguments)
            super()._finish()
