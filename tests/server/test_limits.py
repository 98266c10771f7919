"""Limits on what a client may send, and on how slowly it may send and read."""

import itertools
import json
import re
import resource
import socket
from contextlib import ExitStack, suppress
from threading import Event

import psutil
import pytest
from structlog.testing import capture_logs

from app.server.process.open_files import raise_open_file_limit
from tests.server.wire import (
    CHAT,
    HELLO,
    ask,
    body,
    connect,
    events,
    head,
    is_whole,
    open_stream,
    play_paused,
    raw_request,
    read_refusal,
    read_response,
    refusal,
    total,
    upstream_table,
)
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import DONE, chunk
from tests.support.upstream import FOR_EVER, Script

MAX_BYTES = 100_000
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    config = f"""
        server = {{ max_request_bytes = {MAX_BYTES}, max_open_requests = 3 }}
        {upstream_table("main", shared_upstream.url)}
    """
    with Gateway(config) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def impatient(shared_upstream):
    config = f"""
        server = {{ request_timeout = 0.5, client_read_timeout = 0.5 }}
        {upstream_table("main", shared_upstream.url)}
    """
    with Gateway(config) as gateway:
        yield gateway


def padded(size):
    return json.dumps(body()).encode().ljust(size)


@pytest.mark.parametrize("framed", [bytes, lambda content: iter([content])], ids=["sized", "chunked"])
def test_a_body_may_be_as_large_as_the_limit_and_no_larger(gateway, upstream, framed):
    upstream.play(HELLO)
    assert is_whole(gateway.http.post(CHAT, content=framed(padded(MAX_BYTES)), headers=JSON).text)
    response = gateway.http.post(CHAT, content=framed(padded(MAX_BYTES + 1)), headers=JSON)
    assert refusal(response) == (413, "request_too_large")
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    "opening",
    [
        head(f"content-length: {MAX_BYTES + 1}", "expect: 100-continue"),
        head("transfer-encoding: chunked") + b"ffffff\r\n" + b" " * (MAX_BYTES + 1),
    ],
    ids=["sized", "chunked"],
)
def test_a_large_body_is_refused_before_it_is_all_sent(gateway, opening):
    with connect(gateway) as connection:
        connection.sendall(opening)
        assert read_refusal(connection) == (413, "request_too_large")


def test_a_client_that_reads_only_after_it_has_sent_everything_still_gets_the_refusal(gateway):
    with connect(gateway) as connection:
        connection.sendall(head(f"content-length: {2**24}", "connection: close") + padded(2**24))
        assert read_refusal(connection) == (413, "request_too_large")
        assert connection.recv(1) == b""


@pytest.mark.parametrize("depth", [129, 40_000])
def test_deep_nesting_is_refused(gateway, depth):
    response = gateway.http.post(CHAT, content=b'{"a":%b%b}' % (b"[" * depth, b"]" * depth), headers=JSON)
    assert refusal(response) == (400, "invalid_json")
    assert "nested more than 128" in response.text


def test_a_compressed_body_is_refused_as_such(gateway):
    assert refusal(ask(gateway, headers={"content-encoding": "gzip"})) == (415, "unsupported_media_type")


def test_past_the_open_request_limit_new_requests_are_refused_and_open_ones_go_on(gateway, upstream):
    go_on = play_paused(upstream)
    with ExitStack() as stack:
        streams = [stack.enter_context(open_stream(gateway)) for _ in range(3)]
        response = ask(gateway)
        assert refusal(response) == (503, "gateway_overloaded")
        assert response.headers["retry-after"] == "1"
        assert gateway.http.get("/readyz").status_code == 200
        go_on.set()
        assert all(is_whole(read()) for read in streams)
    assert is_whole(ask(gateway).text)


def test_past_the_bytes_that_a_worker_may_hold_requests_are_refused_until_there_is_room(upstream):
    upstream.play(go_on := Event(), HELLO)  # Until there is output, a retry may need the body.
    config = f"server = {{ max_request_bytes = {MAX_BYTES}, max_held_bytes = {MAX_BYTES * 5 // 2} }}\n"
    config += "stream.total_timeout = 30\n"  # A request that is wrongly let in would wait for ever.
    with Gateway(config + upstream_table("main", upstream.url)) as gateway, ExitStack() as stack:

        def post(content):
            return gateway.http.post(CHAT, content=content, headers=JSON)

        first, second, announcer = (stack.enter_context(connect(gateway)) for _ in range(3))
        announcer.sendall(sized := head(f"content-length: {MAX_BYTES}"))  # To announce a size takes no room.
        for connection in (first, second):
            connection.sendall(sized + padded(MAX_BYTES))
        wait_for(lambda: len(upstream.requests) == 2)
        for content in (padded(MAX_BYTES), iter([padded(MAX_BYTES)])):
            assert refusal(response := post(content)) == (503, "gateway_overloaded")
            assert "max_held_bytes" in response.text and response.headers["retry-after"] == "1"
        go_on.set()
        assert all(is_whole(read_response(connection)[1]) for connection in (first, second))
        assert all(is_whole(post(padded(MAX_BYTES)).text) for _ in range(3))


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (head("x-large: " + "x" * 66_000), (431, "headers_too_large")),
        (head("x-endless: " + "x" * 66_000)[:-4], (431, "headers_too_large")),
        (b"\x16\x03\x01\x02\x00\x01", (400, "invalid_http")),
        (b"CONNECT gateway.invalid:443 HTTP/1.1\r\n\r\n", (400, "invalid_http")),
        (head("content-length: 2", "transfer-encoding: chunked"), (400, "invalid_http")),
        (head("transfer-encoding: chunked") + b"no size\r\n", (400, "invalid_http")),
    ],
    ids=["large head", "endless head", "TLS", "CONNECT", "two framings", "broken chunk"],
)
def test_what_is_not_usable_http_gets_an_error_in_json(gateway, sent, expected):
    with connect(gateway) as connection:
        connection.sendall(sent)
        assert read_refusal(connection) == expected


def statuses_until_closed(connection):
    text = connection.makefile("rb").read()
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+) ", text)], text


def test_a_flood_of_pipelined_requests_is_answered_up_to_the_limit_and_then_refused(gateway):
    with connect(gateway) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n" * 50)
        assert statuses_until_closed(connection)[0] == [200] * 33 + [400]


@pytest.mark.parametrize("junk", [b"\x00junk", head("transfer-encoding: chunked") + b"no size\r\n"])
def test_junk_after_a_good_request_is_refused_after_that_has_its_answer(gateway, upstream, junk):
    upstream.play(0.05, HELLO)
    with connect(gateway) as connection:
        connection.sendall(raw_request() + junk)
        statuses, text = statuses_until_closed(connection)
    assert statuses == [200, 400] and b"[DONE]" in text


@pytest.mark.parametrize(("version", "count"), [(b"HTTP/1.1", 1), (b"HTTP/1.1", 2), (b"HTTP/1.0", 1)])
def test_a_client_that_half_closes_gets_its_answers(gateway, upstream, version, count):
    upstream.play(0.2, HELLO)
    with connect(gateway) as connection:
        connection.sendall(raw_request().replace(b"HTTP/1.1", version) * count)
        connection.shutdown(socket.SHUT_WR)
        statuses, text = statuses_until_closed(connection)
    assert text.startswith(b"HTTP/1.1 200 OK\r\n") and statuses == [200] * count
    assert text.count(b"[DONE]") == count


def test_a_client_that_leaves_right_after_its_request_is_not_taken_for_one_that_half_closed(
    gateway, upstream
):
    upstream.play(FOR_EVER)
    with connect(gateway) as connection:
        connection.sendall(raw_request())
        wait_for(lambda: upstream.requests)
    assert upstream.requests[0].was_left.wait(10)  # Before a keepalive could show that it has left.


def test_trailers_are_bounded_too(gateway):
    with connect(gateway) as connection, pytest.raises(ConnectionError):
        connection.sendall(head("transfer-encoding: chunked") + b"0\r\n")
        connection.sendall(b"x-more: %b\r\n" % (b"x" * 1000) * 30_000)


def test_an_offer_to_upgrade_is_declined_and_the_body_is_kept(gateway, upstream):
    upstream.play(HELLO)
    with connect(gateway) as connection:
        for _ in range(2):
            connection.sendall(raw_request("connection: Upgrade, HTTP2-Settings", "upgrade: h2c"))
            assert is_whole(read_response(connection)[1])


@pytest.mark.parametrize(
    "lines",
    [(), ("connection: keep-alive", "expect: 100-continue"), ("connection: upgrade", "upgrade: h2c")],
    ids=["plain", "keep-alive", "upgrade"],
)
def test_an_http_1_0_client_gets_a_stream_without_chunks_that_ends_with_the_connection(
    gateway, upstream, lines
):
    upstream.play(chunk("One"), 0.05, chunk("Two"), 0.05, chunk("Three"), 0.05, chunk(finish="stop") + DONE)
    with connect(gateway) as connection:
        connection.sendall(raw_request(*lines).replace(b"HTTP/1.1", b"HTTP/1.0"))
        headers, _, text = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    assert "200 OK" in headers and "connection: close" in headers and "chunked" not in headers
    assert is_whole(text) and "Three" in text
    assert all(line.startswith("data: ") for line in text.splitlines() if line)


def test_an_http_1_0_client_gets_a_whole_answer_with_its_length(gateway, upstream):
    upstream.play(HELLO)
    with connect(gateway) as connection:
        connection.sendall(raw_request(stream=False).replace(b"HTTP/1.1", b"HTTP/1.0"))
        headers, _, content = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"content-length: %d\r\n" % len(content) in headers
    assert json.loads(content)["choices"][0]["message"]["content"] == "Hello"


def test_requests_that_never_arrive_are_timed_out_and_a_longer_answer_is_not(impatient, upstream):
    go_on = play_paused(upstream)
    with ExitStack() as stack:
        read = stack.enter_context(open_stream(impatient))
        silent, in_head, in_body, reused = (stack.enter_context(connect(impatient)) for _ in range(4))
        in_head.sendall(raw_request()[:30])
        in_body.sendall(raw_request()[:-5])
        reused.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert read_response(reused)[0] == 200
        reused.sendall(raw_request()[:30])
        for connection in (in_head, in_body, reused):
            assert read_refusal(connection) == (408, "request_timeout")
        assert [connection.recv(1) for connection in (silent, in_head, in_body, reused)] == [b""] * 4
        go_on.set()
        assert is_whole(read())


def test_headers_that_trickle_in_gain_no_time(impatient):
    with connect(impatient) as connection:
        connection.sendall(head("x-slow: ")[:-4])

        def is_closed():
            with suppress(ConnectionError):
                connection.sendall(b"x")
                return False
            return True

        assert wait_for(is_closed)


def test_a_client_that_never_reads_is_dropped_and_its_upstream_with_it(impatient, upstream):
    upstream.respond = lambda _: Script(itertools.repeat(chunk("x" * 60_000)))
    with connect(impatient) as connection:
        connection.sendall(raw_request())
        assert wait_for(lambda: upstream.requests)[0].was_left.wait(20)
        wait_for(lambda: total(impatient, "ssegate_requests_total", outcome="client_closed") == 1)
        assert total(impatient, "ssegate_open_streams") == 0


def test_the_open_file_limit_is_raised_with_a_warning_if_it_is_still_too_low():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        with capture_logs() as logs:
            raise_open_file_limit(300)
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 600
            assert not logs
            raise_open_file_limit(2**40)
        assert [line["event"] for line in logs] == ["open_file_limit_too_low"]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_NOFILE"), reason="only Linux limits another process")
def test_running_out_of_open_files_is_logged_once_and_passes():
    with Gateway() as gateway:
        process = psutil.Process(gateway.process.pid)
        process.rlimit(psutil.RLIMIT_NOFILE, (limit := process.num_fds() + 5, limit))
        with ExitStack() as stack:
            for _ in range(20):
                stack.enter_context(connect(gateway))
            wait_for(lambda: events(gateway, "out_of_open_files"))
        wait_for(lambda: process.num_fds() < limit - 2)
        assert is_whole(ask(gateway, "demo/text").text)
        assert [line["limit"] for line in events(gateway, "out_of_open_files")] == [limit]
