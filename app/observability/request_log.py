"""The one log line of each request."""

import re
from collections import Counter
from time import monotonic

from adapters.errors import VendorError
from adapters.json_values import Json, without_nulls
from app.observability.log import write_line
from app.observability.record import Record, short
from app.results import AttemptResult, Charge

# Some vendors put a sentence in an error's `code` or `param`, and that may quote the prompt.
NAME = re.compile(r"[\w.:\[\]-]{1,128}", re.ASCII)


def log_request(record: Record) -> Json:
    """Returns the line's fields."""
    level = "error" if record.bug else "warning" if record.error else "info"
    write_line(level, "request", fields := request_line(record))
    return fields


def request_line(record: Record) -> Json:
    """A field that has no value is left out."""
    fields: Json = {
        "request_id": record.id,
        "client": record.client,
        "route": record.route,
        "model": short(record.model),
        "status": record.status,
        "duration": _rounded(monotonic() - record.started),
        "attempts": len(record.attempts),
    }
    if record.client_request_id or record.key or record.user or record.tag:
        fields["client_request_id"] = short(record.client_request_id)
        fields |= {"key": record.key, "user": record.user, "tag": record.tag}
    if record.resumed or record.detached:
        fields |= {"resumed": record.resumed, "detached": record.detached or None}
    if last := record.last_attempt:
        fields |= _of_last_attempt(last)
        fields["first_output"] = (seconds := record.first_output) and _rounded(seconds)
        fields |= _of_all_attempts(record.attempts)
        if len(record.attempts) > 1:
            fields |= _of_further_attempts(record.attempts, last)
        if len(record.attempts) > 1 or record.charge:
            fields["attempt_log"] = [_entry(record, attempt) for attempt in record.attempts]
    if record.charge:
        fields |= cost_fields(record.charge)
    if record.error or record.path:
        fields |= {"error": record.error, "bug": record.bug, "param": _if_a_name(record.param)}
        fields["path"] = short(record.path)
    return without_nulls(fields)


def cost_fields(charge: Charge) -> Json:
    fields: Json = {}
    if charge.dollars is not None:
        fields["cost_usd"] = charge.dollars
    if charge.is_estimate:
        fields["cost_estimated"] = True
    if charge.prompt_tokens or charge.completion_tokens:
        fields["cache_read_tokens"] = charge.cache_read_tokens
        fields["cache_write_tokens"] = charge.cache_write_tokens
        fields["reasoning_tokens"] = charge.reasoning_tokens
    return fields


def _of_last_attempt(attempt: AttemptResult) -> Json:
    return {
        "answered_model": attempt.answered_model or (attempt.finish_reason and short(attempt.model)),
        "upstream": attempt.upstream,
        "upstream_request_id": attempt.request_id,
        "upstream_status": attempt.status,
        "content_type": attempt.content_type,
        "finish_reason": attempt.finish_reason,
        "vendor_finish_reason": attempt.finish_word if attempt.finish_word != attempt.finish_reason else None,
        "service_tier": attempt.bill and attempt.bill.tier,
        "vendor_code": attempt.error and _vendor_code(attempt),
        "last_event": attempt.last_event,
        "dropped": attempt.dropped or None,
        "adjusted": attempt.adjusted or None,
    }


def _of_all_attempts(attempts: list[AttemptResult]) -> Json:
    """Tokens are summed, since a failed attempt may be billed too."""
    fields: Json = {"network_silence": 0, "content_silence": 0}
    for attempt in attempts:
        fields["network_silence"] = max(fields["network_silence"], _rounded(attempt.network_silence))
        fields["content_silence"] = max(fields["content_silence"], _rounded(attempt.content_silence))
        if attempt.usage:
            fields["prompt_tokens"] = fields.get("prompt_tokens", 0) + attempt.prompt_tokens
            fields["completion_tokens"] = fields.get("completion_tokens", 0) + attempt.completion_tokens
            if attempt.error:
                fields["usage_partial"] = True
        if attempt.error and attempt.is_account_refused:
            fields["account_refused"] = True
        if attempt.repairs:
            fields["repairs"] = dict(Counter(fields.get("repairs")) + Counter(attempt.repairs))
        if attempt.capture:
            fields["capture"] = attempt.capture
    return fields


def _of_further_attempts(attempts: list[AttemptResult], last: AttemptResult) -> Json:
    return {
        "retried": [f"{attempt.upstream}: {attempt.outcome}" for attempt in attempts if attempt is not last],
        "mended": [f"{attempt.upstream}: {name}" for attempt in attempts for name in attempt.mended] or None,
        "continuations": sum(attempt.purpose == "continuation" for attempt in attempts) or None,
    }


def _entry(record: Record, attempt: AttemptResult) -> Json:
    fields: Json = {
        "upstream": attempt.upstream,
        "model": short(attempt.model),
        "purpose": attempt.purpose,
        "outcome": attempt.outcome,
        "started": _rounded(attempt.started - record.started),
        "seconds": _rounded(attempt.ended - attempt.started),
    }
    if attempt.error and (code := _vendor_code(attempt)):
        fields["vendor_code"] = code
    if attempt.first_output:
        fields["first_output"] = _rounded(attempt.first_output - attempt.started)
    if attempt.usage:
        fields["prompt_tokens"] = attempt.prompt_tokens
        fields["completion_tokens"] = attempt.completion_tokens
    for charged, charge in record.charge.by_attempt if record.charge else ():
        if charged is attempt and charge.dollars is not None:
            fields["cost_usd"] = charge.dollars
    if attempt.mended:
        fields["mended"] = attempt.mended
    if attempt.repairs:
        fields["repairs"] = dict(attempt.repairs)
    return fields


def _rounded(seconds: float) -> float:
    """To milliseconds. `round(seconds, 3)` goes by way of decimal text, which is slower."""
    return (seconds * 1000 + 0.5) // 1 / 1000


def _vendor_code(attempt: AttemptResult) -> str | None:
    return _if_a_name(attempt.error.code) if isinstance(attempt.error, VendorError) else None


def _if_a_name(text: str | None) -> str | None:
    return text if text and NAME.fullmatch(text) else None
