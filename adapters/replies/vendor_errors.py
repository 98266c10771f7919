"""Reads a vendor's own error. Relays pass on each other's shapes, so one reader knows them all."""

import re
from typing import Any

from adapters.errors import VendorError
from adapters.json_values import Json, as_text, encode, without_surrogates
from adapters.replies.blame import (
    TAKES_NO_IMAGES,
    is_about_account,
    is_about_third_party,
    is_out_of_quota,
    is_refused_here,
)
from adapters.replies.complaints import MAX_READ, MESSAGE_FIELDS, any_of, complaints_in

# An error inside a 200 has no status of its own, so its type or code has to tell. First match wins.
STATUS_BY_WORDING = {
    429: r"rate.?limit|throttl|exhausted|quota",
    401: r"authentication|api.?key",
    402: r"billing|arrearage",
    403: r"permission|access.?denied",
    404: r"not.?found",
    400: r"invalid|validation|bad.?request|context.?length|inspection",
    503: r"overload|unavailable",
    504: r"timeout",
}
MAX_DETAILS_BYTES = 8000

CONTEXT = r"(context.?(length|window|size|limit)|\bn_ctx|max.?(model|seq(uence)?).?len)"
PROMPT_TOO_LONG = any_of(
    r"(prompt|input|conversation) (is |was )?too long",
    r"too many (input )?tokens(?!,? (per|please wait))",
    r"(context|prompt).?(length|window|size|limit).{0,20}exceed",
    r"maximum (context|prompt) length",
    rf"exceed.{{0,40}}({CONTEXT}|token limit)",
    r"exceed.{0,40}max(imum)? (number of tokens|(allowed |input |sequence )?length)",
    rf"((longer|greater|larger|more) than|too (long|large|big) for|not fit).{{0,40}}{CONTEXT}",
    r"longer than the maximum model length",
    r"context.{0,12}(overflow|is full)|(out of|too long for.{0,20}) context",
    r"(input|prompt) tokens?( count)?( of \d+)? exceeds?|exceeds? max message tokens",
    r"input \(\d+ tokens\) is too large|too large for.{0,60}size: \d+ tokens",
    r"(输入|上下文|prompt).{0,6}(超长|超过|超出|过长)",
    r"range of input length",
    r"reduce the length of the messages",
    r"`inputs` (tokens \+|must have less than)",
)
OUTPUT_LIMIT = any_of(r"max(imum)?.?(new|output|completion)?.?tokens", r"(output|completion) tokens")
PROMPT = any_of(r"prompt|input|messages|context.?(length|size|limit|window).{0,20}\d|context_length_exceeded")
# In a finish reason, these say that the server works, and that the model wrote something wrong.
MODELS_OWN_FAILURE = any_of(r"repetit|repeat|loop|malformed|tool|function|schema|signature|image")
# The image stays in an agent's history, so without this rule each later turn is refused too.
NO_IMAGES_ADVICE = " (With the model rule `images = false`, the gateway sends a note in place of each image.)"


def vendor_error(payload: Any, status: int | None = None) -> VendorError:
    """`payload` is the error as the vendor sent it; `status` is the HTTP status, if it was not 200.

    No text is cut here: a cut could split a key that the text quotes, and redaction would then miss it.
    """
    fields = _innermost(without_surrogates(payload))
    message = _message(fields)
    kind, param = _word(fields.get("type")), _word(fields.get("param"))
    code = _word(fields.get("code")) or _word(fields.get("status"))
    labels = f"{kind or '':.200} {code or '':.200}"
    status = status or _status(fields, labels)
    is_too_long = status not in (401, 429) and _is_overflow(f"{labels} {message[:MAX_READ]}")
    if is_too_long:
        status, code = status if status < 500 else 400, "context_length_exceeded"
    error = VendorError(status, code or kind, message, kind=kind, param=param)
    if delay := re.fullmatch(r"([0-9]{1,6})(\.[0-9]+)?s", str(_google_details(fields).get("retryDelay"))):
        error.headers["retry-after"] = str(int(delay[1]) + bool(delay[2]))
    error.complaints = complaints_in(fields, message)
    if isinstance(details := fields.get("details"), dict) and len(encode(details)) <= MAX_DETAILS_BYTES:
        error.details = details
    if any(TAKES_NO_IMAGES.search(complaint.text) for complaint in error.complaints):
        error.message += NO_IMAGES_ADVICE
    _assign_blame(error, is_wrong_key=_google_details(fields).get("reason") == "API_KEY_INVALID")
    return error


def _assign_blame(error: VendorError, is_wrong_key: bool) -> None:
    status, complaints = error.status, error.complaints
    if error.code == "context_length_exceeded" and status in (400, 413, 422):
        error.blames_request = error.ends_tries = True
    elif any(is_refused_here(complaint, status) for complaint in complaints):
        error.blames_request = True
    elif status in (400, 413, 422):
        error.blames_request = error.ends_tries = not (is_wrong_key or any(map(is_about_account, complaints)))
    else:
        names_delay = "retry-after" in error.headers
        error.is_out_of_quota = status == 429 and not names_delay and any(map(is_out_of_quota, complaints))
        error.transient = (status in (408, 429) or status >= 500) and not error.is_out_of_quota
        is_too_long = error.code == "context_length_exceeded"
        is_anothers = status not in (401, 402) and any(map(is_about_third_party, complaints))
        error.blames_request = is_too_long or is_anothers


def failed_finish(reason: str, detail: str | None = None) -> VendorError:
    """For a finish reason that means that the generation failed."""
    message = f"the model stopped with {reason}" + (f": {detail}" if detail else "")
    error = vendor_error({"message": message, "code": reason.lower()}, 502)
    error.blames_model = bool(MODELS_OWN_FAILURE.search(reason))
    return error


def _is_overflow(text: str) -> bool:
    """Some vendors use the same words for a limit on output that is too high."""
    return bool(PROMPT_TOO_LONG.search(text) and (PROMPT.search(text) or not OUTPUT_LIMIT.search(text)))


def _innermost(payload: Any) -> Json:
    if isinstance(payload, list) and payload:
        return _innermost(payload[0])
    if not isinstance(payload, dict):
        return {"message": payload}
    if isinstance(inner := payload.get("error"), dict):
        return {"status_code": payload.get("status_code"), **inner}
    if isinstance(inner := payload.get("base_resp"), dict):
        return {"message": inner.get("status_msg"), "code": inner.get("status_code")}
    return payload


def _google_details(fields: Json) -> Json:
    details = fields.get("details")
    entries = (entry for entry in details if isinstance(entry, dict)) if isinstance(details, list) else ()
    return {name: value for entry in entries for name, value in entry.items()}


def _message(fields: Json) -> str:
    found = (fields.get(name) for name in MESSAGE_FIELDS)
    message = next(filter(None, found), fields)
    text = message if isinstance(message, str) else as_text(message)
    # OpenRouter says only "Provider returned error", and keeps the provider's words here.
    if isinstance(metadata := fields.get("metadata"), dict) and isinstance(raw := metadata.get("raw"), str):
        text = f"{text}: {raw}"
    return text


def _word(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) and value not in ("", "error") else None


def _status(fields: Json, wording: str) -> int:
    for name in ("status_code", "code", "status"):
        if isinstance(value := fields.get(name), int) and 400 <= value < 600:
            return value
    matching = (status for status, words in STATUS_BY_WORDING.items() if re.search(words, wording, re.I))
    return next(matching, 502)
