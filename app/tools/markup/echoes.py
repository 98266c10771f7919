"""The call markup in a request. A model that repeats it, say from a web page, is not making a call."""

import re
from collections.abc import Iterator
from contextlib import suppress

from adapters.errors import RequestError
from adapters.json_values import as_text
from adapters.request import FilePart, Native, Request, TextPart, Tool, inline
from adapters.translation.parts import file_text, is_text
from app.tools.markup.families import MARKERS, STARTS

HEAD = 256  # Blocks are compared by this many characters.
MAX_KEPT = 2**20  # Characters of excerpts.
_EXCERPT = 2 * HEAD  # So many characters are kept after a marker.
_SEAM = 32  # A sign that two texts divide lies within so many characters of their ends.
# A long text is read in slices, which end before a line break or an escape.
_SLICE = re.compile(r".{1,65536}[^\n\\&]{0,4096}", re.DOTALL)

# What a copy may lack or add: blanks, quotes, backslashes, and the marks of a comment, a diff or a quotation.
_IGNORED = r"""\s\\"',>#*+\-\u200b-\u200d\u2060\ufeff"""
_LINE_NUMBER = r"\n(?: *+\d++ *+[\t→:|])++"
_EMOJI = r"\ud800-\udfff\U00010000-\U0010ffff"  # They are left out too, since JSON escapes them as halves.
_NOISE = re.compile(rf"{_LINE_NUMBER}|[{_IGNORED}{_EMOJI}]")
_SLASH_OUTSIDE_A_CLOSER = re.compile("/(?<!</)")
_ESCAPE = re.compile(r"\\++(?:u([0-9a-f]{4})|([nrt]))?")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_LESS_THAN = re.compile("&(?:amp;)*+lt;")
_OTHER_ENTITY = re.compile("&(?:amp;)*+(?:gt;|quot;|apos;|#0?3[49];|#x2[27];)?")


def _bare(text: str) -> str:
    """The same for the usual ways in which a page, a file viewer or a tool's JSON may spell a text."""
    text = _ESCAPE.sub(_unescaped, text.lower()).casefold()
    text = _OTHER_ENTITY.sub("", _LESS_THAN.sub("<", text))
    return _SLASH_OUTSIDE_A_CLOSER.sub("", _NOISE.sub("", text))


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], "")


def _sign(first: str, spelled: str) -> re.Pattern[str]:
    """Matches the start of any marker with this first character, if that is so `spelled`."""
    gap = f"[{_IGNORED}]{{0,3}}+"
    rests = {gap.join(map(re.escape, _bare(marker)[1:7])) for marker in MARKERS if marker[0] == first}
    escaped = (r"(?<=\\)u(?:ff5c|200b)", r"(?<=\])(?:&lt;|\\+u003c)")  # Of a marker's second character.
    return re.compile(f"{spelled}{gap}(?i:{'|'.join((*sorted(rests), *escaped))})")


# A quick look for markup, by its first character. A pattern that begins with a fixed one is searched faster.
_SIGNS = {first: _sign(first, re.escape(first)) for first in {marker[0] for marker in MARKERS}} | {
    "\\": _sign("<", r"\\u003[cC]"),
    "&": _sign("<", "&lt;"),
}
# In a list of calls, only the first follows a marker.
_BLOCK_START = re.compile(
    "|".join(sorted(re.escape(_bare(start)) for start in (*MARKERS, *STARTS, "{name:", "{arguments:")))
)


class Echoes:
    """It keeps only a short excerpt after each marker, since a long stream must not hold its prompt."""

    def __init__(self, request: Request) -> None:
        self._excerpts: list[str] = []
        self._room = MAX_KEPT
        before = ""  # A block may go on in the next slice, part or message.
        for text in (piece[0] for whole in _texts_of(request) for piece in _SLICE.finditer(whole)):
            if self.is_incomplete:
                break
            if _has_sign(text) or _has_sign(before + text[:_SEAM]):
                before = self._note(_bare(before + text))
            else:
                before = (before + text[-_SEAM:])[-_SEAM:]

    @property
    def is_incomplete(self) -> bool:
        """The request has more markup than can be kept, so any block may be a copy."""
        return self._room < 0

    def has(self, block: str) -> bool:
        head = _bare(block)[:HEAD]
        return any(head in excerpt for excerpt in self._excerpts)

    def _note(self, text: str) -> str:
        """Returns the end of the text. Excerpts that overlap are kept as one."""
        pieces, end = [], 0
        for marker in _BLOCK_START.finditer(text):
            pieces.append(text[max(end, marker.start()) : marker.end() + _EXCERPT])
            end = marker.end() + _EXCERPT
            self._room -= len(pieces[-1])
            if self.is_incomplete:
                break
        self._excerpts.append("".join(pieces))
        return text[-_EXCERPT:]


def _texts_of(request: Request) -> Iterator[str]:
    """All that the model reads and did not write. One emoji would make them four times as large if joined."""
    yield from (tool.description for tool in request.tools if isinstance(tool, Tool) and tool.description)
    for message in request.messages:
        for part in message.parts if message.role != "assistant" else ():
            if isinstance(part, TextPart):
                yield part.text
            elif isinstance(part, Native):
                yield as_text(part.fields)
            elif isinstance(part, FilePart) and (data := inline(part.url or "")) and is_text(data):
                with suppress(RequestError):
                    yield file_text(data)


def _has_sign(text: str) -> bool:
    return any(first in text and sign.search(text) for first, sign in _SIGNS.items())
