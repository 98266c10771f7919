"""The two grammars that have a notation of their own for lists and objects."""

import re
from typing import Any

from adapters.json_values import Json
from app.tools.lenient_json import read_value
from app.tools.markup.block import NAME, Items, NewBlock, Untyped
from app.tools.markup.cursor import BLANKS, Cursor, Mismatch, Reading

MAX_DEPTH = 64

GEMMA_QUOTE = '<|"|>'
_GEMMA_KEY = re.compile(r'[^:{}<"\n]*')
_GEMMA_SCALAR = re.compile(r"[\w.+-]*")

M3 = "]<]minimax[>["  # It stands before every tag.
_M3_KEY = re.compile(r"[^<>\n]*")


def gemma(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`call:F{a:<|"|>text<|"|>,b:[1,true]}`"""
    block = new_block()
    yield from cursor.expect("call:")
    block.name = yield from cursor.span(NAME)
    yield from cursor.expect("{")
    block.has_begun_arguments = True
    block.arguments = yield from _gemma_object(cursor, 0)
    block.end = cursor.position


def _gemma_object(cursor: Cursor, depth: int) -> Reading[Json]:
    members: Json = {}
    while not (yield from cursor.next("}")):
        if quote := (yield from cursor.take(GEMMA_QUOTE, '"')):
            key = yield from cursor.until(quote)
        else:
            key = (yield from cursor.span(_GEMMA_KEY)).rstrip()
        yield from cursor.expect(":")
        if key in members:
            raise Mismatch
        members[key] = yield from _gemma_value(cursor, depth + 1)
        if (yield from cursor.expect(",", "}")) == "}":
            break
    return members


def _gemma_value(cursor: Cursor, depth: int) -> Reading[Any]:
    if depth > MAX_DEPTH:
        raise Mismatch
    opener = yield from cursor.next(GEMMA_QUOTE, "{", "[")
    if opener == GEMMA_QUOTE:
        return (yield from cursor.until(GEMMA_QUOTE))
    if opener == "{":
        return (yield from _gemma_object(cursor, depth))
    if opener == "[":
        items = []
        while not (yield from cursor.next("]")):
            items.append((yield from _gemma_value(cursor, depth + 1)))
            if (yield from cursor.expect(",", "]")) == "]":
                break
        return items
    try:
        return read_value((yield from cursor.span(_GEMMA_SCALAR)))
    except ValueError:
        raise Mismatch from None


def minimax_m3(cursor: Cursor, new_block: NewBlock) -> Reading[None]:
    """`F"><a>text</a><b><item>1</item></b></invoke>`"""
    block = new_block()
    block.name = yield from cursor.span(NAME)
    yield from cursor.expect('">')
    yield from cursor.expect(f"{M3}<")
    block.has_begun_arguments = True
    block.arguments = _as_object((yield from _m3_children(cursor, "invoke", 0)))
    block.end = cursor.position


def _m3_children(cursor: Cursor, parent: str, depth: int) -> Reading[list[tuple[str, Any]]]:
    """From inside the first tag after the parent's own, up to and with the parent's closer."""
    children: list[tuple[str, Any]] = []
    while (key := (yield from _m3_tag(cursor))) != f"/{parent}":
        if key.startswith("/") or depth > MAX_DEPTH:
            raise Mismatch
        text = yield from cursor.until(f"{M3}<")
        if (yield from cursor.peek()) == "/":
            if (closer := (yield from _m3_tag(cursor))) == "/invoke" != f"/{key}" and not depth:
                return [*children, (key, Untyped(text))]  # The last value's own closer is missing.
            if closer != f"/{key}":
                raise Mismatch
            children.append((key, Untyped(text)))
        elif BLANKS.fullmatch(text):
            inner = yield from _m3_children(cursor, key, depth + 1)
            is_list = all(name == "item" for name, _ in inner)
            children.append((key, Items(value for _, value in inner) if is_list else _as_object(inner)))
        else:
            raise Mismatch
        yield from cursor.expect(f"{M3}<")
    return children


def _m3_tag(cursor: Cursor) -> Reading[str]:
    name = yield from cursor.span(_M3_KEY)
    yield from cursor.expect(">")
    return name


def _as_object(children: list[tuple[str, Any]]) -> Json:
    if len(members := dict(children)) < len(children):
        raise Mismatch
    return members
