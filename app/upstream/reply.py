"""What an upstream answered, and which of it a client may see."""

import re

import httpx

from adapters.errors import GatewayError, UpstreamError, VendorError, malformed, too_large, truncated
from adapters.json_values import Json, load, without_nulls
from adapters.replies.vendor_errors import vendor_error
from app.framing.detect import ErrorBody
from app.secrets import Secrets
from app.upstream.body import Body, Cut, Inflated, Streamed

REQUEST_IDS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
RATE_LIMIT = re.compile(r"([a-z-]*rate-?limit|anthropic-(priority|fast)-)[a-z0-9-]*|retry-after(-ms)?")
PRINTABLE = re.compile(r"[ -~]{1,256}")
MAX_MESSAGE_LENGTH = 8000
# If a reply with an error status fails with one of these codes, the client is given the status instead.
UNREADABLE = ("upstream_malformed", "upstream_event_too_large", "upstream_response_too_large")


class Reply:
    __slots__ = ("body", "headers", "request_id", "secrets", "status")

    def __init__(self, response: httpx.Response, secrets: Secrets) -> None:
        self.status = response.status_code
        self.headers = {
            name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers.raw
        }
        self.body = response.stream if isinstance(response.stream, Body) else Streamed(response)
        self.secrets = secrets
        id_headers = self.headers.keys() & REQUEST_IDS
        self.request_id = self._printable(min(id_headers, key=REQUEST_IDS.index)) if id_headers else None
        if (encoding := self.headers.get("content-encoding", "").lower()) not in ("identity", ""):
            self.body = Inflated(self.body, encoding)

    @property
    def content_type(self) -> str | None:
        return self._printable("content-type")

    def passed_headers(self) -> dict[str, str]:
        """The upstream's request id and rate limits, for the client."""
        passed = {name: self._printable(name) for name in self.headers if RATE_LIMIT.fullmatch(name)}
        return without_nulls(passed | {"x-ssegate-upstream-request-id": self.request_id})

    def cleaned(self, error: GatewayError) -> GatewayError:
        """An error that came of this reply, fit for the client: with no secret, and the reply's headers."""
        if self.status >= 400 and error.code in UNREADABLE and not isinstance(error, VendorError):
            error = vendor_error(f"status {self.status}, and {error.message}", min(self.status, 599))
        redact = self.secrets.also_in_lower_case().redact
        error.message, error.kind = redact(error.message, MAX_MESSAGE_LENGTH), redact(error.kind)
        error.code, error.param = error.code and redact(error.code), error.param and redact(error.param)
        error.details = self.secrets.redact_within(error.details)
        error.headers |= self.passed_headers()
        if isinstance(error, VendorError) and error.is_out_of_quota and "retry-after" in error.headers:
            error.transient = True
        if isinstance(error, UpstreamError) and self.headers.get("x-should-retry", "").lower() == "false":
            error.transient, error.headers["x-should-retry"] = False, "false"
        return error

    async def json(self, max_bytes: int) -> Json:
        """The whole body of a reply that is not a stream."""
        content = bytearray()
        refusal = ErrorBody(self.status)
        try:
            async for data in self.body:
                content += data
                if self.status != 200:
                    refusal.feed(data)
                elif len(content) > max_bytes:
                    raise too_large(max_bytes)
        except Cut:
            if self.status == 200:
                raise truncated("the reply was cut") from None
        if self.status != 200:
            refusal.close()
        try:
            payload = load(content.decode("utf-8-sig"))
        except ValueError as error:
            raise malformed("the reply is not JSON") from error
        return payload if isinstance(payload, dict) else {"data": payload}

    def _printable(self, header: str) -> str | None:
        value = self.headers.get(header, "")
        return self.secrets.redact(value, len(value)) if PRINTABLE.fullmatch(value) else None
