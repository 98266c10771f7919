"""Blots the gateway's credentials out of every field of a reply that is not model output.

A debugging relay may echo its request's headers anywhere.
"""

from typing import Any

from msgspec.structs import asdict, replace

from adapters.deltas import (
    CallPiece,
    End,
    Finish,
    HeldOutput,
    Logprobs,
    RawDelta,
    Start,
    Usage,
    VendorFields,
)
from adapters.json_values import encode
from app.secrets import Secrets

# Where a vendor's own blocks and events repeat the output, or hold what must go back to it unchanged.
OUTPUT_FIELDS = frozenset(
    (
        *("text", "thinking", "thought", "refusal", "arguments", "partial_json", "input", "args"),
        *("action", "operation", "signature", "thoughtSignature", "encrypted_content"),
        *("audio", "images", "inlineData"),
    )
)


def blotted(delta: RawDelta, secrets: Secrets) -> RawDelta:
    """For any delta but prose."""
    if type(delta) in (End, HeldOutput, Logprobs):
        return delta
    if type(delta) is CallPiece:
        return replace(delta, id=secrets.redact_within(delta.id)) if delta.id else delta
    if type(delta) is Start:
        return Start(_name(delta.id, secrets), _name(delta.model, secrets), delta.created)
    if type(delta) is Finish:
        return Finish(delta.reason, _name(delta.word, secrets), delta.choice)
    if not secrets.may_be_in(encode(delta)):
        return delta
    return replace(delta, **secrets.redact_within(asdict(delta), sparing=_output_fields(delta)))


def _output_fields(delta: RawDelta) -> frozenset[str]:
    """In usage or a chunk's own fields, a name such as `args` or `input` holds no output."""
    if type(delta) is Usage or (type(delta) is VendorFields and delta.place != "delta"):
        return frozenset()
    return OUTPUT_FIELDS


def _name(name: Any, secrets: Secrets) -> Any:
    """It is also cut to a length that is fit for the log."""
    return secrets.redact(name) if isinstance(name, str) else name
