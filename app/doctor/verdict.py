"""The verdict on a stream. `--json` prints this as it is, so its fields are promised."""

from typing import Literal

from msgspec import Struct

from adapters.errors import GatewayError, VendorError
from app.doctor import findings
from app.doctor.examination import Examination, Repaired
from app.doctor.timing import Timing, timing_of
from app.framing.detect import visible_start
from app.repairs import Repair

Outcome = Literal["clean", "repaired", "broken"]
Name = Literal["http", "utf8", "framing", "protocol", "completion"]

EXIT_STATUS: dict[Outcome, int] = {"clean": 0, "broken": 1, "repaired": 3}
NAMES: tuple[Name, ...] = ("http", "utf8", "framing", "protocol", "completion")
# All others are the framing's.
BOUNDARY_OF_REPAIR: dict[str, Name] = {
    Repair.INVALID_UTF8: "utf8",
    Repair.LONE_SURROGATE: "utf8",
    Repair.SPLIT_SURROGATE_PAIR: "utf8",
    Repair.UNKNOWN_FINISH_REASON: "protocol",
    Repair.MISSING_FINISH_REASON: "completion",
}
EXCERPT_BYTES, CONTEXT_BYTES = 400, 120


class Boundary(Struct):
    name: Name
    status: Outcome | Literal["unchecked"]
    findings: list[str] = []
    repairs: list[Repaired] = []


class Failure(Struct):
    boundary: Name
    code: str
    message: str


class LastEvent(Struct):
    offset: int
    type: str
    data: str


class Stop(Struct):
    offset: int
    before: str
    after: str


class Verdict(Struct):
    outcome: Outcome
    summary: str
    vendor: str | None
    boundaries: list[Boundary]
    finish_reason: str | None = None
    timing: Timing | None = None
    error: Failure | None = None
    last_event: LastEvent | None = None
    stopped_at: Stop | None = None

    @property
    def gist(self) -> object:
        """What does not depend on the words of the answer or of an error."""
        boundaries = [(boundary.status, boundary.repairs) for boundary in self.boundaries]
        return self.outcome, self.finish_reason, self.error and self.error.code, boundaries


def verdict_on(seen: Examination, vendor: str | None, knows_status: bool = True) -> Verdict:
    """`vendor` is None if the body ended before it showed one."""
    capture, error = seen.capture, seen.error
    failure = _failure(_boundary_of(error, seen), error) if error else None
    found = (
        findings.of_http(seen, knows_status),
        findings.of_utf8(seen),
        findings.of_framing(seen),
        findings.of_protocol(seen, vendor),
        findings.of_completion(seen),
    )
    boundaries = []
    for name, texts in zip(NAMES, found, strict=True):
        repairs = [each for each in seen.repairs if BOUNDARY_OF_REPAIR.get(each.name, "framing") == name]
        boundary = Boundary(name, "repaired" if repairs else "clean", list(texts), repairs)
        if failure and name == failure.boundary:
            boundary.status = "broken"
        elif failure and failure.boundary == "http":
            boundary = Boundary(name, "unchecked")
        elif not repairs and not _was_checked(name, seen, knows_status):
            boundary.status = "unchecked"
        boundaries.append(boundary)
    outcome: Outcome = (
        "broken" if error else "repaired" if seen.repairs or capture.ending.repairs else "clean"
    )
    timing = timing_of(seen) if capture.is_timed else None
    summary = findings.summary(seen, is_repaired=outcome == "repaired")
    verdict = Verdict(outcome, summary, vendor, boundaries, seen.normalizer.finish_reason, timing, failure)
    if failure and capture.body:
        verdict.last_event, verdict.stopped_at = _last_event(seen), _stop(seen)
    return verdict


def verdict_without_reply(vendor: str, error: GatewayError) -> Verdict:
    boundaries = [Boundary(name, "broken" if name == "http" else "unchecked") for name in NAMES]
    return Verdict("broken", "no reply came", vendor, boundaries, error=_failure("http", error))


def _failure(boundary: Name, error: GatewayError) -> Failure:
    return Failure(boundary, error.code or error.label, error.message)


def _was_checked(name: Name, seen: Examination, knows_status: bool) -> bool:
    if name == "http":
        return knows_status
    return seen.normalizer.is_ended if name == "completion" else bool(seen.events or seen.refused)


def _boundary_of(error: GatewayError, seen: Examination) -> Name:
    capture, cause = seen.capture, seen.capture.ending.cause
    if capture.head.status != 200 or (visible_start(capture.body) or b"").startswith(b"<"):
        return "http"
    if isinstance(error, VendorError):
        return "protocol"
    if error.code not in ("upstream_malformed", "upstream_event_too_large"):
        return "completion"
    # The fault is not in the captured bytes: it came later, or is bad compression.
    if cause and cause.message == error.message:
        return "completion" if capture.ending.end == "partial" else "http"
    repair = next((each.name for each in seen.repairs), None)
    if repair and capture.head.reading.strict:
        return BOUNDARY_OF_REPAIR.get(repair, "framing")
    is_framed = seen.refused and (seen.refused.is_json or seen.refused.kind == "[DONE]")
    return "protocol" if is_framed else "framing"


def _last_event(seen: Examination) -> LastEvent | None:
    if not seen.events:
        return None
    event = seen.events[-1]
    data = _text(seen.capture.body[event.start : min(event.end, event.start + EXCERPT_BYTES)])
    return LastEvent(event.start, event.kind, data + "…" * (event.end - event.start > EXCERPT_BYTES))


def _stop(seen: Examination) -> Stop:
    body, at = seen.capture.body, seen.stop
    return Stop(at, _text(body[max(at - CONTEXT_BYTES, 0) : at]), _text(body[at : at + EXCERPT_BYTES]))


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
