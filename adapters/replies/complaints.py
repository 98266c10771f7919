"""Takes an error apart into its single faults, each with the field that it is about."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from adapters.errors import Complaint
from adapters.json_values import Json

MAX_READ = 1000  # Characters of a message. This bounds the time that patterns take.
MAX_COMPLAINTS = 16
MAX_DEPTH = 8
MAX_QUOTED = 16_000
MESSAGE_FIELDS = ("message", "Message", "error", "detail", "msg", "error_msg")

# vLLM and SGLang print pydantic's list of faults into the message.
PRINTED_FAULT = re.compile(r"'loc': [(\[]([^()\[\]]{1,200})[)\]], 'msg': (['\"])(.{1,300}?)\2[,}]")


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


UNKNOWN_FIELD = any_of(
    r"(unknown|unrecogni[sz]ed|unexpected|extra(neous)?|additional|no such)[ _](\w+ )?"
    r"(field|param|argument|name|key|input|propert|forbidden)",
    r"cannot find field|not a (known|valid|recogni[sz]ed) (field|param|argument)|not recogni[sz]ed",
    r"property \S+ is unsupported",
)


def complaints_in(fields: Json, message: str) -> tuple[Complaint, ...]:
    found = tuple(islice(_within(fields, 0), MAX_COMPLAINTS))
    return found or (Complaint(message[:MAX_READ], code=_code(fields)),)


def _within(value: Any, depth: int) -> Iterator[Complaint]:
    if depth > MAX_DEPTH:
        return
    match value:
        case list():
            for entry in value[:MAX_COMPLAINTS]:
                yield from _within(entry, depth + 1)
        case {"loc": list(path), "msg": str(text)} | {"path": list(path), "message": str(text)}:
            yield _complaint(text, ".".join(map(str, path[:MAX_DEPTH])), value)  # From pydantic, or zod.
        case {"fieldViolations": list(violations)}:
            yield from _within(violations, depth + 1)
        case {"description": str(text)}:
            yield _complaint(text, value.get("field"), value)
        case dict():
            yield from list(islice(_nested(value, depth), MAX_COMPLAINTS)) or _in_words(value, depth)


def _nested(fields: Json, depth: int) -> Iterator[Complaint]:
    for name in ("error", "errors", "message", "detail", "details", "issues"):
        yield from _within(fields.get(name), depth + 1)
    if isinstance(metadata := fields.get("metadata"), dict):  # OpenRouter keeps the provider's error here.
        yield from _in_words({"message": metadata.get("raw")}, depth)


def _in_words(fields: Json, depth: int) -> list[Complaint]:
    texts = (fields.get(name) for name in MESSAGE_FIELDS)
    if not (text := next((text[:MAX_QUOTED] for text in texts if text and isinstance(text, str)), "")):
        return []
    printed = [
        Complaint(msg, ".".join(re.findall(r"\w+", loc))) for loc, _, msg in PRINTED_FAULT.findall(text)
    ]
    return (
        printed
        or list(_within(_quoted_error(text), depth + 1))
        or [_complaint(text, fields.get("param"), fields)]
    )


def _quoted_error(text: str) -> Any:
    """Relays, Bedrock among them, put the JSON that they got at the end of their own message."""
    try:
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None


def _complaint(text: str, path: Any, fields: Json) -> Complaint:
    return Complaint(text[:MAX_READ], path[:200] if isinstance(path, str) else "", _code(fields))


def _code(fields: Json) -> str:
    details = fields.get("details")
    claudes = details.get("error_code") if isinstance(details, dict) else None
    words = (*(fields.get(name) for name in ("type", "code", "status")), claudes)
    return " ".join(word[:100] for word in words if isinstance(word, str))
