"""Errors, usage, logprobs and sources in Google's words."""

from adapters.deltas import Citation, Usage, token_count
from adapters.errors import GatewayError
from adapters.json_values import Json

STATUS_WORDS = {
    401: "UNAUTHENTICATED",
    402: "FAILED_PRECONDITION",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    501: "UNIMPLEMENTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
FINISH_WORDS = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
DETAIL = "type.googleapis.com/google.rpc."


def status_of(error: GatewayError) -> int:
    """Google's clients do not know Anthropic's status for an overload, and would not ask again."""
    return 503 if error.status == 529 else error.status


def error_fields(error: GatewayError) -> Json:
    status = status_of(error)
    word = STATUS_WORDS.get(status, "INVALID_ARGUMENT" if status < 500 else "INTERNAL")
    details = [{"@type": f"{DETAIL}ErrorInfo", "reason": error.code or error.kind, "domain": "ssegate"}]
    if (seconds := error.headers.get("retry-after", "")).isdecimal():  # Gemini CLI looks for it only here.
        details.append({"@type": f"{DETAIL}RetryInfo", "retryDelay": f"{seconds}s"})
    return {"error": {"code": status, "message": error.message, "status": word, "details": details}}


def usage_fields(usage: Usage) -> Json:
    thoughts = token_count(usage.completion_details.get("reasoning_tokens"))
    fields = {
        "promptTokenCount": token_count(usage.prompt_tokens),
        "candidatesTokenCount": max(token_count(usage.completion_tokens) - thoughts, 0),
        "totalTokenCount": token_count(usage.total_tokens),
    }
    cached = token_count(usage.prompt_details.get("cached_tokens"))
    details = {"thoughtsTokenCount": thoughts, "cachedContentTokenCount": cached}
    return fields | {name: count for name, count in details.items() if count}


def logprobs_result(entries: list[Json]) -> Json:
    """From entries in OpenAI's shape."""
    tops = [{"candidates": list(map(_token, entry.get("top_logprobs") or ()))} for entry in entries]
    return {"chosenCandidates": list(map(_token, entries)), "topCandidates": tops}


def _token(entry: Json) -> Json:
    return {"token": entry.get("token"), "logProbability": entry.get("logprob")}


def grounding(citations: list[Citation], text: str) -> Json:
    """Each source once and, if the answer's `text` was kept, the bytes of it that the source supports."""
    numbers: dict[str, int] = {}
    chunks: list[Json] = []
    supports = []
    offsets = _byte_offsets(text, {place for cited in citations for place in (cited.start, cited.end)})
    for cited in citations:
        if cited.url not in numbers:
            numbers[cited.url] = len(chunks)
            chunks.append({"web": {"uri": cited.url, "title": cited.title}})
        if text and cited.end:
            segment = {"startIndex": offsets[cited.start], "endIndex": offsets[cited.end]}
            supports.append({"segment": segment, "groundingChunkIndices": [numbers[cited.url]]})
    return {"groundingChunks": chunks} | ({"groundingSupports": supports} if supports else {})


def _byte_offsets(text: str, places: set[int]) -> dict[int, int]:
    offsets, start, size = {}, 0, 0
    for place in sorted(places):
        end = max(place, 0)
        size += len(text[start:end].encode())
        offsets[place], start = size, end
    return offsets
