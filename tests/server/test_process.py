"""Starting, stopping, and several workers."""

import itertools
import json
import signal
import socket
import subprocess
from contextlib import ExitStack

import httpx
import psutil
import pytest

from app.settings.server import ServerSettings
from tests.server.wire import (
    HELLO,
    ask,
    connect,
    is_whole,
    last_frame,
    open_stream,
    play_paused,
    raw_request,
    read_refusal,
    read_response,
    total,
    upstream_table,
)
from tests.support.gateway import COMMAND, ENVIRONMENT, Gateway, wait_for
from tests.support.samples import chunk
from tests.support.upstream import Script


def gateway_with(upstream, settings=""):
    return Gateway(f"server = {{ {settings} }}\n" + upstream_table("main", upstream.url))


def readiness(gateway):
    try:
        return gateway.http.get("/readyz").status_code
    except httpx.TransportError:
        return None


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "[::1]", "http://localhost", "lócalhost", ""])
def test_a_host_that_is_no_bare_address_or_name_is_refused_as_such(host):
    with pytest.raises(ValueError, match="an address or a name alone"):
        ServerSettings(host=host)


@pytest.mark.parametrize(
    ("host", "is_loopback"),
    [("LocalHost", True), ("127.0.0.2", True), ("::1", True), ("::", False), ("FE80::1%eth0", False)],
)
def test_a_host_is_known_as_loopback_or_not(host, is_loopback):
    assert ServerSettings(host=host).is_loopback == is_loopback


def test_after_sigterm_it_is_not_ready_but_serves_for_the_delay_and_lets_streams_finish(upstream):
    go_on = play_paused(upstream)
    upstream.play(HELLO)
    with gateway_with(upstream, "shutdown_delay = 2") as gateway, open_stream(gateway) as read:
        gateway.process.terminate()
        wait_for(lambda: readiness(gateway) == 503)
        assert is_whole(ask(gateway).text)
        assert gateway.http.get("/healthz").status_code == 200
        wait_for(lambda: readiness(gateway) is None)
        go_on.set()
        assert is_whole(read())
        assert gateway.process.wait(20) == 0


def test_at_the_deadline_every_open_request_gets_an_error_and_nothing_holds_up_the_exit(upstream):
    with gateway_with(upstream, "shutdown_timeout = 0.2") as gateway, ExitStack() as stack:
        deaf, waiting, uploading, _silent = (stack.enter_context(connect(gateway)) for _ in range(4))
        endless = Script(itertools.repeat(chunk("x" * 60_000)))
        scripts = {"deaf": endless, "waiting": Script([60]), "m": Script([chunk("Half"), 60])}
        upstream.respond = lambda request: scripts[request.json["model"]]
        uploading.sendall(raw_request()[:-5])
        deaf.sendall(raw_request(model="deaf"))
        waiting.sendall(raw_request(model="waiting"))
        read = stack.enter_context(open_stream(gateway))
        wait_for(lambda: total(gateway, "ssegate_open_streams") == 4)
        gateway.process.terminate()

        text = read()
        assert "Half" in text
        assert last_frame(text)["error"]["code"] == "gateway_shutting_down"
        assert [read_refusal(waiting), read_refusal(uploading)] == [(503, "gateway_shutting_down")] * 2
        assert gateway.process.wait(20) == 0
        lines = [json.loads(line) for line in gateway.log.splitlines()]
        assert [line["error"] for line in lines if "request_id" in line] == ["gateway_shutting_down"] * 4
        assert "error" not in [line["level"] for line in lines]


def test_a_second_interrupt_ends_the_wait(upstream):
    play_paused(upstream)
    with gateway_with(upstream) as gateway, open_stream(gateway) as read:
        gateway.process.send_signal(signal.SIGINT)
        wait_for(lambda: "shutting_down" in gateway.log)
        gateway.process.send_signal(signal.SIGINT)
        assert last_frame(read())["error"]["code"] == "gateway_shutting_down"
        assert gateway.process.wait(20) == 0


def test_workers_sum_their_metrics_are_replaced_when_they_die_and_drain_together(upstream):
    def serve_on(worker):
        """The others are paused, so it is this one that accepts."""
        others = [other for other in supervisor.children() if other != worker]
        for other in others:
            other.suspend()
        connection = stack.enter_context(connect(gateway))
        connection.sendall(raw_request())
        connection.recv(1, socket.MSG_PEEK)
        for other in others:
            other.resume()
        return connection

    def scraped(name):
        gateway.http.headers["connection"] = "close"  # The worker behind a kept connection may die.
        return total(gateway, name)

    go_on = play_paused(upstream)
    with gateway_with(upstream, "workers = 2") as gateway, ExitStack() as stack:
        supervisor = psutil.Process(gateway.process.pid)
        wait_for(lambda: len(supervisor.children()) == 2)
        first, second = supervisor.children()
        go_on.set()
        assert all(is_whole(read_response(serve_on(worker))[1]) for worker in (first, second))
        wait_for(lambda: scraped("ssegate_requests_total") == 2)

        go_on.clear()
        _, survivor = serve_on(first), serve_on(second)
        assert scraped("ssegate_open_streams") == 2
        first.kill()
        [replacement] = wait_for(lambda: set(supervisor.children()) - {first, second})
        assert (scraped("ssegate_open_streams"), scraped("ssegate_requests_total")) == (1, 2)
        assert "worker_died" in gateway.log

        streams = [survivor, serve_on(replacement)]
        gateway.process.terminate()
        wait_for(lambda: gateway.log.count("shutting_down") == 2)
        go_on.set()
        assert all(is_whole(read_response(stream)[1]) for stream in streams)
        assert gateway.process.wait(20) == 0
        assert not second.is_running() and not replacement.is_running()


def test_with_json_logs_every_line_is_json_and_a_signal_at_start_up_is_not_lost():
    env = ENVIRONMENT | {"SSEGATE_SERVER__PORT": "0", "SSEGATE_SERVER__LOG_FORMAT": "json"}
    with subprocess.Popen(
        [COMMAND, "serve"], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as run:
        first = run.stdout.readline()
        run.terminate()
        lines = [json.loads(line) for line in (first, *run.stdout)]
    assert (lines[0]["event"], lines[-1]["event"], run.returncode) == ("listening", "shutting_down", 0)
    assert lines[0]["address"] in lines[0]["example"]
