"""Decides, by where it stands in its event, what becomes of each key and value."""

import re
from collections import defaultdict
from itertools import accumulate

from adapters.replies import structure
from adapters.replies.complaints import MAX_READ
from app.capture.arguments import mask_arguments
from app.capture.masks import Aliases, mask_number, mask_string

_WORD = re.compile(rb"[\w.@$/-]{0,64}")
_WORDS = re.compile(rb"[\w.-]{0,64}(?: [\w.-]{1,20}){0,3}")

Span = tuple[int, int]
Call = tuple[bytes, ...]  # The event's type, the field, and the indexes on the way to it.


class Scope:
    """An object or a list. A list's items go by its name."""

    def __init__(self, parent: "Scope | None", is_object: bool) -> None:
        self.parent, self.is_object = parent, is_object
        self.name: str = (parent.key if parent.is_object else parent.name) if parent else ""
        self.event: Scope | None = (parent and parent.event) or (self if is_object else None)
        is_field = bool(parent and parent.is_object)
        self.is_known: bool = not parent or (
            parent.is_known and (not is_field or self.name in structure.CONTAINERS)
        )
        self.key: str = ""  # The one whose value comes next.
        self.fields: dict[str, bytes] = {}
        self.aliases: Aliases | None = None

    @property
    def is_error(self) -> bool:
        if self is self.event:
            return not structure.MESSAGES_OF_ERRORS.isdisjoint(self.fields)
        return self.name in ("error", "base_resp", "x_groq")

    def indexes(self) -> Call:
        own = (value for key, value in self.fields.items() if structure.INDEX.fullmatch(key))
        return (*(self.parent.indexes() if self.parent and self.is_known else ()), *own)


class Values:
    """Writes the masks of `body`'s keys and values to the same places in `masked`."""

    def __init__(self, body: bytes, masked: bytearray) -> None:
        self._body, self._masked = body, masked
        self._strings: list[tuple[Scope, str, int, int]] = []
        self._calls: dict[Call, list[Span]] = defaultdict(list)
        self._last_call: Call = ()
        self._aliases = Aliases()

    def key(self, scope: Scope, start: int, end: int) -> None:
        text = self._body[start:end]
        scope.key = text.decode("latin-1")
        if not (_WORD.fullmatch(text) if scope.is_known else scope.key in structure.KEYS):
            scope.aliases = scope.aliases or Aliases()
            text = scope.aliases.of(text, mask_string(text))
        self._masked[start:end] = text

    def number(self, scope: Scope, start: int, end: int) -> None:
        text = scope.fields[scope.key] = self._body[start:end]
        is_count = scope.is_known and structure.COUNT.fullmatch(scope.key)
        self._masked[start:end] = text if is_count else mask_number(text)

    def string(self, scope: Scope, start: int, end: int) -> None:
        """It waits for `end_event`, since a field that says what it is may come after it."""
        scope.fields[scope.key] = self._body[start:end]
        self._strings.append((scope, scope.key, start, end))

    def end_event(self) -> None:
        for scope, key, start, end in self._strings:
            kind = scope.event.fields.get("type", b"") if scope.event else b""
            if scope.is_known and structure.holds_arguments(kind.decode("latin-1"), scope.name, key):
                self._add_arguments((kind, key.encode(), *scope.indexes()), (start, end))
            else:
                self._masked[start:end] = self._mask(scope, key, self._body[start:end])
        self._strings.clear()

    def end_body(self) -> None:
        """A call's pieces are cut anywhere, so they are masked as one text."""
        for spans in self._calls.values():
            text = mask_arguments(b"".join(self._body[start:end] for start, end in spans), self._aliases)
            for (start, end), at in zip(spans, accumulate(end - start for start, end in spans), strict=True):
                self._masked[start:end] = text[at - (end - start) : at]

    def _add_arguments(self, call: Call, span: Span) -> None:
        if self._last_call[: len(call)] != call:  # Without an index of its own, it goes on with the last.
            self._last_call = call
        self._calls[self._last_call].append(span)

    def _mask(self, scope: Scope, key: str, text: bytes) -> bytes:
        if not scope.is_known:
            return mask_string(text)
        if structure.is_label(scope.name, key) and _WORD.fullmatch(text):
            return text
        if key in structure.LABELS_OF_ERRORS and scope.is_error and _WORDS.fullmatch(text):
            return text
        if structure.IDENTIFIER.fullmatch(key):
            return text if text in structure.OWN_NAMES else self._aliases.of(text, mask_string(text))
        return mask_message(text) if key in structure.MESSAGES_OF_ERRORS else mask_string(text)


def mask_message(text: bytes) -> bytes:
    """An error's message may quote the prompt."""
    masked = bytearray(mask_string(text))
    for start, end in structure.telling_words(text[:MAX_READ].decode("latin-1")):
        masked[start:end] = text[start:end]
    return bytes(masked)
