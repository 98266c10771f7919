"""A log that is stalled or broken costs lines, and never a request."""

import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

from app.observability import log_writer
from app.observability.log_writer import LogWriter
from tests.server.wire import ask, is_whole, open_stream, play_paused, total, upstream_table
from tests.support.gateway import COMMAND, ENVIRONMENT, wait_for


@contextmanager
def gateway_logging_to(stderr, upstream, folder):
    (config := folder / "config.toml").write_text(upstream_table("main", upstream.url))
    command, env = [COMMAND, "serve", "--config", config], ENVIRONMENT | {"SSEGATE_SERVER__PORT": "0"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=20, trust_env=False) as http:
                yield SimpleNamespace(process=process, http=http)
        finally:
            process.kill()


def run_python(script, **options):
    prelude = "import os, logging\nfrom app.observability.log import *\n"
    command = [sys.executable, "-c", prelude + script]
    return subprocess.run(command, check=True, timeout=60, **{"stderr": subprocess.PIPE} | options).stderr


@pytest.mark.parametrize("fault", ["unread pipe", "closed pipe", "full disk"])
def test_requests_and_the_drain_go_on_whatever_happens_to_the_log(upstream, tmp_path, fault):
    if fault == "full disk" and not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    go_on = play_paused(upstream)
    reader, writer = os.pipe()
    with open(reader) as pipe, open(writer, "w") as log:
        if fault == "closed pipe":
            pipe.close()
        with (
            open("/dev/full", "w") if fault == "full disk" else log as stderr,
            gateway_logging_to(stderr, upstream, tmp_path) as gateway,
            open_stream(gateway) as read,
        ):
            for _ in range(250):  # Their lines are more than a pipe holds.
                assert ask(gateway, "m" * 200, messages=7).status_code == 400
            if fault != "unread pipe":  # Those wait in the queue.
                wait_for(lambda: total(gateway, "ssegate_log_lines_dropped_total") >= 250)
            gateway.process.terminate()
            go_on.set()
            assert is_whole(read())
            assert gateway.process.wait(20) == 0


@pytest.mark.parametrize("is_blocking", [True, False])
def test_past_the_bound_lines_are_dropped_and_counted_and_the_others_arrive(monkeypatch, is_blocking):
    monkeypatch.setattr(log_writer, "MAX_WAITING_LINES", 50)
    reader, descriptor = os.pipe()
    os.set_blocking(descriptor, is_blocking)
    writer = LogWriter(descriptor, lambda count: writer.write(b"dropped %d" % count))
    for number in range(1000):
        writer.write(b"%3000d" % number)
    assert writer.dropped > 800
    with open(reader, "rb") as pipe:
        lines = [pipe.readline() for _ in range(1000 - writer.dropped + 1)]
    lines.remove(b"dropped %d\n" % writer.dropped)
    assert {len(line) for line in lines} == {3001}
    assert lines == sorted(lines)


def test_a_line_that_a_full_disk_cut_short_does_not_spoil_the_next(tmp_path):
    script = f"""
import resource, time
set_up_logging("json")
resource.setrlimit(resource.RLIMIT_FSIZE, (20, {resource.RLIM_INFINITY}))
log.info("cut"), log.info("lost"), log_writer().flush()
resource.setrlimit(resource.RLIMIT_FSIZE, ({resource.RLIM_INFINITY},) * 2)
log.info("whole"), log_writer().flush()
"""
    with (tmp_path / "log").open("wb") as log:
        run_python(script, stderr=log)
    cut, whole, report = (tmp_path / "log").read_text().splitlines()
    assert (len(cut), json.loads(whole)["event"]) == (20, "whole")
    assert json.loads(report).items() >= {"event": "log_lines_dropped", "count": 2}.items()


def test_forked_workers_keep_long_lines_whole_and_repeat_none_of_their_parents():
    script = """
import warnings
warnings.filterwarnings("ignore", ".*multi-threaded")  # The writer's thread, which a child starts anew.
set_up_logging("json")
log.info("parent")
for _ in range(3):
    if not os.fork():
        for _ in range(30):
            log.info("worker", text="x" * 100_000)
        log_writer().flush()
        os._exit(0)
for _ in range(3):
    os.wait()
"""
    events = [json.loads(line)["event"] for line in run_python(script).splitlines()]
    assert sorted(events) == ["parent", *["worker"] * 90]


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_odd_text_is_escaped_and_libraries_log_in_the_same_form(log_format):
    texts = ["a\nb", "\x1b[2J", "\x7f", "\x9b", "\u2028", "\ud83d"]
    script = f"""
set_up_logging({log_format!r})
for text in {texts!a}:
    log.info("odd", text=text)
logging.getLogger("asyncio").warning("%d%% late", 5)
"""
    *odd, library = run_python(script).decode("ascii").splitlines()
    assert len(odd) == len(texts) and all(map(str.isprintable, odd))
    assert "5% late" in library and "warning" in library
    if log_format == "json":
        assert [json.loads(line)["text"] for line in odd] == texts


def test_lines_that_cannot_be_written_are_counted():
    reader, descriptor = os.pipe()
    os.close(reader)
    writer = LogWriter(descriptor, print)
    for _ in range(3):
        writer.write(b"lost")
    wait_for(lambda: writer.dropped == 3)
