"""One try at one target. It keeps what it gets to itself, until the scheduler has named it the winner."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

from adapters.base import UpstreamRequest
from adapters.deltas import Delta
from adapters.errors import GatewayError, RequestError, UpstreamError, VendorError
from adapters.replies.blame import echoes_request
from app.errors import InternalError, LostRaceError
from app.relay.cancel_scope import CancelScope
from app.relay.clock import CLOCK
from app.relay.commands import MendableRefusal, Report, Start
from app.relay.deadlines import Deadline, Deadlines
from app.results import AttemptResult
from app.upstream.caller import Caller
from app.upstream.reply import Reply

# The names of fields come from the client, so their number and length are bounded.
MAX_FIELD_NAMES = 32
MAX_FIELD_NAME_LENGTH = 64
MAX_HEADER_LENGTH = 1024


class Attempt:
    def __init__(
        self,
        start: Start,
        caller: Caller,
        response_headers: dict[str, str],
        total: Deadline,
        on_output: Callable[[int], None],
    ) -> None:
        self.start = start
        self.number = start.number
        self.target = start.target
        self.scope = CancelScope()
        self.deadlines = Deadlines(start.target.upstream.stream, total, self.scope.cancel, CLOCK)
        self.reply: Reply | None = None
        self.error: GatewayError | None = None
        self.has_won = False
        self.on_win: Callable[[Attempt], None] | None = None

        # The job fills these in. The client gets `body` or `unsent` if this attempt succeeds.
        self.body = b""
        self.unsent: Sequence[Delta] = ()
        self.facts: dict[str, Any] = {}  # The fields of `AttemptResult` that only the reply's reader knows.
        # These become the `Report` for the scheduler, which explains each.
        self.is_committed = self.is_empty = self.is_declined = False
        self.refusal: MendableRefusal | None = None
        self.prefill = start.prefill

        self._caller = caller
        self._response_headers = response_headers
        self._on_output: Callable[[int], None] | None = on_output
        self._request_bytes = 0
        self._bodies: list[bytes] = []  # What it sent, until there is output. A refusal may repeat from it.
        self._dropped: Sequence[str] = ()
        self._adjusted: Sequence[str] = ()

    # For the job.

    async def send(self, request: UpstreamRequest) -> Reply:
        """Returns when the reply's headers are in. Await it inside `scope`."""

        def note_sent() -> None:
            self._request_bytes += len(request.body)

        self._bodies.append(request.body)
        self._dropped, self._adjusted = _bounded(request.dropped), _bounded(request.adjusted)
        self._name_changes()  # A keepalive may send the headers before there is any output.
        self.reply = await self.target.upstream.send(request, self._caller, note_sent)
        self.deadlines.note_read()
        return self.reply

    def note_output(self) -> None:
        """The first model output has come. Afterwards, `has_won` says whether it may be sent on."""
        on_output, self._on_output = self._on_output, None
        self._bodies.clear()
        if on_output:
            on_output(self.number)

    def sign_response(self) -> None:
        """The client gets this attempt's answer, so the response's headers are those of this attempt."""
        self._name_changes()
        if self.reply:
            self._response_headers |= self.reply.passed_headers()
        self._response_headers["x-ssegate-upstream"] = self.target.upstream.name

    def fail(self, error: GatewayError) -> None:
        """Keeps the first error, in a form that the client may see. After a bug, no other error stands."""
        if not self.error or isinstance(error, InternalError):
            self.error = (
                self.reply.cleaned(error) if self.reply and isinstance(error, UpstreamError) else error
            )

    # For the relay.

    def win(self) -> None:
        self.has_won = True
        if self.on_win:
            self.on_win(self)

    def cancel(self, error: GatewayError) -> None:
        if isinstance(error, LostRaceError):  # That is its outcome, even if it is about to end by itself.
            self.error = error
        self.scope.cancel(error)

    def end(self) -> tuple[AttemptResult, Report]:
        """What the log and the bill need to know of it, and what the scheduler does."""
        start, upstream, deadlines, reply = self.start, self.target.upstream, self.deadlines, self.reply
        deadlines.close()
        self.scope.close()
        if reply and self.error:
            reply.body.close()  # It may have failed before anything began to read it.
        self._on_output = None
        if isinstance(self.error, VendorError) and echoes_request(self.error, b"".join(self._bodies)):
            self.error.blames_request = True  # The refusal may yet be true, so the next target is tried.
        self._bodies.clear()
        if self.error and isinstance(self.error, UpstreamError | RequestError):
            self._name_upstream(self.error)
        result = AttemptResult(
            upstream=upstream.name,
            vendor=upstream.settings.vendor,
            model=self.target.model,
            host=upstream.host,
            port=upstream.port,
            purpose=start.purpose,
            error=self.error,
            started=deadlines.started,
            ended=CLOCK.now(),
            first_output=deadlines.first_output,
            network_silence=deadlines.network_silence,
            content_silence=deadlines.content_silence,
            request_bytes=self._request_bytes,
            dropped=self._dropped,
            adjusted=self._adjusted,
            mended=start.mends[-1].fields if start.purpose == "mend" else (),
            status=reply.status if reply else None,
            request_id=reply.request_id if reply else None,
            content_type=reply.content_type if reply else None,
            **self.facts,
        )
        return result, Report(
            error=self.error,
            is_committed=self.is_committed,
            is_empty=self.is_empty,
            is_declined=self.is_declined,
            refusal=self.refusal,
            prefill=self.prefill,
        )

    def _name_changes(self) -> None:
        """Tells the client which of its fields did not go upstream as they were."""
        headers = self._response_headers
        headers.pop("x-ssegate-dropped", None)  # Those of another attempt.
        headers.pop("x-ssegate-adjusted", None)
        if self._dropped:
            headers["x-ssegate-dropped"] = _as_header(self._dropped)
        if self._adjusted:
            headers["x-ssegate-adjusted"] = _as_header(self._adjusted)

    def _name_upstream(self, error: GatewayError) -> None:
        upstream = self.target.upstream
        if isinstance(error, VendorError) and error.status == 401:  # Else it looks like a wrong gateway key.
            whose = "your own vendor key" if upstream.settings.use_client_key else "the operator's vendor key"
            error.message = (
                f"the vendor refused {whose}. Your key for this gateway is not the cause. "
                f"The vendor says: {error.message}"
            )
        error.message = f"upstream `{upstream.name}`: {error.message}"
        error.headers["x-ssegate-upstream"] = upstream.name


def _bounded(names: Sequence[str]) -> Sequence[str]:
    return names and [name[:MAX_FIELD_NAME_LENGTH] for name in names[:MAX_FIELD_NAMES]]


def _as_header(names: Sequence[str]) -> str:
    return ", ".join(quote(name, safe="[]") for name in names)[:MAX_HEADER_LENGTH]
