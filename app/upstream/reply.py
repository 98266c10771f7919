"""What an upstream answered, and which of it a client may see."""

import re
from collections.abc import Iterable

import httpx

from adapters.errors import GatewayError, malformed, truncated, upstream_error
from adapters.json_values import Json, load, without_nulls
from app.framing.detect import ErrorBody
from app.upstream.body import Body, Cut, Inflated

REQUEST_IDS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
RATE_LIMIT = re.compile(r"[a-z-]*rate-?limit[a-z0-9-]*|retry-after(-ms)?")
PRINTABLE = re.compile(r"[ -~]{1,256}")
# Shorter values are placeholders such as `none` or `EMPTY`, and to blot them out would garble messages.
MIN_SECRET_LENGTH = 8


class Reply:
    def __init__(self, response: httpx.Response, secrets: Iterable[str]) -> None:
        self.status = response.status_code
        self.headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in response.headers.raw
        }
        self.body: Body = response.extensions["body"]
        self._secrets = secrets
        response.stream = self.body  # This ends a reference cycle that would keep the request in memory.
        encoding = self.headers.get("content-encoding", "").lower()
        # An error's status says more than that its body cannot be unpacked.
        if encoding in ("gzip", "deflate") or (encoding not in ("identity", "") and self.status == 200):
            self.body = Inflated(self.body, encoding)

    @property
    def request_id(self) -> str | None:
        return next((self._printable(name) for name in REQUEST_IDS if name in self.headers), None)

    @property
    def content_type(self) -> str | None:
        return self._printable("content-type")

    def passed_headers(self) -> dict[str, str]:
        """The upstream's request id and rate limits, for the client."""
        passed = {name: self._printable(name) for name in self.headers if RATE_LIMIT.fullmatch(name)}
        return without_nulls(passed | {"x-ssegate-upstream-request-id": self.request_id})

    def vouch_for(self, error: GatewayError) -> None:
        """Make an error that came of this reply fit for the client."""
        error.message, error.kind = self.without_secrets(error.message), self.without_secrets(error.kind)
        error.code = error.code and self.without_secrets(error.code)
        error.param = error.param and self.without_secrets(error.param)
        error.headers |= self.passed_headers()

    @property
    def secrets(self) -> list[str]:
        """Each whole value and, as in `Bearer KEY`, its last word."""
        forms = (form for value in self._secrets for form in (value, value.rpartition(" ")[2]))
        return [form for form in forms if len(form) >= MIN_SECRET_LENGTH]

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return text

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
                    message = f"the reply is larger than {max_bytes} bytes"
                    raise upstream_error("upstream_response_too_large", message)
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
        return self.without_secrets(value) if PRINTABLE.fullmatch(value) else None
