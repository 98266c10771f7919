"""Gemini's usage: what a client is told of it, and what Google bills."""

import re

from adapters.billing import Bill, bill_for_tokens, fields_of, objects_in, quantity, tier_named
from adapters.deltas import Usage
from adapters.json_values import Json, non_null_except, without_nulls

PROMPT_COUNTS = ("promptTokenCount", "toolUsePromptTokenCount")
COMPLETION_COUNTS = ("candidatesTokenCount", "thoughtsTokenCount")
# These have one fee for a grounded prompt. Later models have one for each query, which covers what it finds.
BEFORE_GEMINI_3 = re.compile(r"gemini-[12]\.")


class Meter:
    """Gathers what a reply shows of its cost."""

    def __init__(self) -> None:
        self.counts: Json = {}
        self.model: object = None
        self._queries: set[tuple[str, str]] = set()  # A later event may repeat them.
        self._has_other_tools = False  # Whose results are billed as input.
        self._has_unpriced = False

    def note_candidate(self, candidate: Json) -> None:
        if grounding := fields_of(candidate.get("groundingMetadata")):
            for name in ("webSearchQueries", "imageSearchQueries"):
                self._queries.update((name, str(query)) for query in grounding.get(name) or () if query)
            has_maps = any("maps" in chunk for chunk in objects_in(grounding.get("groundingChunks")))
            self._has_unpriced |= has_maps or bool(grounding.get("retrievalQueries"))
        parts = objects_in(fields_of(candidate.get("content")).get("parts"))
        if candidate.get("urlContextMetadata") or any("executableCode" in part for part in parts):
            self._has_other_tools = True

    def usage(self) -> Usage:
        counts = self.counts
        cached, thoughts = counts.get("cachedContentTokenCount"), counts.get("thoughtsTokenCount")
        return Usage(
            prompt_tokens=sum(counts.get(name) or 0 for name in PROMPT_COUNTS),
            completion_tokens=sum(counts.get(name) or 0 for name in COMPLETION_COUNTS),
            prompt_details=without_nulls({"cached_tokens": cached})
            | _media(counts.get("promptTokensDetails")),
            completion_details=without_nulls({"reasoning_tokens": thoughts})
            | _media(counts.get("candidatesTokensDetails")),
            extra=non_null_except(
                counts, "promptTokenCount", *COMPLETION_COUNTS, "totalTokenCount", "cachedContentTokenCount"
            ),
        )

    def bill(self) -> Bill:
        counts = self.counts
        cache = counts.get("cacheTokensDetails")
        cached_media = {"audio_tokens": 0} | _media(cache) if cache else None
        bill = bill_for_tokens(self.usage() if counts else None, cached_media)
        results = quantity(counts.get("toolUsePromptTokenCount"))
        is_one_fee = bool(self._queries and BEFORE_GEMINI_3.search(str(self.model)))
        finds_are_free = bool(self._queries) and not is_one_fee
        if finds_are_free and not self._has_other_tools:
            bill.add("input", -results)
        elif results:
            audio = _media(counts.get("toolUsePromptTokensDetails")).get("audio_tokens")
            bill.reclassify("input_audio", "input", quantity(audio))
            bill.has_unpriced |= finds_are_free  # The count does not tell the tools apart.
        bill.add("web_search", 1 if is_one_fee else len(self._queries))
        traffic = str(counts.get("trafficType") or "")  # Vertex's name for the tier.
        traffic = traffic.removeprefix("ON_DEMAND_").removeprefix("TRAFFIC_TYPE_")
        bill.tier = tier_named(traffic or counts.get("serviceTier"))
        bill.has_unpriced |= self._has_unpriced
        return bill


def _media(details: list[Json] | None) -> Json:
    return {
        f"{entry['modality'].lower()}_tokens": entry.get("tokenCount", 0)
        for entry in details or ()
        if entry.get("modality") in ("AUDIO", "IMAGE", "VIDEO")
    }
