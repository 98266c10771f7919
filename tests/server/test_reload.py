"""New settings in a running gateway."""

import signal
import socket

import psutil
import pytest

from tests.server.wire import (
    HELLO,
    ask,
    bearer,
    connect,
    events,
    is_whole,
    open_stream,
    play_paused,
    raw_request,
    read_refusal,
    read_response,
    total,
    upstream_table,
)
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import DONE, chunk

pytestmark = pytest.mark.parametrize("workers", [1, 2])


def start(upstream, workers):
    settings = f'server = {{ workers = {workers}, client_keys = ["old"], public_metrics = true }}\n'
    gateway = Gateway(settings + upstream_table("main", upstream.url))
    upstream.play(HELLO)
    return gateway


def edit(gateway, old, new):
    file = gateway.folder / "config.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def hang_up(gateway, expected="reloaded"):
    """Returns the log line that answers the signal."""
    seen = len(events(gateway, expected))
    gateway.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: events(gateway, expected)[seen:])[0]


def statuses(gateway, workers, key):
    """What the workers answer to this key. Each is asked while the others are paused."""
    supervisor = psutil.Process(gateway.process.pid)
    wait_for(lambda: workers == 1 or len(supervisor.children()) == workers)
    everyone, found = supervisor.children() or [supervisor], set()
    for worker in everyone:
        others = [other for other in everyone if other != worker]
        for other in others:
            other.suspend()
        with connect(gateway) as connection:
            connection.sendall(raw_request(f"authorization: Bearer {key}"))
            found.add(read_response(connection)[0])
        for other in others:
            other.resume()
    return found


def test_a_changed_file_replaces_a_key_in_every_worker_and_keeps_the_counts(upstream, workers):
    with start(upstream, workers) as gateway:
        assert statuses(gateway, workers, "old") == {200}
        edit(gateway, '"old"', '"new"')
        wait_for(lambda: statuses(gateway, workers, "old") == {401})
        assert statuses(gateway, workers, "new") == {200}
        assert total(gateway, "ssegate_reloads_total", outcome="ok") == 1
        assert total(gateway, "ssegate_requests_total", outcome="ok") >= 2 * workers


def test_an_open_answer_ends_under_its_own_settings(upstream, workers):
    go_on = play_paused(upstream)
    with start(upstream, workers) as gateway:
        gateway.http.headers.update(bearer("old"))
        with open_stream(gateway) as read:
            edit(gateway, '"old"', '"new"')
            edit(gateway, '"vendor-secret"', '"rotated"\nstream.max_response_bytes = 10')
            hang_up(gateway)
            wait_for(lambda: statuses(gateway, workers, "new") == {502})
            go_on.set()
            assert is_whole(read())
    keys = [request.headers["authorization"] for request in upstream.requests]
    assert (keys[0], keys[-1]) == ("Bearer vendor-secret", "Bearer rotated")


def test_bad_settings_change_nothing_and_show_until_they_are_mended(upstream, workers):
    with start(upstream, workers) as gateway:
        edit(gateway, '"old"', '"new"')
        edit(gateway, "openai-compatible", "antropic")
        assert "unknown vendor" in hang_up(gateway, "reload_failed")["reason"]
        assert statuses(gateway, workers, "old") == {200}
        assert total(gateway, "ssegate_last_reload_failed") == 1
        assert total(gateway, "ssegate_reloads_total", outcome="failed") == 1

        edit(gateway, "antropic", "openai-compatible")
        hang_up(gateway)
        wait_for(lambda: statuses(gateway, workers, "new") == {200})
        assert total(gateway, "ssegate_last_reload_failed") == 0


def test_what_needs_a_restart_is_named_and_the_rest_applies(upstream, workers):
    with start(upstream, workers) as gateway:
        edit(gateway, f"workers = {workers}", "workers = 3, request_timeout = 0.2")
        assert hang_up(gateway)["needs_restart"] == ["server.workers"]
        statuses(gateway, workers, "old")  # Every worker has had a turn.
        with connect(gateway) as connection:
            connection.sendall(b"POST /v1")
            connection.recv(1, socket.MSG_PEEK)
            assert read_refusal(connection) == (408, "request_timeout")


def test_a_resting_target_goes_on_resting(upstream, workers):
    upstream.play(b"slow down", status=429, headers={"retry-after": "60"})
    aliases = 'aliases.m = ["main/busy", "main/idle"]\n'
    with Gateway(f"server.workers = {workers}\n{aliases}" + upstream_table("main", upstream.url)) as gateway:
        upstream.play(chunk("Hi", finish="stop") + DONE)
        assert is_whole(ask(gateway).text)
        hang_up(gateway)
        assert is_whole(ask(gateway).text)  # On the same connection, and so in the same worker.
    assert [request.json["model"] for request in upstream.requests] == ["busy", "idle", "idle"]


def test_a_worker_that_starts_later_has_the_last_good_settings(upstream, workers):
    with start(upstream, workers := workers + 1) as gateway:
        edit(gateway, '"old"', '"new"')
        hang_up(gateway)
        edit(gateway, '"new"', "")
        assert "all client keys" in hang_up(gateway, "reload_failed")["reason"]
        psutil.Process(gateway.process.pid).children()[0].kill()
        wait_for(lambda: events(gateway, "worker_died"))
        assert (statuses(gateway, workers, "new"), statuses(gateway, workers, "old")) == ({200}, {401})


def test_sighup_during_a_shutdown_cuts_nothing(upstream, workers):
    go_on = play_paused(upstream)
    with start(upstream, workers) as gateway:
        gateway.http.headers.update(bearer("old"))
        with open_stream(gateway) as read:
            gateway.process.terminate()
            wait_for(lambda: events(gateway, "shutting_down"))
            hang_up(gateway)
            go_on.set()
            assert is_whole(read())
        assert gateway.process.wait(20) == 0
