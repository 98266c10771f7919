"""The client's request, for as long as it may have to be sent, and its form for each target."""

from time import monotonic

from msgspec import Struct
from msgspec.structs import replace

from adapters.base import Adapter, UpstreamRequest
from adapters.errors import RequestError, VendorError
from adapters.json_values import non_null_except
from adapters.mending import Mend, apply_mends, find_mend
from adapters.request import Request
from app.offload import offload
from app.relay.exchange import Exchange
from app.relay.mends import MendMemory
from app.routing.route import Target

MAX_NEW_MENDS = 4  # For each target.
BETAS = "anthropic-beta"


class Mends(Struct):
    """Those of one request for one target."""

    recalled: list[Mend]
    new: list[Mend] = []
    sent: UpstreamRequest | None = None  # Kept until there is output, since a refusal is read beside it.
    refused: set[int] = set()  # Hashes of the requests, so that two mends cannot undo each other.


class Prompt:
    def __init__(self, request: Request, vendor: str, exchange: Exchange, memory: MendMemory) -> None:
        """The request's `vendor_params` are meant for `vendor`."""
        self._request: Request | None = request
        self._vendor = vendor
        self._exchange = exchange
        self._memory = memory
        self._mends: dict[Target, Mends] = {}

    def release(self) -> None:
        """It will not be sent again, and a long stream should not hold a long prompt."""
        self._request = None
        self._mends = {}
        self._exchange.release_body()

    def adapter_for(self, target: Target) -> Adapter:
        return target.upstream.adapter.for_request(self._request_for(target), target.model)

    async def outgoing(self, adapter: Adapter, target: Target) -> UpstreamRequest:
        request = self._request_for(target)
        if self._exchange.has_large_body():
            return self._fitted(await offload(adapter.chat_request, request, target.model), target)
        return self._fitted(adapter.chat_request(request, target.model), target)

    async def to_count(self, adapter: Adapter, target: Target) -> UpstreamRequest | None:
        request = self._request_for(target)
        if self._exchange.has_large_body():
            return await offload(adapter.count_request, request, target.model)
        return adapter.count_request(request, target.model)

    def continuation(self, target: Target, text: str, tokens_used: int) -> UpstreamRequest | None:
        """The request that writes on from `text`, if the target can do that."""
        try:
            adapter, request = self.adapter_for(target), self._request_for(target)
            outgoing = adapter.continuation(request, target.model, text, tokens_used)
        except RequestError:
            return None
        return outgoing and self._fitted(outgoing, target)

    def mend(self, target: Target, refusal: VendorError) -> Mend | None:
        """If a hint was refused, later requests to this target go without it."""
        mends = self._mends.get(target)
        if not (mends and mends.sent and refusal.blames_request) or len(mends.new) >= MAX_NEW_MENDS:
            return None
        sent, request = mends.sent, self._request_for(target)
        mends.refused.add(_fingerprint(sent))
        mend = find_mend(refusal, sent, request)
        if not mend or _fingerprint(apply_mends(sent, [mend], request)) in mends.refused:
            return None
        mends.new.append(mend)
        return mend

    def confirm_mends(self, target: Target) -> None:
        """The target has given output, so its mends were right."""
        for each in self._mends.values():
            each.sent = None
        if (mends := self._mends.get(target)) and mends.new:
            self._memory.remember(target.key(self._exchange.caller), mends.new, monotonic())

    def _request_for(self, target: Target) -> Request:
        request = self._request
        assert request
        if BETAS in request.headers and BETAS not in target.upstream.settings.forward_headers:
            request = replace(request, headers=non_null_except(request.headers, BETAS))
        return replace(request, vendor_params={}) if self._is_for_another(target) else request

    def _is_for_another(self, target: Target) -> bool:
        assert self._request
        return bool(self._request.vendor_params) and target.upstream.settings.vendor != self._vendor

    def _fitted(self, outgoing: UpstreamRequest, target: Target) -> UpstreamRequest:
        if self._is_for_another(target):
            outgoing = replace(outgoing, dropped=[*outgoing.dropped, "vendor_params"])
        if not target.upstream.stream.mend_requests:
            return outgoing
        if not (mends := self._mends.get(target)):
            recalled = self._memory.recall(target.key(self._exchange.caller), monotonic())
            mends = self._mends[target] = Mends(recalled)
        mends.sent = apply_mends(outgoing, mends.recalled + mends.new, self._request_for(target))
        return mends.sent


def _fingerprint(request: UpstreamRequest) -> int:
    return hash((request.body, request.headers.get(BETAS)))
