"""Reads calls that follow each other, with nothing but blanks and their families' own tokens between."""

import re
from collections.abc import Callable
from functools import partial

from app.tools.markup.block import Block
from app.tools.markup.cursor import BLANKS, Cursor, Mismatch, Reading
from app.tools.markup.families import CLOSERS, OPENERS, STARTS, TOKENS, Family
from app.tools.markup.quotes import Quotes

_NOT_A_BACKTICK = re.compile(r"[^`\n]*")
_BACKTICKS = re.compile(r"`*")


class Run:
    """It begins at a marker, or at the start of the text, and is over at the first thing that is no call."""

    def __init__(self, may_call: Callable[[str], bool], quotes: Quotes) -> None:
        """`quotes` has read the text before the run."""
        self.cursor = Cursor(TOKENS)
        self.blocks: list[Block] = []  # All are whole, but for the last.
        self.family: Family | None = None  # That of the first block.
        self.ends_the_text = False
        self.is_cut_short = False
        self.names_another_tool = False  # Then the whole run is text.
        self._may_call = may_call
        self._checked = 0  # So many blocks are known to name a tool that may be called.
        self._reading = self._read(quotes)

    @property
    def names_a_tool(self) -> bool:
        """Whether it has come to a name, and all its names are of tools that may be called."""
        return self._checked > 0 and not self.names_another_tool

    def advance(self) -> bool:
        """Reads as far as the text goes. Returns whether the run needs more."""
        needs_more = next(self._reading, False) is None
        self._check_names()
        return needs_more

    def _check_names(self) -> None:
        while self._checked < len(self.blocks) and (block := self.blocks[self._checked]).name:
            if not self._may_call(block.name):
                name_may_be_cut = self.cursor.is_ended and not (block.end or block.has_begun_arguments)
                self.names_another_tool |= not name_may_be_cut
                return
            self._checked += 1

    def _read(self, quotes: Quotes) -> Reading[None]:
        cursor = self.cursor
        if quotes.span and (yield from self._skip_span(quotes)):
            return
        is_wrapped = False
        while True:
            yield from cursor.span(BLANKS)
            start = cursor.position
            token = yield from cursor.take(*TOKENS)
            if not token or (token in CLOSERS and not self.blocks):
                break
            if token in STARTS and not (yield from self._only_wraps(token)):
                if not (yield from self._read_call(STARTS[token], start, is_wrapped)):
                    return
                is_wrapped = False
            else:
                is_wrapped = token in OPENERS
        cursor.move_to(start)
        if cursor.has_run_out:
            rest = cursor.text(start, cursor.length)  # The start of a token, if anything.
            self.ends_the_text = rest not in ("[", "]", "t", "to")  # These are more likely prose.
            self.is_cut_short = self.ends_the_text and (is_wrapped or bool(rest))

    def _only_wraps(self, token: str) -> Reading[bool]:
        """`<tool_call>` starts a call in some families, and in others stands before the tag that does."""
        if token not in OPENERS:
            return False
        yield from self.cursor.span(BLANKS)
        return (yield from self.cursor.peek()) == "<"

    def _read_call(self, families: list[Family], start: int, is_wrapped: bool) -> Reading[bool]:
        """Returns whether the run goes on. If not, the cursor stays where the best grammar gave up."""
        cursor, count, body = self.cursor, len(self.blocks), self.cursor.position
        failures = []
        for family in families:
            cursor.move_to(body)
            cursor.has_run_out = False
            self.family = self.family if count else family
            try:
                yield from family.grammar(cursor, partial(self._new_block, start))
                return True
            except Mismatch:
                failures.append((cursor.position, cursor.has_run_out, family, self.blocks[count:]))
                del self.blocks[count:]
                self._checked = min(self._checked, count)
                if cursor.has_run_out or any(block.has_begun_arguments for block in failures[-1][3]):
                    break
        stop, has_run_out, family, blocks = max(failures, key=lambda failure: (failure[1], failure[0]))
        self.blocks += blocks
        self.family = self.family if count else family
        cursor.move_to(stop)
        if has_run_out:
            self.ends_the_text = self.is_cut_short = True
            return False
        return (yield from self._skip_unreadable(family, is_wrapped))

    def _skip_unreadable(self, family: Family, is_wrapped: bool) -> Reading[bool]:
        """A call that clearly began and then went wrong lasts up to its closer. With none, it is prose."""
        self._check_names()
        block = self.blocks[-1]
        if not (
            family.ends and self.names_a_tool and block.name and (is_wrapped or block.has_begun_arguments)
        ):
            return False
        try:
            yield from self.cursor.find(*family.ends)
        except Mismatch:
            return False
        block.arguments, block.end = None, self.cursor.position
        return True

    def _new_block(self, start: int) -> Block:
        self.blocks.append(block := Block(start))
        return block

    def _skip_span(self, quotes: Quotes) -> Reading[bool]:
        """Goes past the end of the code span that the marker is in, if its line closes it."""
        while True:
            yield from self.cursor.span(_NOT_A_BACKTICK)
            backticks = yield from self.cursor.span(_BACKTICKS)
            if backticks == quotes.span:
                return True
            if not backticks:
                quotes.forget_span()
                self.cursor.move_to(0)
                self.cursor.has_run_out = False
                return False
