"""What the log, metrics and traces know of one request. Never a prompt, an answer or a credential."""

import os
from time import monotonic

from msgspec import Struct, field

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.errors import EndedKeyError, InternalError, LostRaceError
from app.results import AttemptResult, Charge

MAX_TEXT = 200
COUNTING = "count_tokens"  # The operation that runs no model.


class Record(Struct):
    route: str
    id: str = field(default_factory=lambda: os.urandom(12).hex())
    started: float = field(default_factory=monotonic)
    method: str = ""
    operation: str = "chat"  # As OpenTelemetry names it, where it has a name.
    path: str | None = None  # Of a request that found no route.
    client: str | None = None
    key: str | None = None  # The name of an issued key.
    user: str | None = None
    tag: str | None = None
    client_request_id: str | None = None
    traceparent: str | None = None
    tracestate: str | None = None
    model: str | None = None  # As the client named it.
    parameters: Json = {}  # `stream`, and the few numbers that a trace shows.
    attempts: list[AttemptResult] = []  # In the order in which they ended.
    charge: Charge | None = None  # If the gateway counts cost.
    resumed: str | None = None  # The id of the request whose stored answer this one read.
    detached: bool = False  # Its answer went on without the client.
    status: int | None = None
    error: str | None = None
    param: str | None = None  # The field that the error blames.
    bug: str | None = None

    @property
    def last_attempt(self) -> AttemptResult | None:
        """The one that decided the outcome, which the loser of a race never is."""
        for attempt in reversed(self.attempts):
            if not isinstance(attempt.error, LostRaceError):
                return attempt
        return None

    @property
    def first_output(self) -> float | None:
        """Seconds after `started`, for the answer that the client got."""
        for attempt in reversed(self.attempts):
            if attempt.purpose != "continuation" and not isinstance(attempt.error, LostRaceError):
                return attempt.first_output and attempt.first_output - self.started
        return None

    def note_error(self, error: GatewayError) -> None:
        """The first error is the cause, so it is the one that stays."""
        if not self.error:
            self.error, self.param = error.label, error.param
        if isinstance(error, InternalError):
            self.bug = error.place
        elif isinstance(error, EndedKeyError):
            self.client, self.key = error.client, error.key


def short(text: str | None) -> str | None:
    """For text that a client chose."""
    return text and text[:MAX_TEXT]
