"""The `metadata` of a ConverseStream: what a client is told of its usage, and what AWS bills."""

from adapters.billing import Bill, bill_for_tokens, fields_of, name_of, objects_in, quantity, tier_named
from adapters.deltas import Usage
from adapters.json_values import Json, non_null_except, without_nulls


def read_usage(counts: Json) -> Usage:
    read, written = counts.get("cacheReadInputTokens"), counts.get("cacheWriteInputTokens")
    return Usage(
        prompt_tokens=int(counts.get("inputTokens", 0) + (read or 0) + (written or 0)),
        completion_tokens=int(counts.get("outputTokens", 0)),
        prompt_details=without_nulls({"cached_tokens": read, "cache_write_tokens": written}),
        extra=non_null_except(counts, "inputTokens", "outputTokens", "totalTokens"),
    )


def converse_bill(metadata: Json, ran_tools: bool) -> Bill:
    counts, trace = fields_of(metadata.get("usage")), fields_of(metadata.get("trace"))
    bill = bill_for_tokens(read_usage(counts) if counts else None)
    for written in objects_in(counts.get("cacheDetails")):
        if written.get("ttl") == "1h":
            bill.reclassify("cache_write_1h", "cache_write", quantity(written.get("inputTokens")))
    is_optimized = fields_of(metadata.get("performanceConfig")).get("latency") == "optimized"
    bill.tier = (
        "optimized" if is_optimized else tier_named(fields_of(metadata.get("serviceTier")).get("type"))
    )
    if bill.items and (routed := name_of(fields_of(trace.get("promptRouter")).get("invokedModelId"))):
        bill.items[0].model = routed.rpartition("/")[2]
    # Guardrails, prompt routers and Nova's own tools have fees that the price table lacks.
    bill.has_unpriced = ran_tools or bool(trace.get("guardrail") or trace.get("promptRouter"))
    return bill
