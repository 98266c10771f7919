"""What a forwarded reply has given so far, and what its JSON objects say, in a body or in an event."""

from typing import Any

from adapters.billing import Bill, quantity
from adapters.deltas import Usage, token_count
from adapters.json_values import Json
from adapters.openai_chat.billing import chat_bill, reported_cost
from adapters.openai_chat.shapes import check_for_error, read_usage
from adapters.openai_chat.stream import FINISH_REASONS
from adapters.replies.vendor_errors import failed_finish
from app.apis.forwarded.request import Expected
from app.normalizer.normalizer import BROKEN_OFF
from app.repairs import Repair, Repairs
from app.secrets import Secrets

# The fields in which these routes give their result. An object with none of them may be an error.
RESULTS = frozenset(("choices", "text", "delta", "data", "results", "audio", "b64_json"))
# These hold the model's own output, which is never changed.
OUTPUT = frozenset(("text", "delta", "segments", "words", "logprobs", "audio", "b64_json", "document"))


class Answer:
    def __init__(self, expected: Expected, repairs: Repairs, secrets: Secrets) -> None:
        self.expected = expected
        self.repairs = repairs
        self.secrets = secrets
        self._certain_secrets = secrets.certain
        self.content_type = "text/event-stream" if expected.is_streamed else "application/json"
        self.ready: list[bytes] = []  # For the client.
        self.outputs = 0  # Counts the pieces of model output.
        self.is_settled = False  # It is whole, though its usage may still follow.
        self.is_ended = False

        # For the log and the bill.
        self.model: str | None = None
        self.usage: Usage | None = None
        self._usage_fields: Json = {}  # They may have a cost or a duration, and no tokens.
        self.output_size = 0  # Bytes of text.
        self.last_event: str | None = None
        self.finishes: dict[int, str] = {}  # The vendor's word for it, by choice.

    def take(self) -> bytes:
        ready, self.ready = self.ready, []
        return b"".join(ready)

    def note(self, payload: Json) -> None:
        """Raises the vendor's error, if the object is one."""
        check_for_error(payload, alone=RESULTS.isdisjoint(payload))
        if isinstance(model := payload.get("model"), str):
            self.model = model
        if isinstance(usage := payload.get("usage"), dict):
            self._usage_fields = usage or self._usage_fields
            self.usage = next(read_usage(self._in_chats_shape(usage)), self.usage)
        for choice in payload.get("choices") or ():
            self.note_text(text_of(choice))
            if (word := choice.get("finish_reason")) and word != "null":
                if word.lower() not in FINISH_REASONS:
                    if BROKEN_OFF.search(word):
                        raise failed_finish(word)
                    self.repairs.note(Repair.UNKNOWN_FINISH_REASON)
                self.finishes[int(choice.get("index") or 0)] = word

    def note_text(self, text: Any) -> None:
        if isinstance(text, str):
            self.output_size += len(text.encode(errors="replace"))

    @property
    def has_all_finishes(self) -> bool:
        return len(self.finishes) >= self.expected.results

    def without_secrets(self, value: Any) -> Any:
        return self._certain_secrets.redact_within(value, sparing=OUTPUT)

    def facts(self) -> dict[str, Any]:
        """The fields of an `AttemptResult`."""
        word, clean = next(iter(self.finishes.values()), None), self.secrets.redact
        return {
            "answered_model": self.model and clean(self.model),
            "last_event": self.last_event and clean(self.last_event),
            "finish_reason": FINISH_REASONS.get(word.lower(), "stop") if word and self.is_ended else None,
            "finish_word": word and clean(word),
            "usage": self.usage,
            "bill": self._bill(),
            "output_size": self.output_size,
            "repairs": self.repairs.counts,
        }

    def _bill(self) -> Bill:
        bill, fields = chat_bill(self.usage), self._usage_fields
        bill.dollars = reported_cost(fields)
        if not self.usage:
            bill.add("audio_seconds", quantity(fields.get("seconds")))
        return bill

    def _in_chats_shape(self, usage: Json) -> Json:
        if "prompt_tokens" in usage:
            return usage
        if "input_tokens" not in usage and "output_tokens" not in usage:  # Rerankers give only a total.
            return {"prompt_tokens": usage.get("total_tokens")}
        output, medium = token_count(usage.get("output_tokens")), self.expected.route.gives
        all_of_one_medium = {f"{medium}_tokens": output} if medium in ("audio", "image") else None
        return {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": output,
            "prompt_tokens_details": usage.get("input_tokens_details") or usage.get("input_token_details"),
            "completion_tokens_details": usage.get("output_tokens_details") or all_of_one_medium,
        }


def text_of(choice: Json) -> Any:
    """vLLM streams a transcript in the choices of a chat."""
    return choice.get("text") or (choice.get("delta") or {}).get("content")
