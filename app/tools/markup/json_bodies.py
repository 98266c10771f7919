"""The grammars whose arguments are JSON. Each begins just after the token that starts its call."""

import re

from adapters.json_values import as_text
from app.tools.lenient_json import is_json_object, read_object
from app.tools.markup.block import NAME, Block, NewBlock
from app.tools.markup.cursor import BLANKS, Cursor, Mismatch, Reading

# No JSON has `<` outside its strings, so a tag there shows that a bracket is missing.
_BETWEEN_BRACKETS = re.compile(r"""[^{}\[\]"'<]*""")
_QUOTES = ('"', "'")
_SCALAR = re.compile(r"[\w.+-]*")


def named_objects(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`{"name": "F", "arguments": {...}}`, or a list of those."""
    is_list = yield from cursor.next("[")
    yield from _named_object(cursor, new_block())
    while (yield from cursor.next("," if is_list else ";")):
        yield from _named_object(cursor, new_block())
    if is_list:
        yield from cursor.next("]")


def llama_function(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`F>{...}`"""
    block = new_block()
    block.name = yield from cursor.span(NAME)
    yield from cursor.expect(">")
    yield from _arguments(cursor, block)


def mistral(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`F[CALL_ID]id[ARGS]{...}`, where the two tokens may be missing."""
    block = new_block()
    block.name = yield from _name(cursor)
    if (yield from cursor.next("[CALL_ID]")):
        block.id = yield from _name(cursor)
    yield from cursor.next("[ARGS]")
    yield from _arguments(cursor, block)


def kimi_k2(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`functions.F:0<|tool_call_argument_begin|>{...}`"""
    block = new_block()
    block.id = yield from _name(cursor)
    block.name = re.sub(r":\d*$", "", block.id)
    yield from cursor.expect("<|tool_call_argument_begin|>")
    yield from _arguments(cursor, block)


def deepseek_v3(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`F<sep>{...}` or, before V3.1, `function<sep>F` and the arguments in a code fence."""
    block = new_block()
    first = yield from _name(cursor)
    yield from cursor.expect("<｜tool▁sep｜>")
    block.name = (first == "function" and (yield from _name(cursor))) or first
    is_fenced = yield from cursor.next("```json", "```")
    yield from _arguments(cursor, block)
    if is_fenced:
        yield from cursor.next("```")


def harmony(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """A header, whose parts come in any order, and then `<|message|>{...}`."""
    block = new_block()
    cursor.move_to(block.start)  # The token that started the call is one of the parts.
    words = ("<|start|>assistant", "<|channel|>", "<|constrain|>", "commentary", "analysis", "json")
    while (part := (yield from cursor.expect(*words, "to=", "<|message|>"))) != "<|message|>":
        if part == "to=":
            if block.name:
                raise Mismatch
            block.name = yield from cursor.span(NAME)
    yield from _arguments(cursor, block)


def _name(cursor: Cursor) -> Reading[str]:
    yield from cursor.span(BLANKS)
    return (yield from cursor.span(NAME))


def _arguments(cursor: Cursor, block: Block) -> Reading[None]:
    yield from cursor.span(BLANKS)
    if not block.name or (yield from cursor.peek()) != "{":
        raise Mismatch
    block.has_begun_arguments = True
    block.arguments = _as_object((yield from _value(cursor)))
    block.end = cursor.position


def _named_object(cursor: Cursor, block: Block) -> Reading[None]:
    yield from cursor.expect("{")
    block.start = cursor.position - 1
    members: dict[str, str] = {}
    is_readable = True
    while not (yield from cursor.next("}")):
        key = (yield from _string(cursor))[1:-1]
        yield from cursor.expect(":")
        key = "arguments" if key == "parameters" else key
        is_readable &= key in ("name", "arguments", "type", "id") and key not in members
        block.has_begun_arguments |= key == "arguments"
        members[key] = yield from _value(cursor)
        if key == "name" and not block.name:
            block.name = members[key][1:-1]
        yield from cursor.next(",")
    if not block.name:
        raise Mismatch
    if is_readable:
        written = members.get("arguments", "null")
        block.arguments = "{}" if written == "null" else _as_object(written)
    block.end = cursor.position


def _as_object(text: str) -> str | None:
    if is_json_object(text):
        return text
    value = read_object(text)
    return None if value is None else as_text(value)


def _value(cursor: Cursor) -> Reading[str]:
    """The text of one value. Only its quotes and brackets are looked at, so it need not be valid."""
    yield from cursor.span(BLANKS)
    start, first = cursor.position, (yield from cursor.peek())
    if first in _QUOTES:
        return (yield from _string(cursor))
    if first not in ("{", "["):
        return (yield from cursor.span(_SCALAR))
    depth = 0
    while depth or cursor.position == start:
        yield from cursor.span(_BETWEEN_BRACKETS)
        if (yield from cursor.peek()) in _QUOTES:
            yield from _string(cursor)
        else:
            depth += 1 if (yield from cursor.expect(*"{[]}")) in "{[" else -1
    return cursor.text(start)


def _string(cursor: Cursor) -> Reading[str]:
    """With its quotes."""
    quote = yield from cursor.expect(*_QUOTES)
    start = cursor.position - 1
    while (yield from cursor.find(quote, "\\")) != quote:
        yield from cursor.take(quote, "\\")
    return cursor.text(start)
