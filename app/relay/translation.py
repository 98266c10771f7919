"""The client's request as one attempt's target gets it: only what is meant for it, and with its mends."""

from typing import Generic, TypeVar

from msgspec.structs import replace

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.errors import GatewayError, VendorError
from adapters.json_values import non_null_except
from adapters.mending import apply_mends, find_mend
from adapters.request import Request
from app.relay.clock import CLOCK
from app.relay.commands import Refusal, Start
from app.relay.mend_memory import MendMemory
from app.routing.route import Route, Target
from app.upstream.caller import Caller

BETAS = "anthropic-beta"

Asked = TypeVar("Asked", bound=Request | EmbeddingRequest)


def request_for(target: Target, request: Asked, route: Route) -> Asked:
    """`vendor_params` are meant for the route's first vendor, and betas for an upstream that takes them."""
    settings = target.upstream.settings
    headers = request.headers if isinstance(request, Request) else {}
    if BETAS in headers and BETAS not in settings.forward_headers:
        request = replace(request, headers=non_null_except(headers, BETAS))
    if request.vendor_params and settings.vendor != route.vendor:
        request = replace(request, vendor_params={})
    return request


class Translation(Generic[Asked]):
    """`fitted` and `refusal` may take long for a large request, and may run in another thread."""

    def __init__(
        self, request: Asked, route: Route, start: Start, caller: Caller, memory: MendMemory
    ) -> None:
        self.request: Asked = request_for(start.target, request, route)
        self._has_lost_params = bool(request.vendor_params) and not self.request.vendor_params
        self._start = start
        self._caller = caller
        self._memory = memory
        self._may_mend = start.target.upstream.stream.mend_requests
        recalled = memory.recall(start.target, caller, CLOCK.now()) if self._may_mend else []
        self._mends = [*recalled, *start.mends]

    def fitted(self, outgoing: UpstreamRequest) -> UpstreamRequest:
        """What an adapter made of `request`, as it is to be sent."""
        if self._has_lost_params:
            outgoing = replace(outgoing, dropped=[*outgoing.dropped, "vendor_params"])
        if self._mends and isinstance(self.request, Request):
            return apply_mends(outgoing, self._mends, self.request)
        return outgoing

    def refusal(self, error: GatewayError, sent: UpstreamRequest) -> Refusal | None:
        """None unless the vendor refused a hint."""
        if not (self._may_mend and isinstance(error, VendorError) and error.blames_request):
            return None
        if not (isinstance(self.request, Request) and (mend := find_mend(error, sent, self.request))):
            return None
        return Refusal(mend, _fingerprint(sent), _fingerprint(apply_mends(sent, [mend], self.request)))

    def confirm(self) -> None:
        """The target has given output, so the mends were right."""
        if mends := self._start.mends:
            self._memory.remember(self._start.target, self._caller, mends, CLOCK.now())


def _fingerprint(request: UpstreamRequest) -> int:
    return hash((request.body, request.headers.get(BETAS)))
