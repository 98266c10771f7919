"""The client's request, for as long as it may have to be sent, and its form for each target."""

from collections.abc import Callable

from msgspec.structs import replace

from adapters.base import Adapter, UpstreamRequest
from adapters.request import Request
from app.routing.route import Target


class Prompt:
    def __init__(self, request: Request, vendor: str, on_release: Callable[[], None]) -> None:
        """The request's `vendor_params` are meant for `vendor`."""
        self._request: Request | None = request
        self._vendor = vendor
        self._on_release = on_release

    @property
    def request(self) -> Request:
        assert self._request
        return self._request

    def release(self) -> None:
        """It will not be sent again, and a long stream should not hold a long prompt."""
        self._request = None
        self._on_release()

    def adapter_for(self, target: Target) -> Adapter:
        return target.upstream.adapter.for_request(self.request, target.model)

    def outgoing(self, adapter: Adapter, target: Target) -> UpstreamRequest:
        if self.request.vendor_params and target.upstream.settings.vendor != self._vendor:
            outgoing = adapter.chat_request(replace(self.request, vendor_params={}), target.model)
            return replace(outgoing, dropped=[*outgoing.dropped, "vendor_params"])
        return adapter.chat_request(self.request, target.model)
