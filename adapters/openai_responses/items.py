"""What each kind of output item means, from its opening to its end."""

import zlib
from collections import defaultdict
from collections.abc import Iterator

from adapters.deltas import Citation, Delta, Extra, ItemEvent, image
from adapters.json_values import Json, non_null_except

ADDED, DONE = "response.output_item.added", "response.output_item.done"
OFFSETS = ("start_index", "end_index", "index")


class Streamed:
    """Enough of a text to know it again, so that a long answer takes no more memory than a short one."""

    def __init__(self) -> None:
        self._length = self._checksum = 0

    def add(self, text: str) -> None:
        self._length += len(text)
        self._checksum = _checksum(text, self._checksum)

    def missing(self, whole: str) -> str:
        """Some servers stream only the start of a text, or none of it, and give it whole at the end."""
        return whole[self._length :] if _checksum(whole[: self._length]) == self._checksum else ""


def _checksum(text: str, so_far: int = 0) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), so_far)


class Item:
    def __init__(self, number: int, kind: str, text_start: int) -> None:
        self.number = number
        self.kind = kind
        self.text_start = text_start  # Where its text begins in the whole answer's.
        self.is_done = False
        self.streamed: dict[type, Streamed] = defaultdict(Streamed)  # By the type of delta.

    def names(self, event: str, fields: Json) -> ItemEvent:
        """What a message or call has beside its content: its id, its `phase`, its `namespace`."""
        own = non_null_except(fields, "content", "arguments", "name", "call_id", "status", "role")
        return ItemEvent(self.number, {"type": event, "item": own})

    def citations(self, parts: list[Json]) -> Iterator[Delta]:
        part_start = 0
        for part in parts:
            for annotation in part.get("annotations") or ():
                yield from self._citation(annotation, part_start)
            part_start += len(part.get("text") or "")

    def _citation(self, annotation: Json, part_start: int) -> Iterator[Delta]:
        placed = _shifted(annotation, self.text_start + part_start)
        if placed.get("type") == "url_citation":
            start, end = placed.get("start_index") or 0, placed.get("end_index") or 0
            yield Citation(str(placed["url"]), str(placed.get("title") or ""), start, end)
        else:
            yield Extra("delta", {"citations": [placed]}, is_copy=True)
            event = {"annotation": _shifted(annotation, part_start)}
            yield ItemEvent(self.number, {"type": "response.output_text.annotation.added"} | event)

    def hosted_work(self, fields: Json) -> Iterator[Delta]:
        yield ItemEvent(self.number, {"type": DONE, "item": fields}, is_output=True)
        if self.kind == "image_generation_call" and fields.get("result"):
            form = fields.get("output_format") or "png"
            url = f"data:image/{'svg+xml' if form == 'svg' else form};base64,{fields['result']}"
            yield image(url, is_copy=True)
            fields = non_null_except(fields, "result")
        yield Extra("delta", {"vendor_blocks": [fields]}, is_copy=True)


def _shifted(annotation: Json, by: int) -> Json:
    return annotation | {name: annotation[name] + by for name in OFFSETS if annotation.get(name) is not None}


class Items:
    """Finds the item that an event is about. Servers leave out its id or its index, or change the id."""

    def __init__(self) -> None:
        self.by_kind: dict[str, list[Item]] = defaultdict(list)
        self._by_key: dict[object, Item] = {}
        self._count = 0

    def add(self, kind: str, text_start: int, *keys: object) -> Item:
        item = Item(self._count, kind, text_start)
        self._count += 1
        self.by_kind[kind].append(item)
        self._by_key |= {key: item for key in keys if key not in (None, "")}
        return item

    def find(self, kind: str | None, *keys: object) -> Item | None:
        for key in keys:
            if (item := self._by_key.get(key)) and kind in (item.kind, None):
                return item
        return None

    def last_open(self, kind: str) -> Item | None:
        return next((item for item in self.by_kind[kind][-1:] if not item.is_done), None)
