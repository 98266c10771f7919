"""The call markup in a request. A model that repeats it, say from a web page, is not making a call."""

import re
from collections.abc import Iterable

from adapters.request import Message, TextPart
from app.tools.markup.families import MARKERS

HEAD = 256  # Blocks are compared by this many characters.
MAX_EXCERPTS = 1024

# Layout, JSON's escapes and a file viewer's line numbers, all of which a model may leave out of a copy.
_NOISE = re.compile(r"\n *\d+[\t→]|\\+[nrt]?|\s")
_SQUEEZED_MARKER = re.compile("|".join(re.escape(marker.replace(" ", "")) for marker in sorted(MARKERS)))
# A pattern that begins with one fixed character is searched much faster.
_SIGNS = {
    first: re.compile(
        re.escape(first) + f"(?:{'|'.join(sorted({re.escape(m[1:8]) for m in MARKERS if m[0] == first}))})"
    )
    for first in {marker[0] for marker in MARKERS}
}


class Echoes:
    """It keeps only a short excerpt after each marker, since a long stream must not hold its prompt."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._excerpts: set[str] = set()
        for message in messages:
            if message.role != "assistant" and _may_hold_markup(message):
                self._note(_NOISE.sub("", message.text))

    def has(self, block: str) -> bool:
        """With more markup in the request than can be kept, any block may be a copy."""
        head = _NOISE.sub("", block)[:HEAD]
        return len(self._excerpts) > MAX_EXCERPTS or any(head in excerpt for excerpt in self._excerpts)

    def _note(self, text: str) -> None:
        for marker in _SQUEEZED_MARKER.finditer(text):
            if len(self._excerpts) > MAX_EXCERPTS:
                return
            self._excerpts.add(text[marker.start() : marker.end() + 2 * HEAD])


def _may_hold_markup(message: Message) -> bool:
    """Its parts are not joined for this, since one emoji would make the whole text four times as large."""
    if isinstance(message.content, str):
        return _has_sign(message.content)
    return any(isinstance(part, TextPart) and _has_sign(part.text) for part in message.content)


def _has_sign(text: str) -> bool:
    return any(first in text and sign.search(text) for first, sign in _SIGNS.items())
