import asyncio
import os
import socket
import ssl
import struct
import threading
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from adapters.errors import UpstreamError
from app.upstream import transport
from app.upstream.body import READ_STEP, Cut
from app.upstream.transport import response as responses
from app.upstream.transport.connection import WRITE_STEP, Connection
from app.upstream.transport.tls import Tls, TlsPeer

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"


def reset(writer):
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


WHOLE = {
    "a length": HELLO,
    "chunks with an extension and a trailer": CHUNKED + b"2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nx-a: b\r\n\r\n",
    "a body that ends with the connection": b"HTTP/1.0 200 OK\r\n\r\nhello",
    "interim responses": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nx-a: b\r\n\r\n" + HELLO,
    "no length but an interim one": b"HTTP/1.1 103 Hints\r\nContent-Length: 0\r\n\r\n" + OK + b"\r\nhello",
    "an encoding that is not chunks": OK + b"Transfer-Encoding: identity\r\n\r\nhello",
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
}


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize("reply", WHOLE.values(), ids=WHOLE)
async def test_a_whole_body_is_read_however_it_is_delimited_and_cut(network, reply, step):
    reads = [reply[at : at + step] for at in range(0, len(reply), step)]
    response = await network.send(await network.say(*reads, then_close=True))
    assert (response.status_code, await response.aread()) == (200, b"hello")
    assert "x-a" not in response.headers


BROKEN = {
    "a length that is not reached": OK + b"Content-Length: 6\r\n\r\nhello",
    "the same with a blank before the colon": OK + b"Content-Length : 6\r\n\r\nhello",
    "no last chunk": CHUNKED + b"5\r\nhello\r\n",
    "half a chunk": CHUNKED + b"9\r\nhello",
    "garbage for a chunk's size": CHUNKED + b"5\r\nhello\r\nzz\r\n",
}


@pytest.mark.parametrize("reply", BROKEN.values(), ids=BROKEN)
async def test_bytes_that_came_before_a_cut_are_handed_over(network, reply):
    body = await network.open(await network.say(reply, then_close=True))
    await asyncio.sleep(0.05)  # So that the cut is known before the first read.
    assert await body.read() == b"hello"
    with pytest.raises(Cut):
        await body.read()


async def test_a_reset_does_not_end_a_body_that_ends_with_the_connection(network):
    was_read = asyncio.Event()

    async def respond(_, writer):
        writer.write(OK + b"\r\nhello")
        await was_read.wait()
        reset(writer)

    body = await network.open(await network.serve(respond))
    assert await body.read() == b"hello"
    was_read.set()
    with pytest.raises(Cut):
        await body.read()


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        pytest.param(b"", "upstream_truncated", id="nothing"),
        pytest.param(OK + b"Content-", "upstream_truncated", id="half the headers"),
        pytest.param(b"SSH-2.0-OpenSSH\r\n", "upstream_malformed", id="another protocol"),
        pytest.param(OK + b"x: " + b"y" * 1_000_000, "upstream_malformed", id="an endless header"),
        pytest.param(
            b"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n", "upstream_malformed", id="101"
        ),
    ],
)
async def test_a_reply_without_whole_headers_is_an_error(network, reply, code):
    with pytest.raises(UpstreamError) as failure:
        await network.send(await network.say(reply, then_close=True))
    assert failure.value.code == code


async def test_a_connection_serves_again(network):
    url = await network.say(HELLO)
    first = await network.open(url)
    second = await network.open(url)
    first.close()  # The connection is no longer its own.
    assert await second.read() == await network.fetch(url) == b"hello"
    assert network.connections == 1


async def test_an_upstreams_cookie_is_not_kept(network):
    url = await network.say(OK + b"set-cookie: session=first\r\ncontent-length: 2\r\n\r\nok")
    await network.fetch(url)
    await network.fetch(url)
    assert ["cookie" in head for _, head in network.requests] == [False, False]


@pytest.mark.parametrize("is_secure", [False, True])
@pytest.mark.parametrize("dies_by", ["close", "reset"])
async def test_a_reused_connection_that_dies_before_any_reply_is_dialled_afresh(
    network, trusted_tls, is_secure, dies_by
):
    used = set()

    async def respond(_, writer):
        if writer not in used:
            used.add(writer)
            await asyncio.sleep(0.01)
            writer.write(HELLO)
        else:
            writer.close() if dies_by == "close" else reset(writer)

    url = await network.serve(respond, trusted_tls if is_secure else None)
    await asyncio.gather(*(network.fetch(url) for _ in range(3)))
    assert await network.fetch(url) == b"hello"
    assert (network.connections, len(network.requests)) == (4, 5)  # The other two were not tried.


@pytest.mark.parametrize(("last_words", "requests"), [(b"HTTP/1.1 2", 2), (b"", 3)])
async def test_a_request_is_not_sent_again_after_a_reply_began_or_a_new_connection_died(
    network, last_words, requests
):
    async def respond(_, writer):
        if len(network.requests) == 1:
            writer.write(HELLO)
        else:
            writer.write(last_words)
            writer.close()

    await network.fetch(url := await network.serve(respond))
    with pytest.raises(UpstreamError, match="broke before a reply"):
        await network.fetch(url)
    assert len(network.requests) == requests


@pytest.mark.parametrize("is_secure", [False, True])
async def test_a_refusal_is_read_although_a_write_fails_first(network, trusted_tls, is_secure):
    """The upstream is a thread, and the loop stands still until it has refused and hung up."""
    listener, may_refuse = socket.create_server(("127.0.0.1", 0)), threading.Event()
    loop = asyncio.get_running_loop()

    def refuse():
        connection = listener.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with trusted_tls.wrap_socket(connection, server_side=True) if is_secure else connection as peer:
            peer.recv(100)
            loop.call_soon_threadsafe(stand_still)
            may_refuse.wait()
            peer.sendall(b"HTTP/1.1 413 Too large\r\ncontent-length: 2\r\n\r\nno")

    def stand_still():
        may_refuse.set()
        upstream.join()

    with listener:
        (upstream := threading.Thread(target=refuse, daemon=True)).start()
        url = f"{'https' if is_secure else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        response = await network.send(url, content=b"x" * 32_000_000)
    assert (response.status_code, await response.aread()) == (413, b"no")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_tls_session_is_resumed_with_the_origin_that_gave_it(network, trusted_tls, version):
    trusted_tls.maximum_version = version

    async def respond(_, writer):
        is_resumed = writer.get_extra_info("ssl_object").session_reused
        writer.write(OK + b"connection: close\r\ncontent-length: 1\r\n\r\n%d" % is_resumed)

    one, other = await network.serve(respond, trusted_tls), await network.serve(respond, trusted_tls)
    assert [await network.fetch(url) for url in (one, one, one, other)] == [b"0", b"1", b"1", b"0"]


async def test_a_forged_tls_record_cuts_the_body_after_what_came_before(network, trusted_tls):
    async def respond(_, writer):
        writer.write(OK + b"\r\nhello")
        await asyncio.sleep(0.05)
        os.write(writer.get_extra_info("socket").fileno(), b"\x17\x03\x03\x00\x20" + b"x" * 32)

    body = await network.open(await network.serve(respond, trusted_tls))
    assert await body.read() == b"hello"
    with pytest.raises(Cut):
        await asyncio.wait_for(body.read(), 20)


UNTRUSTED = {
    "it says close": [OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello"],
    "a second response comes along": [HELLO + HELLO.replace(b"hello", b"stale")],
    "a second response comes later": [HELLO, HELLO.replace(b"hello", b"stale")],
}


@pytest.mark.parametrize("reads", UNTRUSTED.values(), ids=UNTRUSTED)
async def test_a_connection_in_doubt_does_not_serve_again(network, reads):
    url = await network.say(*reads)
    assert await network.fetch(url) == b"hello"
    await asyncio.sleep(0.1)
    assert (await network.fetch(url), network.connections) == (b"hello", 2)


@pytest.mark.parametrize("closer", ["upstream", "pool"])
async def test_an_idle_connection_that_was_closed_is_replaced(network, monkeypatch, closer):
    monkeypatch.setattr(transport, "KEEP_IDLE", 0.01 if closer == "pool" else 60)
    url = await network.say(HELLO, then_close=closer == "upstream")
    await network.fetch(url)
    await asyncio.sleep(0.1)
    assert (await network.fetch(url), network.connections) == (b"hello", 2)


@pytest.mark.parametrize("is_late", [False, True])
async def test_only_a_reused_connection_that_dies_at_once_is_dialled_again(network, monkeypatch, is_late):
    async def respond(_, writer):
        writer.close() if len(network.requests) == 2 else writer.write(HELLO)

    monkeypatch.setattr(transport, "DIED_IDLE", 0 if is_late else 60)
    await network.fetch(url := await network.serve(respond))
    if is_late:
        with pytest.raises(UpstreamError, match="broke before a reply"):
            await network.fetch(url)
    else:
        assert await network.fetch(url) == b"hello"
    assert len(network.requests) == (2 if is_late else 3)


async def test_a_refusal_that_comes_before_the_request_is_sent_ends_the_connection(network):
    async def respond(_, writer):
        writer.write(b"HTTP/1.1 413 Too large\r\ncontent-length: 0\r\n\r\n")
        await asyncio.Event().wait()

    url = await network.serve(respond)
    assert (await network.send(url, content=b"x" * 32_000_000)).status_code == 413
    assert ((await network.send(url)).status_code, network.connections) == (413, 2)


@pytest.mark.parametrize(
    ("is_finished", "ends", "connections"), [(True, True, 1), (False, True, 2), (True, False, 2)]
)
async def test_only_a_finished_answer_waits_a_little_for_its_body_to_end(
    network, monkeypatch, is_finished, ends, connections
):
    monkeypatch.setattr(responses, "LINGER", 60 if ends else 0.01)
    was_closed = asyncio.Event()

    async def respond(_, writer):
        writer.write(CHUNKED)
        await was_closed.wait()
        writer.write(b"0\r\n\r\n" if ends else b"")

    url = await network.serve(respond)
    (await network.open(url)).close(is_finished)
    was_closed.set()
    await asyncio.sleep(0.1)
    await network.open(url)
    assert network.connections == connections


@pytest.mark.parametrize("is_secure", [False, True])
async def test_a_reader_that_waits_holds_the_upstream_back_and_loses_nothing(network, trusted_tls, is_secure):
    size = 16_000_000
    url = await network.say(
        OK + b"\r\n" + b"x" * size, then_close=True, tls=trusted_tls if is_secure else None
    )
    body = await network.open(url)
    await asyncio.sleep(0.2)
    assert sum(map(len, body._pieces)) < 1_000_000
    reads = [len(data) async for data in body]
    assert (sum(reads), max(reads)) == (size, READ_STEP)


@pytest.mark.parametrize("has_alert", [True, False])
async def test_tls_that_closes_on_a_waiting_reader_loses_nothing_and_is_whole_only_with_its_alert(
    network, trusted_tls, has_alert
):
    sizes = (responses.READ_AHEAD + 1000, 20_000)

    async def respond(_, writer):
        writer.write(OK + b"\r\n")
        for size in sizes:
            writer.write(b"x" * size)
            await asyncio.sleep(0.05)
        writer.close() if has_alert else writer.transport.abort()

    body, count = await network.open(await network.serve(respond, trusted_tls)), 0
    await asyncio.sleep(0.3)
    with nullcontext() if has_alert else pytest.raises(Cut):
        async for data in body:
            count += len(data)
    assert count == sum(sizes)


@pytest.mark.parametrize("is_secure", [False, True])
async def test_a_large_request_arrives_whole(network, trusted_tls, is_secure):
    content = bytes(range(251)) * 20_000

    async def respond(reader, writer):
        writer.write(HELLO if await reader.readexactly(len(content)) == content else b"wrong")

    url = await network.serve(respond, trusted_tls if is_secure else None)
    assert [await network.fetch(url, content=content) for _ in range(2)] == [b"hello"] * 2
    assert network.connections == 1


async def test_other_tasks_have_turns_while_a_large_request_is_written():
    tcp, connection = Mock(is_closing=lambda: False), Connection(None)
    connection.connection_made(tcp)
    asking = asyncio.create_task(connection.ask(b"head", b"x" * 3 * WRITE_STEP))
    for turn in (1, 2, 3):
        await asyncio.sleep(0)
        assert tcp.write.call_count == turn
    connection.data_received(HELLO)
    assert (await asking).status == 200


async def test_what_is_written_during_a_handshake_follows_it_once_and_in_order(certificate, tls):
    """A renegotiation holds writes back in the same way."""
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = tls.wrap_bio(to_server, to_client, server_side=True)
    client = Tls(TlsPeer(ssl.create_default_context(cafile=certificate), "127.0.0.1"), to_server.write)
    client.write(memoryview(b"one "))
    client.write(memoryview(b"two "))
    with pytest.raises(ssl.SSLWantReadError):
        server.do_handshake()
    client.decrypt(to_client.read())
    assert server.read() == b"one two "
    client.write(memoryview(b"three"))
    assert server.read() == b"three"


async def test_a_pour_after_the_end_does_not_wait(network):
    body, taken = await network.open(await network.say(HELLO)), []
    assert [await body.read(), await body.read()] == [b"hello", b""]
    await asyncio.wait_for(body.pour(taken.append), 10)
    assert taken == [b""]


@pytest.mark.parametrize("stops_by", ["saying so", "raising"])
async def test_reads_are_poured_without_waking_the_task_until_the_taker_stops(network, stops_by):
    taken, was_taken = [], asyncio.Event()

    async def respond(_, writer):
        writer.write(CHUNKED)
        for piece in (b"a", b"b", b"c"):
            await was_taken.wait()
            was_taken.clear()
            writer.write(b"1\r\n%b\r\n" % piece)

    def take(data):
        taken.append((data, asyncio.current_task()))
        was_taken.set()
        if data == b"b" and stops_by == "raising":
            raise LookupError
        return data != b"b"

    body = await network.open(await network.serve(respond))
    was_taken.set()
    with pytest.raises(LookupError) if stops_by == "raising" else nullcontext():
        await body.pour(take)
    assert (taken, await body.read()) == ([(b"a", None), (b"b", None)], b"c")


@pytest.mark.parametrize("stops_by", ["saying so", "raising"])
async def test_a_taker_may_cancel_the_task_that_pours(stops_by):
    response = responses.Response(socket=None, on_end=None)
    response.feed(CHUNKED)

    def take(_):
        pouring.cancel()
        if stops_by == "raising":
            raise LookupError
        return False

    async def poured():
        await response.pour(take)

    pouring = asyncio.create_task(poured())
    await asyncio.sleep(0)
    response.feed(b"1\r\na\r\n")
    with pytest.raises(asyncio.CancelledError):
        await pouring


async def test_the_pool_has_no_cap(network):
    url = await network.say(CHUNKED)
    await asyncio.gather(*(network.open(url) for _ in range(120)))
    assert network.connections == 120


async def test_a_redirect_is_handed_over_and_not_followed(network):
    url = await network.say(b"HTTP/1.1 307 Moved\r\nlocation: http://[broken\r\ncontent-length: 0\r\n\r\n")
    assert ((await network.send(url)).status_code, len(network.requests)) == (307, 1)


async def test_a_line_break_in_a_header_is_never_sent(network):
    with pytest.raises(ValueError, match="line break"):
        await network.send(await network.say(HELLO), headers={"x-key": "a\nx-forged: b"})
    assert not network.requests
