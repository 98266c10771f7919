"""httpx over aiohttp, which costs a fraction of httpx's own transport. Network failures become ours here."""

import asyncio
import os
import socket
import ssl
import urllib.request
from functools import lru_cache

import aiohttp
import httpx
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from adapters.errors import UpstreamError, malformed, truncated, upstream_error
from app.upstream.body import Body, Cut, response_with

READ_AHEAD = 64 * 1024
# How long a connection may take to end its body after the answer's end, and still be used again.
LINGER = 1.0


def create_client(transport: httpx.AsyncBaseTransport | None = None) -> httpx.AsyncClient:
    """The one place where the transport is chosen."""
    client = httpx.AsyncClient(transport=transport or AiohttpTransport(), trust_env=False)
    # One caller's cookies must not serve the next.
    client.cookies.extract_cookies = lambda response: None  # type: ignore[method-assign]
    return client


class AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._tls = httpx.create_ssl_context()  # It honours SSL_CERT_FILE and SSL_CERT_DIR.
        self._proxies = urllib.request.getproxies_environment()
        self._session: aiohttp.ClientSession | None = None
        self._route = lru_cache(maxsize=256)(self._find_route)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, proxy = self._route(str(request.url))
        try:
            response = await (self._session or self._open_session()).request(
                request.method,
                url,
                headers=request.headers.multi_items(),
                data=request.content or None,
                allow_redirects=False,
                proxy=proxy,
                timeout=aiohttp.ClientTimeout(connect=request.extensions["timeout"]["connect"]),
            )
        except (aiohttp.ClientError, OSError) as error:
            raise _our_error(error) from error
        # httpx prepares the next request even for a redirect that it does not follow, and may fail at it.
        headers = [header for header in response.raw_headers if header[0].lower() != b"location"]
        return response_with(AiohttpBody(response), response.status, headers)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _open_session(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            read_bufsize=READ_AHEAD,
            max_field_size=READ_AHEAD,
        )
        return self._session

    def _find_route(self, address: str) -> tuple[URL, URL | None]:
        url = URL(address, encoded=True)
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or urllib.request.proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies):  # type: ignore[attr-defined]
            return url, None
        return url, URL(proxy if "://" in proxy else f"http://{proxy}")


class AiohttpBody(Body):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._content = response.content

    async def read(self) -> bytes:
        try:
            return await self._content.readany()
        except (aiohttp.ClientError, HttpProcessingError, OSError, RuntimeError) as error:
            # aiohttp raises before it hands over the bytes that it already holds.
            if not (held := b"".join(self._content._buffer)):
                raise Cut from error
            self._content._buffer.clear()
            return held

    def close(self, is_finished: bool = False) -> None:
        if is_finished and not self._content.is_eof():
            self._content.on_eof(asyncio.get_running_loop().call_later(LINGER, self._response.close).cancel)
        else:
            self._response.close()  # At the body's end, aiohttp has already put the connection back.


def _our_error(error: Exception) -> UpstreamError:
    """The messages leave out addresses: a client has no business with them."""
    match error:
        case aiohttp.ConnectionTimeoutError():
            return _unreachable("no connection within `connect_timeout`", status=504)
        case aiohttp.ClientHttpProxyError():
            return _unreachable(f"the proxy answered {error.status}")
        case aiohttp.ClientConnectorCertificateError():
            return _unreachable(f"its TLS certificate is not trusted: {error.certificate_error.args[-1]}")
        case aiohttp.ClientProxyConnectionError():
            return _unreachable(f"cannot connect to the proxy: {_reason(error.os_error)}")
        case aiohttp.ClientConnectorError():
            return _unreachable(f"cannot connect: {_reason(error.os_error)}")
        case aiohttp.ClientResponseError():
            return malformed("its reply is not valid HTTP")
    return truncated("the connection broke before a reply came")


def _unreachable(message: str, status: int = 502) -> UpstreamError:
    return upstream_error("upstream_unreachable", message, status=status, transient=True)


def _reason(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror):
        return "the host's name is not known"
    return os.strerror(error.errno) if error.errno else "no address answered"
