"""The traps of putting httpx over aiohttp."""

import asyncio
import datetime
import ipaddress
import socket
import ssl
import threading

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from adapters.errors import UpstreamError
from app.upstream.body import Cut
from app.upstream.transport import create_client
from tests.support.upstream import CUT, Upstream

pytestmark = pytest.mark.usefixtures("clean_environment")


def with_client(work):
    """`work` gets a function that sends a request and returns the reply's body, unread."""

    async def run():
        async with create_client() as client:

            async def send(url, connect=10):
                request = httpx.Request("POST", url, extensions={"timeout": {"connect": connect}})
                return (await client.send(request, stream=True)).extensions["body"]

            async with asyncio.timeout(30):
                return await work(send)

    return asyncio.run(run())


def fetch(url, **how):
    async def work(send):
        return await (await send(url, **how)).read()

    return with_client(work)


def test_bytes_that_came_before_a_cut_are_handed_over(upstream):
    has_headers = threading.Event()
    upstream.play(has_headers, b"last words", CUT)

    async def work(send):
        body = await send(upstream.url)
        has_headers.set()
        await asyncio.sleep(0.2)  # So that the cut is known before the first read.
        assert await body.read() == b"last words"
        with pytest.raises(Cut):
            await body.read()

    with_client(work)


def test_a_connection_serves_again_and_carries_no_cookie_over(upstream):
    upstream.play(b"ok", headers={"set-cookie": "session=first"})

    async def work(send):
        for _ in range(2):
            assert [data async for data in await send(upstream.url.replace("127.0.0.1", "localhost"))] == [
                b"ok"
            ]

    with_client(work)
    first, second = upstream.requests
    assert first.port == second.port and "cookie" not in second.headers


def test_the_pool_has_no_cap(upstream):
    upstream.play(b"open", 30)

    async def work(send):
        return len(await asyncio.gather(*(send(upstream.url) for _ in range(120))))

    assert with_client(work) == len(upstream.requests) == 120


def test_proxy_variables_are_honoured(upstream, clean_environment):
    upstream.play(b"direct")
    with Upstream() as proxy:
        proxy.play(b"by proxy")
        clean_environment["HTTP_PROXY"] = proxy.url
        assert fetch(f"{upstream.url}/v1") == b"by proxy"
        assert proxy.requests[0].path == f"{upstream.url}/v1"
        clean_environment["NO_PROXY"] = "127.0.0.1"
        assert fetch(upstream.url) == b"direct"


def test_a_handshake_that_hangs_meets_the_connect_timeout():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UpstreamError) as failure:
        fetch(f"https://127.0.0.1:{mute.getsockname()[1]}", connect=0.1)
    assert (failure.value.status, failure.value.code) == (504, "upstream_unreachable")


def test_a_certificate_is_checked_against_the_bundle_that_the_environment_names(tmp_path, clean_environment):
    certificate, key = self_signed(tmp_path)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    server = Upstream()
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.play(b"trusted")
    with server:
        url = server.url.replace("http", "https")
        with pytest.raises(UpstreamError, match="certificate is not trusted"):
            fetch(url)
        clean_environment["SSL_CERT_FILE"] = str(certificate)
        assert fetch(url) == b"trusted"


def self_signed(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "certificate").write_bytes(certificate.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, *plain))
    return folder / "certificate", folder / "key"
