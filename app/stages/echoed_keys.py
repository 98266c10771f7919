"""Blots the gateway's credentials out of every field of a reply that is not model output."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict, replace

from adapters.deltas import (
    CallPiece,
    End,
    Finish,
    Logprobs,
    NativeEvent,
    RawDelta,
    Reasoning,
    Refusal,
    Start,
    Text,
    VendorFields,
)
from adapters.json_values import encode
from app.upstream.secrets import Secrets

OUTPUT = frozenset((Text, Reasoning, Refusal, Logprobs))
# Where a vendor's own blocks and events repeat the output, or hold what must go back to it unchanged.
OUTPUT_FIELDS = frozenset(
    (
        *("text", "thinking", "thought", "refusal", "arguments", "partial_json", "input", "args"),
        *("action", "operation", "signature", "thoughtSignature", "encrypted_content"),
    )
)


class EchoedKeys:
    """A debugging relay may echo its request's headers anywhere. Every stream has this stage."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def apply(self, deltas: Iterable[RawDelta]) -> Iterable[RawDelta]:
        if not isinstance(deltas, (tuple, list)):  # A generator may raise after text that must still pass.
            return map(self._blotted, deltas)
        for delta in deltas:
            if type(delta) not in OUTPUT:
                return [*map(self._blotted, deltas)]
        return deltas

    def flush(self) -> Iterable[RawDelta]:
        return ()

    def _blotted(self, delta: RawDelta) -> RawDelta:
        if type(delta) in OUTPUT or type(delta) is End:
            return delta
        match delta:
            case Start():
                return replace(delta, id=self._name(delta.id), model=self._name(delta.model))
            case Finish():
                return replace(delta, word=self._name(delta.word))
            case CallPiece():
                return replace(delta, id=self._secrets.redact_within(delta.id)) if delta.id else delta
            case VendorFields() | NativeEvent() if delta.is_output:
                return delta
        if not self._secrets.may_be_in(encode(delta)):
            return delta
        return replace(delta, **self._secrets.redact_within(asdict(delta), sparing=OUTPUT_FIELDS))

    def _name(self, name: Any) -> Any:
        """It is also cut to a length that is fit for the log."""
        return self._secrets.redact(name) if isinstance(name, str) else name
