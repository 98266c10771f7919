"""Grounding and citations, whose places Gemini counts in bytes and OpenAI in characters."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator

from adapters.deltas import Citation
from adapters.json_values import Json

_LATER_BYTE = re.compile(rb"[\x80-\xbf]")  # Of a character in UTF-8.


class Sources:
    """For one candidate. Its text is only looked at once something is cited."""

    def __init__(self, choice: int) -> None:
        self.unread_text: list[str] = []
        self._choice = choice
        self._bytes_read = 0
        self._later_bytes = array("Q")  # Their offsets in the text.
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
            start, end = (self._characters(place.get(name, 0)) for name in ("startIndex", "endIndex"))
            yield Citation(url, source.get("title") or "", start, end, self._choice)

    def _characters(self, offset: int) -> int:
        fresh = "".join(self.unread_text).encode(errors="surrogatepass")
        self.unread_text.clear()
        self._later_bytes.extend(self._bytes_read + found.start() for found in _LATER_BYTE.finditer(fresh))
        self._bytes_read += len(fresh)
        return offset - bisect_left(self._later_bytes, offset)
