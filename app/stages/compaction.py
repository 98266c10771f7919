"""The answer to a request for compaction: exactly one `compaction` item, or an error."""

from collections.abc import Iterable, Iterator

from adapters.deltas import BlockEnd, BlockStart, Delta, End, Finish, Start, Text, Usage
from adapters.errors import UpstreamError, upstream_error
from adapters.openai_responses.summaries import compaction_item

FAULTS = {
    "length": "the summary reached the token limit",
    "content_filter": "the summary was stopped by the vendor's filter",
    "tool_calls": "the model called a tool and wrote no summary",
}


class Summary:
    """Wraps a model's summary in the item. Nothing is sent until it is whole, so a cut can be retried."""

    def __init__(self) -> None:
        self._pieces: list[str] = []

    def apply(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if isinstance(delta, Text):
                self._pieces.append(delta.text)
            elif isinstance(delta, Finish):
                item = compaction_item(self._whole(delta))
                yield from (BlockStart(0, item), BlockEnd(0, item), delta)
            elif isinstance(delta, Start | Usage | End):
                yield delta

    def flush(self) -> Iterable[Delta]:
        return ()

    def _whole(self, finish: Finish) -> str:
        if finish.reason != "stop":
            raise _failed(FAULTS.get(finish.reason or "", "the model did not finish its summary"))
        if not (summary := "".join(self._pieces).strip()):
            raise _failed("the model wrote no summary", transient=True)
        return summary


class VendorsCompaction:
    """Checks that the vendor compacted. One that does not know `compaction_trigger` may answer as usual."""

    def __init__(self) -> None:
        self._count = 0

    def apply(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if isinstance(delta, BlockEnd):
                self._count += delta.fields.get("type") == "compaction"
            elif isinstance(delta, Finish) and self._count != 1:
                raise _failed(f"it answered `compaction_trigger` with {self._count} `compaction` items")
            yield delta

    def flush(self) -> Iterable[Delta]:
        return ()


def _failed(reason: str, transient: bool = False) -> UpstreamError:
    error = upstream_error("compaction_failed", reason, transient=transient)
    error.blames_model = True
    return error
