"""One configured upstream: its adapter, its limits, and the headers that it gets."""

import re
from collections.abc import Callable
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple

import httpx

from adapters.base import UpstreamRequest
from adapters.errors import UpstreamError, truncated
from app.errors import UpstreamTimeoutError, unreachable
from app.secrets import Secrets
from app.settings.root import DEMO, Settings
from app.settings.stream import StreamSettings
from app.settings.upstream import UpstreamSettings
from app.upstream import demo
from app.upstream.caller import Caller
from app.upstream.reply import Reply
from app.upstream.transport import ON_SENT, Transport
from app.upstream.transport.proxies import port_of

USUAL_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",  # A compressor holds text back until it has enough.
    "user-agent": f"ssegate/{version('ssegate')}",
}
NAMES_A_KEY = re.compile("auth|key|token|secret|pass|cookie|signature|credential")

_url = lru_cache(maxsize=256)(httpx.URL)


class Prepared(NamedTuple):
    source: tuple[httpx.URL, dict[str, str], dict[str, str]]
    headers: httpx.Headers
    secrets: Secrets


class Upstream:
    def __init__(
        self,
        name: str,
        settings: UpstreamSettings,
        defaults: StreamSettings,
        transport: httpx.AsyncBaseTransport,
    ) -> None:
        self.name = name
        self.settings = settings
        self.stream = settings.stream.over(defaults)
        self.adapter = settings.adapter(self.stream.max_state_bytes)
        address = _url(self.adapter.endpoint.base_url)
        self.host, self.port = address.raw_host.decode(), port_of(address)
        self._transport = transport
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        self._headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        others = {name: value for name, value in self._headers.items() if not name.endswith("-beta")}
        self._doubtful_secrets = [value for name, value in others.items() if not NAMES_A_KEY.search(name)]
        self._secrets = [value for name, value in others.items() if NAMES_A_KEY.search(name)]
        self._secrets += [
            pair.partition("=")[2] for pair in self.adapter.endpoint.query.split("&") if "key" in pair
        ]
        self._timeout = {"connect": self.stream.connect_timeout}
        self._last_prepared: Prepared | None = None

    async def send(
        self, request: UpstreamRequest, caller: Caller, on_sent: Callable[[], None] = lambda: None
    ) -> Reply:
        """Returns when the reply's headers are in. Whoever calls this closes the reply's body.

        `on_sent` is called once, when the request has a connection, since from then on it may cost money.
        """
        credentials = await self.adapter.credentials(request, self._key_for(caller))
        headers = USUAL_HEADERS | request.headers
        forwarded = caller.headers and {
            name: caller.headers[name] for name in self.settings.forward_headers if name in caller.headers
        }
        for name, value in (*forwarded.items(), *self._headers.items()):
            if value.isascii():
                # Lists of betas are joined, so that the client and the operator can each add some.
                headers[name] = (
                    f"{headers[name]},{value}" if name.endswith("-beta") and name in headers else value
                )
        url = _url(request.url)
        prepared = self._prepare(url, headers, credentials)
        # Given `content`, httpx would add its length itself, but build all the headers twice more to do so.
        outgoing = httpx.Request(
            request.method,
            url,
            headers=prepared.headers,
            stream=httpx.ByteStream(request.body),
            extensions={"timeout": self._timeout, ON_SENT: on_sent},
        )
        if request.method != "GET":
            outgoing.headers["content-length"] = str(len(request.body))
        if not isinstance(self._transport, Transport):  # Only our own transport calls `on_sent` itself.
            on_sent()
        try:
            return Reply(await self._transport.handle_async_request(outgoing), prepared.secrets)
        except httpx.TransportError as failure:
            raise _as_ours(failure) from None

    def _prepare(self, url: httpx.URL, headers: dict[str, str], credentials: dict[str, str]) -> Prepared:
        """Most requests have the headers of the one before, so the last result is kept."""
        last = self._last_prepared
        if not (last and last.source[0] is url and last.source[1:] == (headers, credentials)):
            last = self._last_prepared = Prepared(
                (url, headers, credentials),
                httpx.Headers({"host": url.netloc.decode()} | headers | credentials),
                Secrets([*credentials.values(), *self._secrets], self._doubtful_secrets),
            )
        return last

    def _key_for(self, caller: Caller) -> str | None:
        if not self.settings.use_client_key:
            return self._key
        if not caller.vendor_key:
            message = "it takes the caller's own vendor key: send that in the `x-ssegate-vendor-key` header"
            raise UpstreamError(401, "missing_vendor_key", message)
        return caller.vendor_key


def _as_ours(failure: httpx.TransportError) -> UpstreamError:
    """The gateway's error for one of httpx's, without its text, which may show an address or a header."""
    match failure:
        case httpx.ConnectTimeout() | httpx.PoolTimeout():
            return unreachable("no connection within `connect_timeout`", status=504)
        case httpx.TimeoutException():
            return UpstreamTimeoutError("network", "no reply came in time")
        case httpx.ReadError() | httpx.WriteError() | httpx.RemoteProtocolError():
            return truncated("the connection broke before a reply came")
    return unreachable(f"cannot connect ({type(failure).__name__})")


def create_upstreams(settings: Settings, transport: httpx.AsyncBaseTransport) -> dict[str, Upstream]:
    upstreams = {
        name: Upstream(name, own, settings.stream, transport) for name, own in settings.upstreams.items()
    }
    if settings.has_demo:
        upstreams[DEMO] = Upstream(DEMO, demo.SETTINGS, settings.stream, demo.DemoTransport())
    return upstreams
