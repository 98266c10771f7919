import asyncio
import resource
import socket

import httpx
import pytest

from adapters.errors import GatewayError, UpstreamError
from app.upstream.transport.proxies import proxy_for

pytestmark = pytest.mark.anyio

HELLO = b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello"
CREDENTIALS = "proxy-authorization: Basic bWU6cEBzcw==\r\n"  # me:p@ss


def with_credentials(url):
    return url.replace("://", "://me:p%40ss@")


async def test_a_plain_request_goes_by_the_proxy_unless_its_host_is_exempt(network, clean_environment):
    url, proxy = await network.say(HELLO), await network.say(HELLO.replace(b"hello", b"proxy"))
    clean_environment["HTTP_PROXY"] = with_credentials(proxy)
    network.transport_again()
    assert await network.fetch(f"{url}/v1?a=b") == b"proxy"
    head = network.requests[0][1]
    assert head.startswith(f"POST {url}/v1?a=b HTTP/1.1\r\n") and CREDENTIALS in head

    clean_environment["NO_PROXY"] = "127.0.0.1"
    network.transport_again()
    assert await network.fetch(url) == b"hello"


@pytest.mark.parametrize("proxy_has_tls", [False, True])
@pytest.mark.parametrize(
    "consent", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\ncontent-length: 0\r\n\r\n"]
)
async def test_a_secure_request_goes_through_a_tunnel(
    network, clean_environment, certificate, tls, proxy_has_tls, consent
):
    url = await network.say(HELLO, tls=tls)
    place = url.removeprefix("https://")

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)

    async def tunnel(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*place.split(":"))
        writer.write(consent)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    proxy = await network.serve(tunnel, tls if proxy_has_tls else None)
    clean_environment.update(HTTPS_PROXY=with_credentials(proxy), SSL_CERT_FILE=str(certificate))
    network.transport_again()
    assert [await network.fetch(f"{url}/v1") for _ in range(2)] == [b"hello"] * 2
    to_proxy, *to_upstream = (head for _, head in network.requests)
    assert to_proxy == f"CONNECT {place} HTTP/1.1\r\nhost: {place}\r\n{CREDENTIALS}\r\n"
    assert [head.startswith("POST /v1 ") and "proxy" not in head for head in to_upstream] == [True] * 2


async def test_a_proxy_that_refuses_or_is_no_http_proxy_is_named(network, clean_environment):
    refusing = await network.say(b"HTTP/1.1 407 Who are you\r\ncontent-length: 0\r\n\r\n")
    causes = {
        refusing: "the proxy answered 407",
        "socks5://127.0.0.1:1": "only HTTP",
        "127.0.0.1:x": "no valid",
    }
    for proxy, cause in causes.items():
        clean_environment["ALL_PROXY"] = proxy
        network.transport_again()
        with pytest.raises(UpstreamError, match=cause):
            await network.send(refusing.replace("http", "https"))


async def test_a_certificate_must_be_trusted_and_for_this_host(network, clean_environment, certificate, tls):
    url = await network.say(HELLO, tls=tls)
    with pytest.raises(UpstreamError, match=r"not trusted: self.signed"):
        await network.fetch(url)
    clean_environment["SSL_CERT_FILE"] = str(certificate)
    network.transport_again()
    assert await network.fetch(url) == b"hello"
    with pytest.raises(UpstreamError, match="not trusted: Hostname mismatch"):
        await network.fetch(url.replace("127.0.0.1", "localhost"))


async def test_a_handshake_that_hangs_meets_the_connect_timeout(network):
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UpstreamError) as failure:
        await network.send(f"https://127.0.0.1:{mute.getsockname()[1]}", connect=0.1)
    assert (failure.value.status, failure.value.code) == (504, "upstream_unreachable")


async def test_a_closed_port_is_named_without_its_address(network):
    with socket.socket() as deaf, pytest.raises(UpstreamError) as failure:
        deaf.bind(("127.0.0.1", 0))
        await network.send(f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert failure.value.message == "cannot connect: Connection refused"


async def test_a_proxy_that_hangs_up_is_named_whatever_the_host(network, clean_environment):
    clean_environment["HTTPS_PROXY"] = await network.say(b"HTTP/1.1 200 OK\r\n\r\n", then_close=True)
    network.transport_again()
    with pytest.raises(UpstreamError, match="through the proxy"):
        await network.send("https://xn--ls8h.test")  # Only the proxy is told this name.


@pytest.mark.parametrize(
    ("entries", "exempt", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3", "11.0.0.1"),
        ("a.test, 192.168.1.7/24", "192.168.1.200:81", "192.168.2.1"),
        ("[::1]", "[::1]:8000", "[::2]"),
        ("::1", "[0:0::1]", "127.0.0.1"),
        ("[::1]:8000", "[::1]:8000", "[::1]:8001"),
        ("fd00::/8", "[fd12::1]", "[fe80::1]"),
        ("0.1", None, "127.0.0.1"),
        ("Corp.Test", "api.corp.test.", "notcorp.test"),
        (".corp.test other.test", "corp.test", "test"),
        ("*.corp.test", "a.b.corp.test", "corp.test.example"),
        ("corp.test:443", "corp.test", "corp.test:8443"),
        ("a.test,*", "b.test", None),
        (", .,10.0.0.0/99", None, "b.test"),
    ],
)
def test_no_proxy_takes_domains_addresses_ranges_and_ports(entries, exempt, proxied):
    variables = {"https": "proxy.test:3128", "no": entries}
    assert not exempt or proxy_for(httpx.URL(f"https://{exempt}"), variables) is None
    assert not proxied or proxy_for(httpx.URL(f"https://{proxied}"), variables) == "http://proxy.test:3128"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_gateways_own_lack_of_descriptors_is_not_blamed_on_the_upstream(network, host):
    await network.fetch(url := await network.say(HELLO, then_close=True))  # Whatever is imported late.
    await asyncio.sleep(0.05)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        with pytest.raises(GatewayError) as failure:
            await network.send(url.replace("127.0.0.1", host))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (type(failure.value), failure.value.code) == (GatewayError, "gateway_out_of_files")
