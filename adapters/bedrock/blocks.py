"""A content block of an answer that is passed on only when it is whole."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from adapters.deltas import Citation, RawDelta, State, VendorFields, image, vendor_citation
from adapters.json_values import Json, load


class Block:
    def __init__(self, start: Json) -> None:
        self.start = start
        self.pieces: dict[str, list[str]] = defaultdict(list)
        self.results: list[Json] = []
        self.citations: list[Json] = []

    def close(self, text_start: int, text_end: int) -> Iterator[RawDelta]:
        """The text from `text_start` to `text_end` is what its citations are for."""
        pieces = self.pieces
        if redacted := pieces.get("redactedContent"):
            yield State({"reasoningContent": {"redactedContent": _joined_bytes(redacted)}})
        if signature := "".join(pieces["signature"]):  # Reasoning without one is not wanted back.
            signed = {"text": "".join(pieces["text"]), "signature": signature}
            yield State({"reasoningContent": {"reasoningText": signed}})
        if picture := pieces.get("image"):
            yield image(f"data:image/{self.start['image']['format']};base64,{_joined_bytes(picture)}")
        elif self.start:
            yield VendorFields("delta", {"vendor_blocks": [self._whole()]})
        for citation in self.citations:
            if web := (citation.get("location") or {}).get("web", {}).get("url"):
                yield Citation(web, citation.get("title") or "", text_start, text_end)
            yield vendor_citation(citation, text_start, text_end)

    def _whole(self) -> Json:
        """The work of a tool that Bedrock ran itself."""
        if arguments := "".join(self.pieces["input"]):
            self.start["toolUse"]["input"] = arguments
            with suppress(ValueError):  # The token limit can cut it.
                self.start["toolUse"]["input"] = load(arguments)
        if self.results:
            self.start["toolResult"]["content"] = self.results
        return self.start


def _joined_bytes(pieces: list[str]) -> str:
    """Each piece is base64 of its own, with its own padding."""
    return (
        pieces[0] if len(pieces) == 1 else base64.b64encode(b"".join(map(base64.b64decode, pieces))).decode()
    )
