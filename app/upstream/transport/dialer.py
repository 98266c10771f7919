"""Connects to one origin: straight or through a proxy, with TLS or without. It raises `GatewayError`."""

import asyncio
import errno
import os
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterable

import httpx
from aiohappyeyeballs import start_connection

from adapters.errors import GatewayError
from app.errors import unreachable
from app.upstream.transport.connection import Connection
from app.upstream.transport.proxies import port_of, proxy_for
from app.upstream.transport.tls import TlsPeer

Headers = Iterable[tuple[bytes, bytes]]

NEXT_ADDRESS_DELAY = 0.25  # RFC 8305


class Dialer:
    def __init__(self, origin: httpx.URL, tls: ssl.SSLContext, proxies: dict[str, str]) -> None:
        self._origin = origin
        try:
            self._proxy = proxy_for(origin, proxies)
        except ValueError as error:
            raise unreachable(str(error)) from None
        self._first_peer = TlsPeer(tls, _tls_name(self._proxy or origin))
        self._tunnelled_peer = TlsPeer(tls, _tls_name(origin))
        self._tunnels = bool(self._proxy) and origin.scheme == "https"
        self._prefix = b""
        self._headers: list[tuple[bytes, bytes]] = []
        if self._proxy and not self._tunnels:
            self._prefix = b"http://" + origin.netloc
            self._headers += _credentials(self._proxy)

    def head_of(self, request: httpx.Request) -> bytes:
        """The request's line and headers. A proxy without a tunnel gets the full URL and its credentials."""
        headers = self._headers + request.headers.raw
        return _head(request.method.encode(), self._prefix + request.url.raw_path, headers)

    async def connect(self, timeout: float) -> Connection:
        """Its errors name no address, since clients see them."""
        try:
            async with asyncio.timeout(timeout):
                return await self._open(self._proxy or self._origin)
        except TimeoutError:
            raise unreachable("no connection within `connect_timeout`", status=504) from None
        except ssl.SSLCertVerificationError as error:
            raise unreachable(f"its TLS certificate is not trusted: {error.verify_message}") from error
        except (OSError, UnicodeError) as error:
            # Without a descriptor the resolver fails too, and names some other cause.
            if is_out_of_files(error):
                message = "The gateway has reached its limit on open files."
                raise GatewayError(
                    503, "gateway_out_of_files", message, headers={"retry-after": "1"}
                ) from None
            failure = "cannot connect through the proxy" if self._proxy else "cannot connect"
            raise unreachable(f"{failure}: {_reason(error)}") from error

    async def _open(self, first_hop: httpx.URL) -> Connection:
        loop = asyncio.get_running_loop()
        addresses = await loop.getaddrinfo(first_hop.raw_host, port_of(first_hop), type=socket.SOCK_STREAM)
        sock = await start_connection(addresses, happy_eyeballs_delay=NEXT_ADDRESS_DELAY)
        _, connection = await loop.create_connection(lambda: Connection(sock), sock=sock)
        try:
            if first_hop.scheme == "https":
                await connection.start_tls(self._first_peer)
            if self._tunnels:
                await self._ask_for_tunnel(connection, first_hop)
                await connection.start_tls(self._tunnelled_peer)
        except BaseException:
            connection.close()
            raise
        return connection

    async def _ask_for_tunnel(self, connection: Connection, proxy: httpx.URL) -> None:
        place = self._origin.netloc if self._origin.port else self._origin.netloc + b":443"
        head = _head(b"CONNECT", place, [(b"host", place), *_credentials(proxy)])
        response = await connection.ask(head, b"")
        if response.status >= 300:
            raise unreachable(f"the proxy answered {response.status}")


def _credentials(proxy: httpx.URL) -> Headers:
    token = b64encode(f"{proxy.username}:{proxy.password}".encode())
    return [(b"proxy-authorization", b"Basic " + token)] if proxy.userinfo else []


def _head(method: bytes, target: bytes, headers: Headers) -> bytes:
    lines = [b"%b %b HTTP/1.1" % (method, target), *map(b": ".join, headers), b"\r\n"]
    head = b"\r\n".join(lines)
    if not head.count(b"\r") == head.count(b"\n") == len(lines):
        raise ValueError("a header holds a line break")
    return head


def _tls_name(url: httpx.URL) -> str:
    return url.raw_host.decode().rstrip(".")


def is_out_of_files(failure: Exception | None = None) -> bool:
    """Whether the process cannot open one more file now, or `failure` says that it could not."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        failure = error
    return type(failure) is OSError and failure.errno in (errno.EMFILE, errno.ENFILE)


def _reason(error: OSError | UnicodeError) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host's name is not known"
    if error.errno:
        return os.strerror(error.errno)
    return "it hung up before TLS began" if isinstance(error, ConnectionError) else "no address answered"
