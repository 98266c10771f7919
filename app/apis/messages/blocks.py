"""The content blocks of an answer. Each opens, fills and closes before the next."""

from adapters.anthropic.foreign import SIGNATURE
from adapters.deltas import BlockEnd, BlockStart, NativeEvent, Prose, Reasoning
from adapters.json_values import Json

# By a block's type: the type of the deltas that fill it, and their field.
FILLED_BY = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


class Blocks:
    """A block is either one of Claude's, which says itself where it begins and ends, or made here."""

    def __init__(self, events: list[Json]) -> None:
        self.index = -1
        self.kind = ""  # Of the open block.
        self.has_withdrawn = False  # Claude has taken back a block that it could not finish.
        self._events = events
        self._number: int | None = None  # Of the open block, if it is Claude's.
        self._indexes: dict[int, int] = {}
        self._early: dict[int, list[NativeEvent]] = {}  # Of blocks that wait, as that of a held call does.
        self._is_withdrawn = False  # The last block was, so the next one has its index.

    def start(self, block: BlockStart) -> None:
        self.open(block.fields)
        self._number, self._indexes[block.number] = block.number, self.index
        for native in self._early.pop(block.number, ()):
            self.pass_on(native, block.number)

    def go_on(self, block: BlockStart) -> None:
        """A continuation's first block fills the text that the break left open."""
        self._number, self._indexes[block.number] = block.number, self.index

    def pass_on(self, native: NativeEvent, number: int) -> None:
        if number in self._indexes:
            self._events.append(native.event | {"index": self._indexes[number]})
        else:
            self._early.setdefault(number, []).append(native)

    def end(self, block: BlockEnd) -> None:
        if self._number in (block.number, None):
            self.close(block.fields)

    def add_prose(self, prose: Prose) -> None:
        if isinstance(prose, Reasoning) and self.kind != "thinking":
            self.open({"content_block": {"type": "thinking", "thinking": "", "signature": ""}})
        elif not isinstance(prose, Reasoning) and self.kind != "text":
            self.open({"content_block": {"type": "text", "text": ""}})
        self.fill(prose.text)

    def fill(self, text: str) -> None:
        kind, field = FILLED_BY[self.kind]
        self._send_delta({"type": kind, field: text})

    def open(self, fields: Json) -> None:
        self.close({})
        self.index += not self._is_withdrawn
        self.kind, self._is_withdrawn = fields["content_block"]["type"], False
        self._events.append({"type": "content_block_start", "index": self.index, **fields})

    def close(self, fields: Json) -> None:
        if not self.kind:
            return
        if self.kind == "thinking" and self._number is None:
            self._send_delta({"type": "signature_delta", "signature": SIGNATURE})
        self._events.append({"type": "content_block_stop", "index": self.index, **fields})
        self.kind, self._number, self._is_withdrawn = "", None, fields.get("incomplete") is True
        self.has_withdrawn |= self._is_withdrawn

    def _send_delta(self, delta: Json) -> None:
        self._events.append({"type": "content_block_delta", "index": self.index, "delta": delta})
