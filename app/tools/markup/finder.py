"""Hands a stream of text on, but for what may be calls that end it."""

from collections.abc import Callable

from app.tools.markup.cursor import one_of
from app.tools.markup.families import MARKERS, STARTS
from app.tools.markup.quotes import Quotes
from app.tools.markup.run import Run

# Past either of these, the rest of the text is not looked at.
MAX_HELD = 4 * 2**20  # Characters.
MAX_FALSE_STARTS = 10_000
_SLICE = 1024  # A run copies the text after its end, so it is given little at a time.

_FIRST_CHARACTERS = frozenset(token[0] for token in (*MARKERS, *STARTS))
_find_marker = one_of(MARKERS).search


class Finder:
    def __init__(self, may_call: Callable[[str], bool]) -> None:
        self._may_call = may_call
        self._quotes = Quotes()
        self.run: Run | None = None
        self._is_at_the_start = True
        self._released = 0  # How much of the run's text has been handed on.
        self._marker_start = ""
        self._starts_left = MAX_FALSE_STARTS

    @property
    def is_holding(self) -> bool:
        return bool(self._marker_start or (self.run and self._released < self.run.cursor.length))

    @property
    def is_amid_words(self) -> bool:
        """Then text with no sign of a marker or of code, and no line break, need not be given to it."""
        return not (self.run or self._marker_start) and self._quotes.is_amid_words

    def passes(self, text: str) -> bool:
        """Takes text that can be handed on as it is, which most is. If not, it is for `feed`."""
        if self._is_at_the_start:
            self._begin(text)
        if self.run or self._marker_start or _find_marker(text):
            return False
        self._quotes.add(text)
        return True

    def feed(self, text: str) -> str:
        """Returns what can be handed on."""
        if self._is_at_the_start:
            self._begin(text)
        released: list[str] = []
        pending = [text]
        while pending:
            text = pending.pop()
            if len(text) > _SLICE:
                pending += reversed([text[at : at + _SLICE] for at in range(0, len(text), _SLICE)])
            elif text:
                pending.append(
                    self._read_run(self.run, text, released) if self.run else self._scan(text, released)
                )
        return "".join(released)

    def end(self) -> str:
        """The text has ended. Returns what can be handed on. `run` is then the calls that end it, if any."""
        released: list[str] = []
        while run := self.run:
            run.cursor.is_ended = True
            run.advance()
            if run.ends_the_text:
                if run.names_a_tool:
                    return "".join(released)
                break
            rest = self._close(run, released)
            released.append(self.feed(rest))
        return "".join(released) + self.let_go()

    def let_go(self) -> str:
        """Returns all that is held. It is text."""
        held, self._marker_start = self._marker_start, ""
        if run := self.run:
            held, self.run, self._released = run.cursor.text(self._released, run.cursor.length), None, 0
        self._quotes.add(held)
        return held

    def _begin(self, text: str) -> None:
        """Blanks at the start are held too: once they are sent, the attempt can no longer be tried again."""
        if text:
            self._is_at_the_start = False
            if text[0].isspace() or text[0] in _FIRST_CHARACTERS:
                self.run = Run(self._may_call, self._quotes)

    def _scan(self, text: str, released: list[str]) -> str:
        """Reads up to a marker, and returns the text from there."""
        text, self._marker_start = self._marker_start + text, ""
        marker = _find_marker(text) if self._starts_left else None
        self._release(text[: marker.start()] if marker else text, released)
        if not marker:
            return ""
        if self._quotes.quotes_marker():
            self._release(marker[0][0], released)
            return text[marker.start() + 1 :]
        if marker[0] not in MARKERS:
            self._marker_start = marker[0]
            return ""
        self.run = Run(self._may_call, self._quotes)
        self._starts_left -= 1
        return text[marker.start() :]

    def _read_run(self, run: Run, text: str, released: list[str]) -> str:
        """Returns the text that is left after the run."""
        room = MAX_HELD - run.cursor.length
        run.cursor.add(text[:room])
        if not run.advance():
            return self._close(run, released) + text[room:]
        if run.cursor.length == MAX_HELD:
            self._starts_left = 0
            released.append(self.let_go())
        elif run.names_another_tool:  # The run is still read, since the calls after that one are text too.
            self._release_to(run, run.cursor.position, released)
        return text[room:]

    def _close(self, run: Run, released: list[str]) -> str:
        """The run has turned out to be text. Returns what came after it."""
        self._release_to(run, run.cursor.position, released)
        rest = run.cursor.text(self._released, run.cursor.length)
        self.run, self._released = None, 0
        return rest

    def _release_to(self, run: Run, position: int, released: list[str]) -> None:
        if position > self._released:
            self._release(run.cursor.text(self._released, position), released)
            self._released = position

    def _release(self, text: str, released: list[str]) -> None:
        self._quotes.add(text)
        released.append(text)
