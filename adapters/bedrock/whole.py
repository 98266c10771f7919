"""A whole Converse answer, as a relay may send it, retold as the events of a stream."""

from collections.abc import Iterator

from adapters.json_values import Json, as_text, non_null_except


def as_events(answer: Json) -> Iterator[tuple[str, Json]]:
    for index, block in enumerate(answer["output"]["message"]["content"]):
        start, deltas = _take_apart(block)
        at = {"contentBlockIndex": index}
        yield "contentBlockStart", at | {"start": start}
        for delta in deltas:
            yield "contentBlockDelta", at | {"delta": delta}
        yield "contentBlockStop", at
    stop = {name: answer.get(name) for name in ("stopReason", "additionalModelResponseFields")}
    if stop["stopReason"]:
        yield "messageStop", stop
    yield "metadata", non_null_except(answer, "output", *stop)


def _take_apart(block: Json) -> tuple[Json, list[Json]]:
    match block:
        case {"text": _}:
            return {}, [block]
        case {"reasoningContent": reasoning}:
            return {}, [{"reasoningContent": reasoning.get("reasoningText", reasoning)}]
        case {"citationsContent": cited}:
            citations = [{"citation": citation} for citation in cited.get("citations") or ()]
            return {}, [*(cited.get("content") or ()), *citations]
        case {"toolUse": use}:
            return block, [{"toolUse": {"input": as_text(use.get("input") or {})}}]
        case {"image": {"source": {"bytes": _}}}:
            return block, [block]
    return block, []
