"""Claude's usage: what a client is told of it, and what Anthropic bills."""

from collections.abc import Iterator
from itertools import pairwise

from adapters.billing import Bill, Item, fields_of, name_of, objects_in, quantity, shows_work, tier_named
from adapters.deltas import Usage
from adapters.json_values import Json, non_null_except, without_nulls

# A refusal before any output is free in these categories.
# https://platform.claude.com/docs/en/build-with-claude/refusals-and-fallback/pricing
FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
PREMIUMS = {None: 1, "global": 1, "not_available": 1, "us": 1.1}  # By `inference_geo`.
KNOWN_TOOL_COUNTS = ("web_search_requests", "web_fetch_requests")  # A fetch costs only its tokens.


class Meter:
    """Gathers what a reply shows of its cost."""

    def __init__(self) -> None:
        self.counts: Json = {}
        self._refusals: list[object] = []  # The category of each, in order.
        self._is_refused = False
        self._searches = 0
        self._ran_code = False

    def note_block(self, block: Json) -> None:
        if block["type"] == "fallback":
            self._refusals.append(fields_of(block.get("trigger")).get("category"))
        elif block["type"] == "server_tool_use":
            self._searches += block.get("name") == "web_search"
            self._ran_code |= "code_execution" in str(block.get("name"))  # Billed by the container's hour.

    def note_refusal(self, details: object) -> None:
        """The answer's last model declined."""
        self._is_refused = True
        self._refusals.append(fields_of(details).get("category"))

    def usage(self) -> Usage:
        counts = self.counts
        read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
        thinking = (counts.get("output_tokens_details") or {}).get("thinking_tokens")
        return Usage(
            prompt_tokens=counts.get("input_tokens", 0) + (read or 0) + (written or 0),
            completion_tokens=counts.get("output_tokens", 0),
            prompt_details=without_nulls({"cached_tokens": read, "cache_write_tokens": written}),
            completion_details={} if thinking is None else {"reasoning_tokens": thinking},
            extra=non_null_except(counts, "input_tokens", "output_tokens", "output_tokens_details"),
        )

    def bill(self) -> Bill:
        counts = self.counts
        bill = Bill(self.usage() if counts else None, [])
        # The top level leaves out compactions, advisors and models that declined.
        runs = objects_in(counts.get("iterations")) or [counts]
        free = set()
        for at, category in zip(self._declined(runs), self._refusals, strict=False):
            if not quantity(runs[at].get("output_tokens")):
                bill.has_unpriced |= category not in (*FREE_REFUSALS, *BILLED_REFUSALS)
                if category in FREE_REFUSALS:
                    free.add(at)
        bill.items = [_item(run) for at, run in enumerate(runs) if at not in free]
        if len(runs) == 1 and "cache_creation" not in runs[0] and bill.items:
            bill.reclassify("cache_write_1h", "cache_write", _for_an_hour(counts))
        # An answer that is cut short has no count of its searches.
        tools = fields_of(counts.get("server_tool_use"))
        bill.add("web_search", quantity(tools.get("web_search_requests", self._searches)))
        bill.tier = "fast" if counts.get("speed") == "fast" else tier_named(counts.get("service_tier"))
        place = name_of(counts.get("inference_geo"))
        bill.premium = PREMIUMS.get(place, 1)
        if self._ran_code or place not in PREMIUMS or shows_work(non_null_except(tools, *KNOWN_TOOL_COUNTS)):
            bill.has_unpriced = True
        return bill

    def _declined(self, runs: list[Json]) -> Iterator[int]:
        """The runs that ended in a refusal: each one before a change of model, and perhaps the last."""
        if not self._refusals:
            return
        turns = [
            at for at, run in enumerate(runs) if run.get("type") not in ("compaction", "advisor_message")
        ]
        for at, following in pairwise(turns):
            if runs[at].get("model") != runs[following].get("model"):
                yield at
        if self._is_refused:
            yield from turns[-1:]


def _item(run: Json) -> Item:
    written = quantity(run.get("cache_creation_input_tokens"))
    for_an_hour = min(_for_an_hour(run), written)
    return Item(
        {
            "input": quantity(run.get("input_tokens")),
            "output": quantity(run.get("output_tokens")),
            "cache_read": quantity(run.get("cache_read_input_tokens")),
            "cache_write": written - for_an_hour,
            "cache_write_1h": for_an_hour,
        },
        name_of(run.get("model")),
    )


def _for_an_hour(counts: Json) -> int:
    return quantity(fields_of(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"))
