"""Reads a Chat stream. The answer is finished at `message-end`, and not before."""

from collections.abc import Iterable, Iterator

from adapters.base import StreamReader
from adapters.billing import Bill, bill_for_tokens, fields_of, quantity, shows_work
from adapters.deltas import (
    CallPiece,
    Citation,
    End,
    Finish,
    FinishReason,
    Logprobs,
    RawDelta,
    Reasoning,
    Start,
    Text,
    Usage,
    vendor_citation,
)
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.replies.vendor_errors import failed_finish, vendor_error

FINISH_REASONS: dict[str, FinishReason] = {
    "COMPLETE": "stop",
    "STOP_SEQUENCE": "stop",
    "MAX_TOKENS": "length",
    "TOOL_CALL": "tool_calls",
}
FAILURES = ("ERROR", "TIMEOUT")


class CohereReader(StreamReader):
    event_names = ("message", "content-", "tool-", "citation-")

    def __init__(self) -> None:
        self._counts: Json = {}

    def bill(self) -> Bill:
        usage = _usage(self._counts)
        if not (units := fields_of(self._counts.get("billed_units"))):
            bill = bill_for_tokens(usage)
            bill.has_unpriced = True  # The counts have Cohere's own prompt in them, which it does not bill.
            return bill
        billed = Usage(quantity(units.get("input_tokens")), quantity(units.get("output_tokens")))
        has_others = shows_work(non_null_except(units, "input_tokens", "output_tokens"))
        return Bill(usage or billed, bill_for_tokens(billed).items, has_unpriced=has_others)

    def read(self, payload: Json, name: str) -> Iterable[RawDelta]:
        match payload.get("type", name):
            case "content-delta" | "content-start":
                prose = _prose(payload["delta"]["message"]["content"])
                if (logprobs := payload.get("logprobs")) and type(prose[-1]) is Text:
                    return (_logprobs([logprobs]), *prose)
                return prose
            case "tool-plan-delta":
                return (Reasoning(payload["delta"]["message"].get("tool_plan") or ""),)
            case "tool-call-start" | "tool-call-delta":
                return (_call(payload.get("index"), payload["delta"]["message"]["tool_calls"]),)
            case "citation-start":
                return _citation(payload["delta"]["message"]["citations"])
            case "message-start":
                return (Start(payload.get("id")),)
            case "message-end":
                ending = payload.get("delta") or {}
                self._counts = fields_of(ending.get("usage"))
                return _end(ending)
            case "message" if "finish_reason" in payload:  # The whole answer in place of a stream.
                self._counts = fields_of(payload.get("usage"))
                return _whole(payload)
            case kind if kind == "error" or payload.get("error") or _is_bare_error(payload):
                raise vendor_error(payload)
        return ()


def _is_bare_error(payload: Json) -> bool:
    return "type" not in payload and isinstance(payload.get("message"), str)


def _whole(payload: Json) -> Iterator[RawDelta]:
    message = payload.get("message") or {}
    yield Start(payload.get("id"))
    yield Reasoning(message.get("tool_plan") or "")
    if logprobs := payload.get("logprobs"):
        yield _logprobs(logprobs)
    for content in message.get("content") or ():
        yield from _prose(content)
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield _call(index, call)
    for citation in message.get("citations") or ():
        yield from _citation(citation)
    yield from _end(payload)


def _prose(content: Json) -> tuple[RawDelta, ...]:
    text, thinking = content.get("text"), content.get("thinking")
    if not thinking:
        return (Text(text or ""),)
    return (Reasoning(thinking), Text(text)) if text else (Reasoning(thinking),)


def _call(index: int | None, call: Json) -> CallPiece:
    function = call.get("function") or {}
    return CallPiece(
        index, call.get("id"), function.get("name"), function.get("arguments"), name_is_whole=True
    )


def _logprobs(items: list[Json]) -> Logprobs:
    """Cohere names the tokens of a piece of text only by number, so the piece stands as one token."""
    entries = [
        {
            "token": text,
            "logprob": sum(item["logprobs"]),
            "bytes": list(text.encode(errors="surrogatepass")),
            "top_logprobs": [],
        }
        for item in items
        if (text := item.get("text")) and item.get("logprobs")
    ]
    return Logprobs(entries)


def _citation(citation: Json) -> Iterator[RawDelta]:
    start, end = citation.get("start") or 0, citation.get("end") or 0
    if citation.get("type") in (None, "TEXT_CONTENT"):  # The others cite for the reasoning.
        for source in citation.get("sources") or ():
            # These hold the user's own fields, of any type.
            fields = source.get("document") or source.get("tool_output") or {}
            if isinstance(url := fields.get("url"), str) and url:
                yield Citation(
                    url, title if isinstance(title := fields.get("title"), str) else "", start, end
                )
    yield vendor_citation(citation, start, end)


def _end(fields: Json) -> Iterator[RawDelta]:
    word = fields.get("finish_reason")
    if word in FAILURES or fields.get("error"):
        raise failed_finish(word if word in FAILURES else "ERROR", fields.get("error"))
    if usage := _usage(fields.get("usage") or {}):
        yield usage
    if word:
        yield Finish(FINISH_REASONS.get(word), word)
    yield End()


def _usage(counts: Json) -> Usage | None:
    if not (tokens := counts.get("tokens")):
        return None
    cached = counts.get("cached_tokens")
    return Usage(
        prompt_tokens=int(tokens.get("input_tokens") or 0),
        completion_tokens=int(tokens.get("output_tokens") or 0),
        prompt_details=without_nulls({"cached_tokens": cached and int(cached)}),
        extra=non_null_except(counts, "tokens", "cached_tokens"),
    )
