"""The output items of a reply, and what has been streamed of each."""

import zlib
from collections import defaultdict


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
