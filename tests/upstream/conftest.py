import asyncio
import datetime
import ipaddress
import ssl

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from app.upstream.transport import Transport


class Network:
    """The gateway's transport, and servers on its own loop that say exactly what a test wants."""

    def __init__(self, transport):
        self.transport = transport
        self.requests = []  # The number of the connection, and the request's head.
        self.connections = 0

    async def serve(self, respond, tls=None):
        """`respond` gets the reader and the writer after each request's head. Returns the URL."""

        async def handle(reader, writer):
            number = self.connections = self.connections + 1
            try:
                while not writer.is_closing():
                    self.requests.append((number, (await reader.readuntil(b"\r\n\r\n")).decode()))
                    await respond(reader, writer)
            except (asyncio.IncompleteReadError, ConnectionError, ssl.SSLError):
                pass
            finally:
                writer.close()

        server = await asyncio.start_server(handle, "127.0.0.1", 0, ssl=tls, backlog=512)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def say(self, *reads, then_close=False, tls=None):
        async def respond(_, writer):
            for data in reads:
                writer.write(data)
                await asyncio.sleep(0.001)
            if then_close:
                writer.close()

        return await self.serve(respond, tls)

    async def send(self, url, connect=10, headers=None, content=b""):
        timeout = {"timeout": {"connect": connect}}
        headers = {"host": httpx.URL(url).netloc, "content-length": str(len(content))} | (headers or {})
        request = httpx.Request(
            "POST", url, headers=headers, stream=httpx.ByteStream(content), extensions=timeout
        )
        return await self.transport.handle_async_request(request)

    async def open(self, url, **how):
        return (await self.send(url, **how)).stream

    async def fetch(self, url, **how):
        return b"".join([data async for data in await self.open(url, **how)])

    def transport_again(self):
        """Proxy and certificate variables are read when a transport is made."""
        self.transport = Transport()


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
def network(clean_environment):
    return Network(Transport())


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A file with a self-signed certificate for 127.0.0.1, and its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    path.write_bytes(signed.public_bytes(pem) + key.private_bytes(pem, *plain))
    return path


@pytest.fixture
def tls(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    return context


@pytest.fixture
def trusted_tls(network, clean_environment, certificate, tls):
    clean_environment["SSL_CERT_FILE"] = str(certificate)
    network.transport_again()
    return tls
