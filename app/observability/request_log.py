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
    fields: Json = {
        "request_id": record.id,
        "client_request_id": short(record.client_request_id),
        "client": record.client,
        "key": record.key,
        "user": record.user,
        "tag": record.tag,
        "route": record.route,
        "path": short(record.path),
        "model": short(record.model),
        "status": record.status,
        "duration": round(monotonic() - record.started, 3),
        "attempts": len(record.attempts),
        "resumed": record.resumed,
        "detached": record.detached or None,
    }
    if last := record.last_attempt:
        fields |= _of_last_attempt(last)
        fields["first_output"] = (seconds := record.first_output) and round(seconds, 3)
        fields |= _of_all_attempts(record.attempts)
        if len(record.attempts) > 1:
            fields |= _of_further_attempts(record.attempts, last)
        if len(record.attempts) > 1 or record.charge:
            fields["attempt_log"] = [_entry(record, attempt) for attempt in record.attempts]
    if record.charge:
        fields |= cost_fields(record.charge)
    fields["error"], fields["bug"] = record.error, record.bug
    fields["param"] = _if_a_name(record.param)
    return without_nulls(fields)


def cost_fields(charge: Charge) -> Json:
    fields: Json = {}
    if charge.dollars is not None:
        fields["cost_usd"] = charge.dollars
    if charge.is_estimate:
        fields["cost_estimated"] = True
    if charge.tokens:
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
        fields["network_silence"] = max(fields["network_silence"], round(attempt.network_silence, 3))
        fields["content_silence"] = max(fields["content_silence"], round(attempt.content_silence, 3))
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
    charges = record.charge.by_attempt if record.charge else ()
    fields = {
        "upstream": attempt.upstream,
        "model": short(attempt.model),
        "purpose": attempt.purpose,
        "outcome": attempt.outcome,
        "vendor_code": attempt.error and _vendor_code(attempt),
        "started": round(attempt.started - record.started, 3),
        "seconds": round(attempt.ended - attempt.started, 3),
        "first_output": (seconds := attempt.seconds_to_first_output) and round(seconds, 3),
        "prompt_tokens": attempt.usage and attempt.prompt_tokens,
        "completion_tokens": attempt.usage and attempt.completion_tokens,
        "cost_usd": next((charge.dollars for each, charge in charges if each is attempt), None),
        "mended": attempt.mended or None,
        "repairs": dict(attempt.repairs) or None,
    }
    return without_nulls(fields)


def _vendor_code(attempt: AttemptResult) -> str | None:
    return _if_a_name(attempt.error.code) if isinstance(attempt.error, VendorError) else None


def _if_a_name(text: str | None) -> str | None:
    return text if text and NAME.fullmatch(text) else None
