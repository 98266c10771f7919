"""The one log line of each request."""

import re
from collections import Counter
from collections.abc import Sequence
from time import monotonic

from msgspec import Struct, to_builtins

from adapters.errors import VendorError
from adapters.json_values import Json, without_nulls
from app.observability.log import write_line
from app.observability.record import Record, short
from app.results import AttemptResult, Charge

# Some vendors put a sentence in an error's `code` or `param`, and that may quote the prompt.
NAME = re.compile(r"[\w.:\[\]-]{1,128}", re.ASCII)


class Fields(Struct, omit_defaults=True, gc=False):
    """In the order of the line. One that has no value is left out. docs/monitoring.md explains each."""

    request_id: str | None = None
    client: str | None = None
    route: str | None = None
    model: str | None = None
    status: int | None = None
    duration: float | None = None
    attempts: int | None = None
    client_request_id: str | None = None
    key: str | None = None
    user: str | None = None
    tag: str | None = None
    resumed: str | None = None
    detached: bool = False

    # Of the attempt that decided the outcome:
    answered_model: str | None = None
    upstream: str | None = None
    upstream_request_id: str | None = None
    upstream_status: int | None = None
    content_type: str | None = None
    finish_reason: str | None = None
    vendor_finish_reason: str | None = None
    service_tier: str | None = None
    vendor_code: str | None = None
    last_event: str | None = None
    dropped: Sequence[str] | None = None
    adjusted: Sequence[str] | None = None

    # Of all attempts:
    first_output: float | None = None
    network_silence: float | None = None
    content_silence: float | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    usage_partial: bool = False
    account_refused: bool = False
    repairs: dict[str, int] | None = None
    capture: str | None = None
    retried: list[str] | None = None
    mended: list[str] | None = None
    continuations: int | None = None
    attempt_log: list[Json] | None = None


def log_request(record: Record) -> Json:
    """Returns the line's fields."""
    level = "error" if record.bug else "warning" if record.error else "info"
    write_line(level, "request", fields := request_line(record))
    return fields


def request_line(record: Record) -> Json:
    attempts, duration = record.attempts, _rounded(monotonic() - record.started)
    fields = Fields(
        record.id, record.client, record.route, short(record.model), record.status, duration, len(attempts)
    )
    if record.client_request_id or record.key or record.user or record.tag:
        fields.client_request_id = short(record.client_request_id)
        fields.key, fields.user, fields.tag = record.key, record.user, record.tag
    fields.resumed, fields.detached = record.resumed, record.detached
    if last := record.last_attempt:
        _note_last_attempt(fields, last)
        fields.first_output = (seconds := record.first_output) and _rounded(seconds)
        _note_all_attempts(fields, attempts)
        if len(attempts) > 1:
            _note_further_attempts(fields, attempts, last)
        if len(attempts) > 1 or record.charge:
            fields.attempt_log = [_entry(record, attempt) for attempt in attempts]
    line: Json = to_builtins(fields)
    if record.charge:
        line |= cost_fields(record.charge)
    if record.error or record.path:
        of_failure = {"error": record.error, "bug": record.bug, "param": _if_a_name(record.param)}
        line |= without_nulls(of_failure | {"path": short(record.path)})
    return line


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


def _note_last_attempt(fields: Fields, attempt: AttemptResult) -> None:
    fields.answered_model = attempt.answered_model or (attempt.finish_reason and short(attempt.model))
    fields.upstream, fields.upstream_request_id = attempt.upstream, attempt.request_id
    fields.upstream_status, fields.content_type = attempt.status, attempt.content_type
    fields.finish_reason, fields.last_event = attempt.finish_reason, attempt.last_event
    fields.dropped, fields.adjusted = attempt.dropped or None, attempt.adjusted or None
    if attempt.finish_word != attempt.finish_reason:
        fields.vendor_finish_reason = attempt.finish_word
    if attempt.bill:
        fields.service_tier = attempt.bill.tier
    if attempt.error:
        fields.vendor_code = _vendor_code(attempt)


def _note_all_attempts(fields: Fields, attempts: list[AttemptResult]) -> None:
    """Tokens are summed, since a failed attempt may be billed too."""
    for attempt in attempts:
        fields.network_silence = max(fields.network_silence or 0, _rounded(attempt.network_silence))
        fields.content_silence = max(fields.content_silence or 0, _rounded(attempt.content_silence))
        if attempt.usage:
            fields.prompt_tokens = (fields.prompt_tokens or 0) + attempt.prompt_tokens
            fields.completion_tokens = (fields.completion_tokens or 0) + attempt.completion_tokens
        if attempt.error:
            fields.usage_partial |= bool(attempt.usage)
            fields.account_refused |= attempt.is_account_refused
        if attempt.repairs:
            fields.repairs = dict(Counter(fields.repairs) + Counter(attempt.repairs))
        if attempt.capture:
            fields.capture = attempt.capture


def _note_further_attempts(fields: Fields, attempts: list[AttemptResult], last: AttemptResult) -> None:
    fields.retried = [f"{each.upstream}: {each.outcome}" for each in attempts if each is not last]
    fields.mended = [f"{each.upstream}: {name}" for each in attempts for name in each.mended] or None
    fields.continuations = sum(each.purpose == "continuation" for each in attempts) or None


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
