"""One of an answer's candidates, which is one choice for the client."""

from base64 import b64decode, b64encode
from collections.abc import Iterator

from adapters.deltas import (
    CallPiece,
    Finish,
    FinishReason,
    Logprobs,
    RawDelta,
    Reasoning,
    State,
    Text,
    VendorFields,
    VendorToolRun,
    image,
)
from adapters.errors import malformed
from adapters.gemini.contents import SIGNATURE
from adapters.gemini.sources import Sources
from adapters.json_values import Json, non_null_except
from adapters.replies.vendor_errors import failed_finish

FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("ESCALATION", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
FINISH_REASONS: dict[str, FinishReason] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    **dict.fromkeys(FILTERS, "content_filter"),
}
FAILURES = (
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"),
    *("MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED", "NO_IMAGE", "IMAGE_OTHER", "OTHER"),
)
OWN_TOOLS = ("executableCode", "codeExecutionResult", "toolCall", "toolResponse")
SOURCES = ("groundingMetadata", "citationMetadata", "urlContextMetadata")
READ_HERE = ("index", "content", "finishReason", "logprobsResult", *SOURCES)


class Candidate:
    def __init__(self, choice: int) -> None:
        self.choice = choice
        self.sources = Sources(choice)
        self._calls = 0
        self._audio = b""
        # Ratings and the like come anew with each event. The client gets the last, with the finish.
        self.remarks: Json = {}
        self._remarks_sent: Json = {}

    def read(self, fields: Json) -> Iterator[RawDelta]:
        if logprobs := fields.get("logprobsResult"):
            yield Logprobs(_logprobs(logprobs), choice=self.choice)
        for part in (fields.get("content") or {}).get("parts") or ():
            yield from self._part(part)
        yield from self.sources.grounding(fields.get("groundingMetadata") or {})
        yield from self.sources.recitations(fields.get("citationMetadata") or {})
        yield from (self._block({name: fields[name]}) for name in SOURCES if fields.get(name))
        self.remarks |= non_null_except(fields, *READ_HERE)
        if (word := fields.get("finishReason")) and word != "FINISH_REASON_UNSPECIFIED":
            yield from self._finish(word, fields.get("finishMessage"))

    def _finish(self, word: str, detail: str | None) -> Iterator[RawDelta]:
        if word in FAILURES:
            raise failed_finish(word, detail)
        if self._audio:
            yield self._take_audio(len(self._audio))
        if word not in ("STOP", "MAX_TOKENS"):  # OpenAI's word for it says less.
            self.remarks["finishReason"] = word
        if news := {name: new for name, new in self.remarks.items() if self._remarks_sent.get(name) != new}:
            yield VendorFields("choice", news, self.choice)
        self._remarks_sent |= self.remarks
        self.remarks = {}
        yield Finish(FINISH_REASONS.get(word), word, self.choice)

    def _part(self, part: Json) -> Iterator[RawDelta]:
        if (text := part.get("text")) is not None and part.get("thought"):
            yield Reasoning(text, self.choice)
        elif text is not None:
            self.sources.offsets.add(text)
            yield Text(text, self.choice)
        if call := part.get("functionCall"):
            yield from self._call(call, part.get(SIGNATURE))
        elif (blob := part.get("inlineData")) and not part.get("thought"):
            yield self._media(blob)
        elif own := non_null_except(part, "text", "thought", SIGNATURE):
            if own.keys() & OWN_TOOLS:  # A call that follows is signed with this work, so it goes back too.
                yield State(part, self.choice)
                yield VendorToolRun(self.choice)
            yield self._block(own)

    def _call(self, call: Json, signature: str | None) -> Iterator[RawDelta]:
        check_whole(call)
        if signature:
            yield State({SIGNATURE: signature}, self.choice)
        self._calls += 1
        yield CallPiece(self._calls, call.get("id"), call["name"], call.get("args"), self.choice, True)

    def _media(self, blob: Json) -> RawDelta:
        mime_type = blob.get("mimeType", "")
        if mime_type.startswith("image/"):
            return image(f"data:{mime_type};base64,{blob['data']}", self.choice)
        if mime_type.lower().startswith(("audio/l16", "audio/pcm")):
            self._audio += b64decode(blob["data"])
            # Clients join the pieces as base64 or play each as it comes: no padding, and no half sample.
            return self._take_audio(len(self._audio) // 6 * 6)
        return self._block({"inlineData": blob}, is_output=True)

    def _take_audio(self, size: int) -> RawDelta:
        piece, self._audio = self._audio[:size], self._audio[size:]
        return VendorFields(
            "delta", {"audio": {"data": b64encode(piece).decode()}}, self.choice, is_output=True
        )

    def _block(self, fields: Json, is_output: bool = False) -> RawDelta:
        block = {"type": next(iter(fields)), **fields}
        return VendorFields("delta", {"vendor_blocks": [block]}, self.choice, is_output)


def check_whole(call: Json) -> None:
    if call.get("willContinue") or call.get("partialArgs"):
        raise malformed("a call's arguments come in pieces: leave `streamFunctionCallArguments` off")


def _logprobs(result: Json) -> list[Json]:
    tops: Iterator[Json] = iter(result.get("topCandidates") or ())
    return [
        _token(chosen) | {"top_logprobs": list(map(_token, next(tops, {}).get("candidates") or ()))}
        for chosen in result.get("chosenCandidates") or ()
    ]


def _token(fields: Json) -> Json:
    """Google leaves out a value that is zero or empty."""
    token = fields.get("token", "")
    token_bytes = list(token.encode(errors="surrogatepass"))
    return {"token": token, "logprob": fields.get("logProbability", 0.0), "bytes": token_bytes}
