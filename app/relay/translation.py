"""The client's request as one attempt's target gets it: only what is meant for it, and with its mends."""

from typing import Generic, TypeVar

from msgspec.structs import replace

from adapters.base import Adapter, EmbeddingRequest, UpstreamRequest
from adapters.errors import GatewayError, VendorError, unsupported
from adapters.json_values import non_null_except
from adapters.mending import apply_mends, find_mend, mended_adapter
from adapters.request import BETAS_HEADER, Request
from adapters.translation.protections import protections_in
from app.relay.clock import CLOCK
from app.relay.commands import MendableRefusal, Start
from app.relay.mend_memory import MendMemory
from app.routing.route import Route, Target
from app.upstream.caller import Caller
from app.upstream.upstream import Upstream

# These choose the Anthropic account that a key is used for, so with the operator's key they are passed on
# only if `forward_headers` lists them.
ACCOUNT_HEADERS = ("anthropic-workspace-id", "anthropic-user-profile-id")

Asked = TypeVar("Asked", bound=Request | EmbeddingRequest)


def request_for(target: Target, request: Asked, route: Route, caller: Caller) -> Asked:
    """The request for this target.

    `vendor_params` are meant for the route's first vendor, so another does not get them. If they ask for a
    guardrail, that vendor is refused instead.
    """
    upstream = target.upstream
    if isinstance(request, Request) and (request.headers or upstream.adapter.has_betas_in_body):
        request = replace(request, headers=_headers_for(upstream, request.headers, caller))
    if request.vendor_params and upstream.settings.vendor != route.vendor:
        for name in protections_in(request.vendor_params):
            raise unsupported(f"vendor_params.{name}", upstream.settings.vendor)
        request = replace(request, vendor_params={})
    return request


def _headers_for(upstream: Upstream, given: dict[str, str], caller: Caller) -> dict[str, str]:
    settings = upstream.settings
    guarded = (BETAS_HEADER,) if settings.use_client_key else (BETAS_HEADER, *ACCOUNT_HEADERS)
    headers = non_null_except(given, *(name for name in guarded if name not in settings.forward_headers))
    if upstream.adapter.has_betas_in_body:
        forwarded = caller.headers.get(BETAS_HEADER) if BETAS_HEADER in settings.forward_headers else None
        operators = (
            settings.headers[BETAS_HEADER].get_secret_value() if BETAS_HEADER in settings.headers else None
        )
        if betas := ",".join(filter(None, (operators, forwarded, headers.get(BETAS_HEADER)))):
            headers[BETAS_HEADER] = betas
    return headers


def account_headers_lost(given: dict[str, str], outgoing: UpstreamRequest) -> list[str]:
    return [name for name in ACCOUNT_HEADERS if name in given and name not in outgoing.headers]


class Translation(Generic[Asked]):
    """`fitted` and `refusal` may take long for a large request, and may run in another thread."""

    def __init__(
        self, request: Asked, route: Route, start: Start, caller: Caller, memory: MendMemory
    ) -> None:
        self.request: Asked = request_for(start.target, request, route, caller)
        self._has_lost_params = bool(request.vendor_params) and not self.request.vendor_params
        self._headers = request.headers if isinstance(request, Request) else {}
        self._start = start
        self._caller = caller
        self._memory = memory
        self._may_mend = start.target.upstream.stream.mend_requests
        recalled = memory.recall(start.target, caller, CLOCK.now()) if self._may_mend else []
        self._mends = [*recalled, *start.mends]

    def adapter(self: "Translation[Request]") -> Adapter:
        target = self._start.target
        adapter = target.upstream.adapter.for_request(self.request, target.model)
        return mended_adapter(adapter, self._mends, self.request) if self._mends else adapter

    def fitted(self, outgoing: UpstreamRequest) -> UpstreamRequest:
        """What an adapter made of `request`, as it is to be sent."""
        if self._has_lost_params or self._headers:
            lost = account_headers_lost(self._headers, outgoing)
            lost += ["vendor_params"] * self._has_lost_params
            outgoing = replace(outgoing, dropped=[*outgoing.dropped, *lost])
        return apply_mends(outgoing, self._mends, self.request) if self._mends else outgoing

    def refusal(self, error: GatewayError, sent: UpstreamRequest) -> MendableRefusal | None:
        """None unless the request can be mended."""
        if not (self._may_mend and isinstance(error, VendorError)):
            return None
        if not (mend := find_mend(error, sent, self.request)):
            return None
        mended = _fingerprint(apply_mends(sent, [mend], self.request)) if mend.changes else hash(mend)
        return MendableRefusal(mend, _fingerprint(sent), mended)

    def confirm(self) -> None:
        """The target has given output, so the mends were right."""
        if lasting := [mend for mend in self._start.mends if mend.is_lasting]:
            self._memory.remember(self._start.target, self._caller, lasting, CLOCK.now())


def _fingerprint(request: UpstreamRequest) -> int:
    return hash((request.body, request.headers.get(BETAS_HEADER)))
