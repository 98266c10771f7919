"""What a vendor bills for one reply. Each protocol's reader says so in these types, and knows no price.

`Usage` is what a client is told. It leaves out much that costs money: searches and other models' work.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from adapters.deltas import Usage
from adapters.json_values import Json

# No token is of two kinds: `input` is the part of a prompt that is neither cached nor media.
Kind = Literal[
    "input", "input_audio", "input_image", "input_video",
    "cache_read", "cache_read_audio", "cache_read_image", "cache_read_video",
    "cache_write", "cache_write_1h", "cache_write_12h",
    "output", "output_audio", "output_image", "output_video", "reasoning", "citation",
    "web_search", "file_search", "audio_seconds",
]  # fmt: skip
Quantities = dict[Kind, int]

# For each medium, its kinds in a prompt, in the cache and in an answer.
MEDIA: dict[str, tuple[Kind, Kind, Kind]] = {
    "audio_tokens": ("input_audio", "cache_read_audio", "output_audio"),
    "image_tokens": ("input_image", "cache_read_image", "output_image"),
    "video_tokens": ("input_video", "cache_read_video", "output_video"),
}
MAX_QUANTITY = 10**9  # A larger count is a vendor's fault, and must not overflow the store.
STANDARD_TIERS = frozenset((None, "default", "standard", "auto", "on_demand", "unspecified"))
TIER_NAME = re.compile(r"[a-z_]{1,24}")


class Item(Struct, gc=False):
    """One run of a model, with the tools that it used. The size of its prompt may choose its rates."""

    quantities: Quantities
    model: str | None = None  # None for the model that answered.


class Bill(Struct, gc=False):
    usage: Usage | None  # The last counts in the reply, also if it then failed.
    items: list[Item]
    tier: str | None = None  # Of service, as the reply names it.
    premium: float = 1  # On the price of tokens, for where the model ran.
    dollars: float | None = None  # The vendor's own figure for all of it.
    has_unpriced: bool = False  # The reply shows work that the items do not cover, or leaves its kind open.
    is_partial: bool = False  # The gateway ended the answer, so the vendor's counts are not its last.

    def add(self, kind: Kind, count: int) -> None:
        if count:
            if not self.items:
                self.items.append(Item({}))
            quantities = self.items[0].quantities
            quantities[kind] = quantities.get(kind, 0) + count

    def reclassify(self, kind: Kind, part_of: Kind, count: int) -> None:
        """For tokens that were counted under a wider kind."""
        if count and self.items:
            count = min(count, self.items[0].quantities.get(part_of, 0))
            self.add(part_of, -count)
            self.add(kind, count)


def bill_for_tokens(usage: Usage | None, cached_media: Mapping[str, Any] | None = None) -> Bill:
    """`cached_media` says how many of the cached tokens are of each medium, if the vendor does."""
    if not usage:
        return Bill(None, [])
    prompt, completion = quantity(usage.prompt_tokens), quantity(usage.completion_tokens)
    bill = Bill(usage, [Item({"input": prompt, "output": completion})])
    if details := usage.prompt_details:
        bill.reclassify("cache_read", "input", quantity(details.get("cached_tokens")))
        bill.reclassify("cache_write", "input", quantity(details.get("cache_write_tokens")))
        for name, (fresh, cached, _) in MEDIA.items():
            if count := details.get(name):
                in_cache = quantity(cached_media.get(name)) if cached_media else 0
                bill.reclassify(cached, "cache_read", in_cache)
                bill.reclassify(fresh, "input", max(quantity(count) - in_cache, 0))
        # Audio has rates of its own, so it matters whether it was the part that was cached.
        bill.has_unpriced = bool(
            details.get("audio_tokens") and details.get("cached_tokens") and not cached_media
        )
    if details := usage.completion_details:
        bill.reclassify("reasoning", "output", quantity(details.get("reasoning_tokens")))
        for name, (_, _, kind) in MEDIA.items():
            if count := details.get(name):
                bill.reclassify(kind, "output", quantity(count))
    return bill


def quantity(value: object) -> int:
    """An upstream may send anything in the place of a number."""
    if type(value) is int and 0 <= value <= MAX_QUANTITY:
        return value
    return int(min(value, MAX_QUANTITY)) if isinstance(value, int | float) and value > 0 else 0


def fields_of(value: object) -> Json:
    """The value if it is an object, or else an empty one."""
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Json]:
    """The objects in the value, if it is a list."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def name_of(value: object) -> str | None:
    return value[:200] if value and isinstance(value, str) else None


def tier_named(value: object) -> str | None:
    """A service tier's name. It goes to the log, so anything but a plain word becomes `unknown`."""
    if not value or not isinstance(value, str):
        return None
    if value in STANDARD_TIERS:
        return value
    return value.lower() if TIER_NAME.fullmatch(value.lower()) else "unknown"


def shows_work(value: object) -> bool:
    """Whether there is a count above zero in it, at any depth."""
    return any(map(shows_work, value.values())) if isinstance(value, dict) else bool(quantity(value))
