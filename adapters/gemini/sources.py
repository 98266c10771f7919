"""Grounding and citations, whose places Gemini counts in bytes and OpenAI in characters."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator

from adapters.deltas import Citation
from adapters.json_values import Json

# A run of characters that take as many bytes in UTF-8 as the number of its group.
_SAME_WIDTH = re.compile(r"([\x00-\x7f]+)|([\x80-\u07ff]+)|([\u0800-\uffff]+)|([\U00010000-\U0010ffff]+)")


class Offsets:
    """Turns an offset in bytes into one in characters. It keeps no text, only where their width changes."""

    def __init__(self) -> None:
        self._bytes = self._characters = 0
        self._byte_starts, self._character_starts = array("Q", [0]), array("Q", [0])
        self._widths = bytearray([1])

    def add(self, text: str) -> None:
        for run in _SAME_WIDTH.finditer(text):
            width, length = run.lastindex or 1, len(run[0])
            if width != self._widths[-1]:
                self._byte_starts.append(self._bytes)
                self._character_starts.append(self._characters)
                self._widths.append(width)
            self._bytes += width * length
            self._characters += length

    def in_characters(self, offset: int) -> int:
        run = max(bisect_right(self._byte_starts, offset) - 1, 0)
        return self._character_starts[run] + (offset - self._byte_starts[run]) // self._widths[run]


class Sources:
    """For one candidate."""

    def __init__(self, choice: int) -> None:
        self.offsets = Offsets()
        self._choice = choice
        self._chunks: list[Json] = []  # Each event brings the new ones, and numbers count them all.

    def grounding(self, metadata: Json) -> Iterator[Citation]:
        self._chunks += metadata.get("groundingChunks") or ()
        for support in metadata.get("groundingSupports") or ():
            for number in support.get("groundingChunkIndices") or ():
                chunk = self._chunks[number] if 0 <= number < len(self._chunks) else {}
                for source in chunk.values():  # Under `web`, `maps` or `retrievedContext`.
                    if isinstance(source, dict):
                        yield from self._cite(source, support.get("segment") or {})

    def recitations(self, metadata: Json) -> Iterator[Citation]:
        for source in metadata.get("citationSources") or metadata.get("citations") or ():
            yield from self._cite(source, source)

    def _cite(self, source: Json, place: Json) -> Iterator[Citation]:
        if url := source.get("uri"):
            start, end = (
                self.offsets.in_characters(place.get(name, 0)) for name in ("startIndex", "endIndex")
            )
            yield Citation(url, source.get("title") or "", start, end, self._choice)
