"""One try at one target. It ends in an `AttemptResult`, and two can run at once."""

from collections.abc import Callable, Sequence
from typing import Any

from adapters.base import UpstreamRequest
from adapters.errors import GatewayError, RequestError, UpstreamError, VendorError
from app.errors import as_error
from app.relay.cancel_scope import CancelScope
from app.relay.clock import Clock
from app.relay.deadlines import Deadline, Deadlines
from app.relay.exchange import Exchange
from app.results import AttemptResult, Purpose
from app.routing.route import Target
from app.upstream.reply import Reply

MAX_FIELD_NAMES = 32


class Attempt:
    def __init__(
        self,
        target: Target,
        purpose: Purpose,
        number: int,
        exchange: Exchange,
        total: Deadline,
        on_output: "Callable[[Attempt], None]",
        clock: Clock,
    ) -> None:
        """`on_output` is called once: at the first model output, or at the end of an answer without any."""
        self.target = target
        self.purpose = purpose
        self.number = number
        self.scope = CancelScope()
        self.deadlines = Deadlines(target.upstream.stream, total, self.scope.cancel, clock)
        self.has_output = False
        self.mended: Sequence[str] = ()
        self.reply: Reply | None = None
        self._exchange = exchange
        self._on_output = on_output
        self._clock = clock
        self._request_bytes = 0
        self._dropped: Sequence[str] = ()
        self._adjusted: Sequence[str] = ()

    async def send(self, request: UpstreamRequest) -> Reply:
        """Returns when the reply's headers are in. Await it inside `scope`."""
        self._request_bytes += len(request.body)
        self._dropped, self._adjusted = _bounded(request.dropped), _bounded(request.adjusted)
        self._exchange.name_changes(self._dropped, self._adjusted)  # A keepalive may send the headers.
        self.reply = await self.target.upstream.send(request, self._exchange.caller)
        self.deadlines.note_read()
        return self.reply

    def note_output(self) -> None:
        if not self.has_output:
            self.has_output = True
            self._on_output(self)

    def sign_response(self) -> None:
        """This attempt is the one that the client gets, so the response's headers are its own."""
        assert self.reply
        self._exchange.name_changes(self._dropped, self._adjusted)
        headers = self._exchange.sink.headers
        headers |= self.reply.passed_headers()
        headers["x-ssegate-upstream"] = self.target.upstream.name

    def error_for(self, failure: Exception) -> GatewayError:
        """What the client may see of a failure of this attempt."""
        error = as_error(failure, self._exchange.record.id)
        return self.reply.cleaned(error) if self.reply and isinstance(error, UpstreamError) else error

    def end(self, error: GatewayError | None, **facts: Any) -> AttemptResult:
        """`facts` are the fields of the result that only the reader of the reply knows."""
        upstream, deadlines, reply = self.target.upstream, self.deadlines, self.reply
        deadlines.close()
        if isinstance(error, UpstreamError | RequestError):
            self._name_upstream(error)
        return AttemptResult(
            upstream=upstream.name,
            vendor=upstream.settings.vendor,
            model=self.target.model,
            purpose=self.purpose,
            error=error,
            started=deadlines.started,
            ended=self._clock.now(),
            first_output=deadlines.first_output,
            network_silence=deadlines.network_silence,
            content_silence=deadlines.content_silence,
            request_bytes=self._request_bytes,
            dropped=self._dropped,
            adjusted=self._adjusted,
            mended=self.mended,
            status=reply.status if reply else None,
            request_id=reply.request_id if reply else None,
            content_type=reply.content_type if reply else None,
            **facts,
        )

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
    """The names of fields come from the client."""
    return names and [name[:64] for name in names[:MAX_FIELD_NAMES]]
