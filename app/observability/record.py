"""What is noted of one request. Never a prompt, an answer, an upstream's body or a credential."""

import os
import traceback
from time import monotonic

from msgspec import Struct, field

from adapters.deltas import Usage
from adapters.errors import GatewayError
from app.pipeline import Pipeline
from app.upstream.reply import Reply


class Record(Struct):
    route: str
    id: str = field(default_factory=lambda: os.urandom(12).hex())
    started: float = field(default_factory=monotonic)
    client: str | None = None
    model: str | None = None  # As the client named it.
    status: int | None = None
    error: str | None = None
    bug: str | None = None

    attempts: int = 0
    retried: list[tuple[str, str]] = []  # The upstream and the error of each attempt but the last.
    repairs: dict[str, int] = {}
    network_silence: float = 0
    content_silence: float = 0
    capture: str | None = None

    # Of the last attempt:
    upstream: str | None = None
    vendor: str | None = None
    target_model: str | None = None
    attempt_error: str | None = None
    dropped: list[str] = []
    upstream_status: int | None = None
    upstream_request_id: str | None = None
    content_type: str | None = None
    answered_model: str | None = None
    first_output: float | None = None  # Seconds after `started`.
    last_event: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None

    def note_attempt(self, upstream: str, vendor: str, model: str) -> None:
        if self.upstream and self.attempt_error:
            self.retried.append((self.upstream, self.attempt_error))
        self.attempts += 1
        self.upstream, self.vendor, self.target_model = upstream, vendor, model
        self.attempt_error = self.upstream_status = self.upstream_request_id = self.content_type = None
        self.answered_model = self.first_output = self.last_event = self.finish_reason = self.usage = None

    def note_first_output(self) -> None:
        self.first_output = monotonic() - self.started

    def note_reply(self, reply: Reply, pipeline: Pipeline | None = None) -> None:
        self.upstream_status, self.upstream_request_id = reply.status, reply.request_id
        self.content_type = reply.content_type
        if pipeline:
            answer = pipeline.answer
            self.answered_model = answer.start.model
            self.last_event = pipeline.last_event.kind if pipeline.last_event else None
            self.finish_reason, self.usage = answer.finish_reason, answer.usage
            if answer.last_output and self.first_output is None:
                self.note_first_output()
            for name, count in pipeline.repairs.counts.items():
                self.repairs[name] = self.repairs.get(name, 0) + count

    def note_failure(self, failure: Exception) -> GatewayError:
        """Returns the error for the client. The first failure is the cause, so it is the one that stays."""
        if not isinstance(failure, GatewayError):
            # An exception's own text may quote a prompt or an answer.
            frames = traceback.extract_tb(failure.__traceback__)[-4:]
            places = (f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
            self.bug = f"{type(failure).__name__} at {' < '.join(places)}"
            failure = GatewayError(
                500, "internal_error", f"The gateway failed. Its log has request {self.id}."
            )
        self.error = self.error or failure.label
        # Its traceback and the caller's frame would hold each other, and the prompt, until a collection.
        return failure.with_traceback(None)
