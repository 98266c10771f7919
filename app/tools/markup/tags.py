"""The grammars that put each argument between tags. They look like XML, but escape nothing."""

import re
from dataclasses import dataclass
from functools import cached_property

from adapters.json_values import Json
from app.tools.lenient_json import read_value
from app.tools.markup.block import NAME, NewBlock, Untyped
from app.tools.markup.cursor import BLANKS, Cursor, Mismatch, Reading

_KEY = re.compile(r'[^<>"\n]*')
_ATTRIBUTES = re.compile(r"[^<>\n]*")
_SAYS_JSON = re.compile(r'string="false"|type="(?!string")')


@dataclass(frozen=True, kw_only=True)
class Tags:
    """A grammar as data. After the token that starts a call comes:

    NAME name_end (key_start KEY key_end VALUE value_end)* call_end
    """

    name_end: str  # Attributes may stand before it. "" if the name simply stops.
    key_start: str
    key_end: tuple[str, ...]  # Attributes may stand before these too.
    value_end: str
    call_end: str
    values_have_lines: bool = False  # A line break at each end of a value is layout.

    def __call__(self, cursor: Cursor, new_block: NewBlock) -> Reading[None]:
        block = new_block()
        yield from cursor.span(BLANKS)
        block.name = yield from cursor.span(NAME)
        if not block.name:
            raise Mismatch
        is_empty = False
        if self.name_end:
            is_empty = (yield from _attributes(cursor)).endswith("/")
            yield from cursor.expect(self.name_end)
        arguments: Json = {}
        is_readable = True
        head = None if is_empty else (yield from self._next_key(cursor))
        while head:
            block.has_begun_arguments = True
            key, says_json = head
            text, head = yield from self._value(cursor)
            block.keys_inside_values.update(self._opening_tag.findall(text))
            is_readable &= key not in arguments
            try:
                arguments[key] = read_value(text) if says_json else self._untyped(text)
            except ValueError:
                is_readable = False
        block.arguments, block.end = arguments if is_readable else None, cursor.position

    def _next_key(self, cursor: Cursor) -> Reading[tuple[str, bool] | None]:
        """A key, and whether its tag says that the value is JSON. None at the end of the call."""
        if (yield from cursor.expect(self.key_start, self.call_end)) == self.call_end:
            return None
        key = yield from cursor.span(_KEY)
        attributes = yield from _attributes(cursor)
        for token in self.key_end:
            yield from cursor.expect(token)
        if attributes:  # The key was in quotes, where Kimi K3 escapes these two.
            key = key.replace("&quot;", '"').replace("&amp;", "&")
        return key.strip(), bool(_SAYS_JSON.search(attributes))

    def _value(self, cursor: Cursor) -> Reading[tuple[str, tuple[str, bool] | None]]:
        """A value and the key after it. A closer that no valid tag follows is part of the value."""
        start = cursor.position
        while True:
            closer = yield from cursor.find(self.value_end, self.call_end)
            after = cursor.position
            try:
                if closer == self.value_end:
                    head = yield from self._next_key(cursor)
                elif (yield from cursor.is_at_a_token_or_the_end()):
                    head = None  # The last value's own closer is missing.
                    cursor.move_to(after)
                else:
                    raise Mismatch
                return cursor.text(start, after - len(closer)), head
            except Mismatch:
                cursor.move_to(after)

    def _untyped(self, text: str) -> Untyped:
        # MiMo shares Qwen's tags but not its line breaks, so a value with none at its start is as written.
        if self.values_have_lines and text.startswith("\n"):
            text = text[1:].removesuffix("\n")
        return Untyped(text)

    @cached_property
    def _opening_tag(self) -> re.Pattern[str]:
        return re.compile(f"{re.escape(self.key_start)}({_KEY.pattern})")


def _attributes(cursor: Cursor) -> Reading[str]:
    """What follows a quoted name, within its tag."""
    return (yield from cursor.span(_ATTRIBUTES)) if (yield from cursor.take('"')) else ""
