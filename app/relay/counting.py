"""The job of counting the tokens of a prompt: by the vendor if it can, else by an estimate."""

import re

from adapters.base import Adapter, UpstreamRequest
from adapters.errors import GatewayError, VendorError
from adapters.json_values import Json, encode
from adapters.request import Request
from app.apis.base import ClientApi
from app.estimates import tokens_in_prompt
from app.offload import offload_if
from app.relay.attempt import Attempt
from app.relay.job import Exchange, Job
from app.relay.translation import account_headers_lost, request_for
from app.routing.route import Route
from app.upstream.documents import read_document

MAX_REPLY_BYTES = 2**20
# Bedrock's words for a model that it has no count for, and a cloud's for a beta that only its answers take.
CANNOT_COUNT = re.compile(r"support count|model identifier is invalid|anthropic.beta|beta flag")


class Counting(Job):
    def __init__(self, exchange: Exchange, api: ClientApi, request: Request, route: Route) -> None:
        super().__init__(exchange)
        self._api = api
        self._request = request
        self._route = route
        self._estimated: set[int] = set()  # The attempts whose vendor could not count.

    async def run(self, attempt: Attempt) -> None:
        with attempt.scope:
            count = await self._ask_vendor(attempt) or await self._estimate(attempt)
            attempt.body = encode(self._api.count_fields(count))

    async def finish(self, attempt: Attempt) -> None:
        if attempt.number in self._estimated:
            self.exchange.sink.headers["x-ssegate-estimated"] = "true"
        await super().finish(attempt)

    async def _ask_vendor(self, attempt: Attempt) -> Json | None:
        target, is_large = attempt.target, self.exchange.body.is_large()
        request = request_for(target, self._request, self._route, self.exchange.caller)
        adapter = target.upstream.adapter.for_request(request, target.model)
        if not (outgoing := await offload_if(is_large, _count_request, adapter, request, target.model)):
            return None
        outgoing.dropped = [*outgoing.dropped, *account_headers_lost(self._request.headers, outgoing)]
        try:
            reply = await attempt.send(outgoing)
            count = await read_document(reply, MAX_REPLY_BYTES, adapter.read_count)
        except VendorError as refusal:
            if _cannot_count(refusal):
                return None
            raise
        if not adapter.is_native(request):
            return {"input_tokens": count["input_tokens"]}
        return dict(reply.secrets.certain.redact_within(count))

    async def _estimate(self, attempt: Attempt) -> Json:
        tokens = await offload_if(self.exchange.body.is_large(), tokens_in_prompt, self._request)
        self._estimated.add(attempt.number)
        return {"input_tokens": tokens * 4 // 3}  # It must err high, since clients compact by it.


def _count_request(adapter: Adapter, request: Request, model: str) -> UpstreamRequest | None:
    return adapter.count_request(adapter.fit(request, model).request, model)


def _cannot_count(refusal: GatewayError) -> bool:
    """Many servers speak a protocol without this route of it."""
    return refusal.status in (404, 405, 501) or (
        refusal.status == 400 and bool(CANNOT_COUNT.search(refusal.message))
    )
