"""The job of counting the tokens of a prompt: by the vendor if it can, else by an estimate."""

import re

from adapters.errors import GatewayError, VendorError
from adapters.json_values import Json, encode
from adapters.request import Request
from app.estimates import tokens_in_prompt
from app.offload import offload
from app.relay.attempt import Attempt
from app.relay.exchange import Exchange
from app.relay.job import Job
from app.relay.prompt import Prompt
from app.results import AttemptResult
from app.upstream.documents import read_document

MAX_REPLY_BYTES = 2**20
# Bedrock's words for a model that it has no count for, and a cloud's for a beta that only its answers take.
CANNOT_COUNT = re.compile(r"support count|model identifier is invalid|anthropic.beta|beta flag")


class Counting(Job):
    def __init__(self, exchange: Exchange, request: Request, prompt: Prompt) -> None:
        super().__init__(exchange)
        self._request = request
        self._prompt = prompt

    async def run(self, attempt: Attempt) -> AttemptResult:
        try:
            with attempt.scope:
                count = await self._ask_vendor(attempt) or await self._estimate(attempt)
        except Exception as failure:
            return attempt.end(attempt.error_for(failure))
        self.body = encode(count)
        attempt.note_output()
        return attempt.end(None)

    async def _ask_vendor(self, attempt: Attempt) -> Json | None:
        adapter = self._prompt.adapter_for(attempt.target)
        if not (outgoing := await self._prompt.to_count(adapter, attempt.target)):
            return None
        try:
            count = await read_document(await attempt.send(outgoing), MAX_REPLY_BYTES, adapter.read_count)
        except VendorError as refusal:
            if _cannot_count(refusal):
                return None
            raise
        attempt.sign_response()
        return count

    async def _estimate(self, attempt: Attempt) -> Json:
        request, is_large = self._request, self.exchange.has_large_body()
        tokens = await offload(tokens_in_prompt, request) if is_large else tokens_in_prompt(request)
        self.exchange.sink.headers |= {
            "x-ssegate-estimated": "true",
            "x-ssegate-upstream": attempt.target.upstream.name,
        }
        return {"input_tokens": tokens * 4 // 3}  # It must err high, since clients compact by it.


def _cannot_count(refusal: GatewayError) -> bool:
    """Many servers speak a protocol without this route of it."""
    return refusal.status in (404, 405, 501) or (
        refusal.status == 400 and bool(CANNOT_COUNT.search(refusal.message))
    )
