"""Reads a Gemini stream. It has no terminator: an answer is a finish reason, then the body's end."""

from collections.abc import Iterable, Iterator

from adapters.base import StreamReader
from adapters.billing import Bill
from adapters.deltas import End, Finish, RawDelta, Reasoning, Start, Text, Usage, VendorFields, VendorToolRun
from adapters.gemini.billing import COMPLETION_COUNTS, PROMPT_COUNTS, Meter
from adapters.gemini.candidate import Candidate
from adapters.gemini.native import NativeForm, of_candidate
from adapters.json_values import Json, non_null_except
from adapters.replies.vendor_errors import vendor_error
from adapters.request import Api

READ_HERE = ("candidates", "usageMetadata", "responseId", "modelVersion", "createTime")
_ANY_COUNT = frozenset((*PROMPT_COUNTS, *COMPLETION_COUNTS))
_USUAL_IN_EVENT = frozenset(READ_HERE)
_USUAL_IN_CANDIDATE = frozenset(("content", "index", "safetyRatings"))


class GeminiReader(StreamReader):
    has_terminator = False

    def __init__(self) -> None:
        self._candidates: dict[int, Candidate] = {}
        self._mid_answer: Candidate | None = None  # The first candidate, from its start to any finish.
        self._meter = Meter()
        self._remarks: Json = {}

    def for_client(self, api: Api) -> StreamReader:
        return NativeReader() if api == "gemini" else self

    def read(self, payload: Json, name: str) -> Iterable[RawDelta]:
        # On Vertex, most events have this field without any count in it.
        if (counts := payload.get("usageMetadata")) and not _ANY_COUNT.isdisjoint(counts):
            self._meter.counts = counts
        # Most events are a piece of text or of thought, and nothing else.
        if self._mid_answer and _USUAL_IN_EVENT.issuperset(payload):
            try:
                [fields] = payload["candidates"]
                [part] = fields["content"]["parts"]
                text = part["text"]
            except (LookupError, TypeError, ValueError):
                return self._read(payload)
            if _USUAL_IN_CANDIDATE.issuperset(fields) and not fields.get("index"):
                ratings = fields.get("safetyRatings")
                if len(part) == 1:
                    return self._plain(Text(text), ratings, self._mid_answer)
                if len(part) == 2 and part.get("thought"):
                    return self._plain(Reasoning(text), ratings, self._mid_answer)
        return self._read(payload)

    def _plain(self, prose: Text | Reasoning, ratings: object, candidate: Candidate) -> Iterable[RawDelta]:
        if type(prose) is Text:
            candidate.sources.offsets.add(prose.text)
        if ratings is not None:
            candidate.remarks["safetyRatings"] = ratings
        return (prose,)

    def bill(self) -> Bill:
        return self._meter.bill()

    def _read(self, payload: Json) -> Iterator[RawDelta]:
        """Lazy, so that the text in an event goes out before the failure that ends it."""
        if payload.get("error"):
            raise vendor_error(payload)
        self._meter.model = payload.get("modelVersion") or self._meter.model
        yield Start(payload.get("responseId"), payload.get("modelVersion"))
        if (remarks := non_null_except(payload, *READ_HERE)) and remarks != self._remarks:
            self._remarks = remarks
            yield VendorFields("chunk", remarks)
        if self._meter.counts:
            yield self._meter.usage()
        for fields in payload.get("candidates") or ():
            index = fields.get("index") or 0
            if index not in self._candidates:
                self._candidates[index] = Candidate(index)
                self._mid_answer = self._mid_answer if index else self._candidates[0]
            if fields.get("finishReason"):
                self._mid_answer = None
            self._meter.note_candidate(fields)
            yield from self._candidates[index].read(fields)
        if blocked := block_reason(payload):
            yield from (Finish("content_filter", blocked, index) for index in self._candidates or (0,))
            yield End()  # No more candidates will come, however many were asked for.


class NativeReader(GeminiReader):
    """Takes only the answer's usage, its ending and its failures from the translation."""

    def __init__(self) -> None:
        super().__init__()
        self._form = NativeForm()

    def _plain(self, prose: Text | Reasoning, ratings: object, candidate: Candidate) -> Iterable[RawDelta]:
        return (prose,) if ratings is None else (of_candidate(0, {"safetyRatings": ratings}), prose)

    def _read(self, payload: Json) -> Iterator[RawDelta]:
        translated = super()._read(payload)
        yield next(translated)  # The `Start`.
        yield from self._form.read(payload, self._meter.counts)
        yield from (delta for delta in translated if isinstance(delta, Usage | VendorToolRun | Finish | End))


def block_reason(response: Json) -> str | None:
    match response.get("promptFeedback"):
        case {"blockReason": str(reason)} if not reason.endswith("_UNSPECIFIED"):
            return reason
    return None
