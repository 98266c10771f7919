"""Sorts the deltas of an answer into items."""

import re
from secrets import token_hex
from typing import TypeVar

from adapters.deltas import BlockEnd, BlockStart, CallOpened, Citation, NativeEvent, Prose, Reasoning, Text
from adapters.history.packed_ids import unpack
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import Inline
from app.apis.responses.events import Events
from app.apis.responses.items import (
    BuiltInCallItem,
    CallItem,
    CustomCallItem,
    Item,
    MessageItem,
    Part,
    ReasoningItem,
)
from app.apis.responses.shapes import url_citation
from app.apis.responses.toolbox import Origin

Kind = TypeVar("Kind", bound=Item)

ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "image_generation_call": "ig",
    "shell_call": "sh",
    "local_shell_call": "lsh",
    "apply_patch_call": "apc",
    "tool_search_call": "tsc",
    "compaction": "cmp",
}
# The form of OpenAI's ids, which it wants back. Some other servers just count.
RANDOM_ID = re.compile(r"[a-z]+_[0-9a-f]{32,}")


class Output:
    def __init__(
        self, events: Events, seed: str, origins: dict[str, Origin], keeps_sealed: bool, is_stored: bool
    ) -> None:
        self.issuer = ""
        self.answer_id = ""  # The vendor's.
        self.part: Part | None = None  # The one that is open.
        self.logprobs: list[Json] = []  # For the next text.
        self.unplaced: list[Citation] = []  # They came when their text was closed.
        self._events = events
        self._seed = seed
        self._origins = origins
        self._keeps_sealed = keeps_sealed
        self._is_stored = is_stored
        self._items: list[Item] = []
        self._ids: set[str] = set()
        self._open: Item | None = None
        self._hosted: dict[int, Item] = {}  # Those that are open, by the adapter's number.
        self._announced: Json = {}  # What the vendor said of its next message or call.
        self._state: list[Json] = []
        self._citations: list[Citation] = []
        self._text_start = 0  # Where the open part begins in the answer's text.

    def so_far(self) -> list[Json]:
        return [item.so_far() for item in self._items if item.is_announced]

    def add_prose(self, delta: Prose) -> None:
        item = self._reasoning() if isinstance(delta, Reasoning) else self._message()
        if self.part and self.part.prose is not type(delta):
            self._leave_part()
        self.part = item.part_for(type(delta))
        if self.logprobs and isinstance(delta, Text):
            self.part.add_with_logprobs(delta.text, self.logprobs)
            self.logprobs = []
        else:
            self.part.add(delta.text)

    def add_state(self, block: Json) -> None:
        """It does not end a message: some vendors sign text in its middle, and clients read the last one."""
        self._state.append(block)

    def cite(self, citation: Citation) -> None:
        self._citations.append(citation)

    def add_image(self, image: Inline) -> None:
        fields = {"status": "in_progress", "output_format": image.mime_type.removeprefix("image/")}
        self._begin(Item, "image_generation_call", fields).fields["result"] = image.base64
        self.close_item()

    def open_call(self, call: CallOpened) -> None:
        is_as_declared = self._announced.get("type") == "function_call"
        origin = Origin(call.name) if is_as_declared else self._origins.get(call.name, Origin(call.name))
        # A client that asks for `encrypted_content` sends it back, and may not bear state in an id: Codex
        # refuses one of over 256 bytes in its code mode, and puts it in an environment variable for a shell.
        call_id = unpack(call.id, "")[0] if self._keeps_sealed else call.id
        fields = {"call_id": call_id, "name": origin.name, "namespace": origin.namespace}
        fields = without_nulls(fields) | {"status": "in_progress"}
        if origin.kind == "function":
            self._begin(CallItem, "function_call", fields)
        elif origin.kind == "custom":
            self._begin(CustomCallItem, "custom_tool_call", fields)
        else:
            self._begin(BuiltInCallItem, f"{origin.kind}_call", fields).tool = origin.kind

    def add_arguments(self, text: str) -> None:
        assert isinstance(self._open, CallItem)
        self._open.add(text)

    def start_block(self, block: BlockStart) -> None:
        """A message or call opens with its first content. A hosted tool's item stays open beside others."""
        kind = block.fields["type"]
        if kind in ("message", "function_call"):
            self._announced = block.fields
            if isinstance(self._open, MessageItem):
                self.close_item()
        else:
            self._hosted[block.number], self._open = self._begin(Item, kind, block.fields), None

    def pass_on(self, native: NativeEvent) -> None:
        kind = native.event["type"]
        if native.block in self._hosted:
            self._events.send(kind, non_null_except(native.event, "type") | self._hosted[native.block].place)
        elif self.part and self.part.prose is Text:
            self.part.annotate(native.event["annotation"])

    def end_block(self, block: BlockEnd) -> None:
        fields = block.fields
        if hosted := self._hosted.pop(block.number, None):
            hosted.fields = fields | {"id": hosted.fields["id"]}
            hosted.close(None)
        elif fields["type"] == "reasoning":
            self.add_state(fields)
        elif self._open and self._open.vendors_id and self._open.vendors_id == fields.get("id"):
            self._open.fields = fields | self._open.fields

    def close_item(self, status: str = "completed") -> None:
        self._leave_part()
        if isinstance(self._open, ReasoningItem) and self._state:
            self._open.seal(self.issuer, self._state)
            self._state = []
        if self._open:
            self._open.close(status)
        self._open = None

    def close(self, status: str) -> None:
        """Reasoning state with no item after it is left out, since vendors refuse that in a history."""
        self.close_item("completed" if isinstance(self._open, CallItem) else status)
        self.unplaced += self._citations
        while self._hosted:
            self._hosted.popitem()[1].close(None)

    def _message(self) -> MessageItem:
        if isinstance(self._open, MessageItem):
            return self._open
        return self._begin(MessageItem, "message", {"role": "assistant", "status": "in_progress"})

    def _reasoning(self) -> ReasoningItem:
        if isinstance(self._open, ReasoningItem):
            return self._open
        return self._begin(ReasoningItem, "reasoning", {"status": "in_progress"})

    def _begin(self, item_type: type[Kind], kind: str, fields: Json) -> Kind:
        self.close_item()
        if self._state and item_type is not ReasoningItem:
            self._reasoning()
            self.close_item()
        if self._announced.get("type") == kind:
            fields, self._announced = self._announced | fields, {}
        item_id = self._id_for(kind, fields.get("id"))
        self._ids.add(item_id)
        item = self._open = item_type(self._events, len(self._items), fields | {"id": item_id, "type": kind})
        item.vendors_id = fields.get("id")
        self._items.append(item)
        item.open()
        return item

    def _id_for(self, kind: str, vendors_id: object) -> str:
        """A stored item is encrypted under its id, so that id must be a secret."""
        is_usable = isinstance(vendors_id, str) and vendors_id and vendors_id not in self._ids
        if is_usable and (not self._is_stored or self._is_secret(str(vendors_id))):
            return str(vendors_id)
        own = token_hex(24) if self._is_stored else f"{self._seed}_{len(self._items)}"
        return f"{ID_PREFIXES.get(kind, 'item')}_{own}"

    def _is_secret(self, vendors_id: str) -> bool:
        """Whether the id cannot be guessed. xAI derives it from the answer's id, which traces show."""
        return bool(RANDOM_ID.fullmatch(vendors_id)) and vendors_id[-16:] not in self.answer_id

    def _leave_part(self) -> None:
        part, self.part = self.part, None
        if not part or part.prose is not Text:
            return
        part.logprobs, self.logprobs = part.logprobs + self.logprobs, []
        for citation in self._citations:
            if citation.start >= self._text_start or not citation.end:
                part.annotate(url_citation(citation, self._text_start))
            else:
                self.unplaced.append(citation)
        self._citations = []
        self._text_start += len(part.text)
