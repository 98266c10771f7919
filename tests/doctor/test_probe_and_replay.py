import json
import signal
import socket
import subprocess
from contextlib import contextmanager
from unittest.mock import ANY

import httpx
import pytest
from anthropic import Anthropic, DefaultHttpxClient

from app.capture.format import Cause, Ending, parse
from app.doctor.replay import Faults, playback_of
from tests.doctor.streams import captured
from tests.support.gateway import COMMAND, ENVIRONMENT
from tests.support.gemini import event, sdk_client
from tests.support.messages import ON_BEDROCK, invoked
from tests.support.samples import anthropic_stream, chat_stream, chunk, sse
from tests.support.upstream import CUT, FOR_EVER

KEY = "sk-live/0123456789"
HELLO = chat_stream(["你", "好"])


@pytest.fixture
def config(tmp_path):
    def write(url, more=""):
        path = tmp_path / "config.toml"
        path.write_text(f'[upstreams.up]\nvendor = "openai"\nbase_url = "{url}"\napi_key = "{KEY}"\n{more}')
        return path

    return write


@contextmanager
def running(*arguments):
    command = [COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def replaying(*arguments):
    with running("replay", "--port", 0, *arguments) as process:
        yield process.stdout.readline().split()[-1]
    assert process.returncode == 0


def test_probe_shows_the_answer_and_saves_what_inspect_judges_alike(ssegate, upstream, config, tmp_path):
    upstream.play(chunk("Hi \x1b[2J"), HELLO, headers={"set-cookie": "session=1", "x-request-id": "r1"})
    saved = tmp_path / "saved.jsonl"
    result = ssegate(
        "probe", "up/m", "--config", config(upstream.url), "--prompt", "Private", "--save", saved
    )
    answer, verdict = result.stdout.split("\n\n", 1)
    assert (result.exit_code, answer) == (0, r"Hi \u001b[2J你好")
    assert upstream.requests[0].json["messages"] == [{"role": "user", "content": "Private"}]
    assert ssegate("inspect", saved).stdout == verdict
    capture = parse(saved.read_bytes())
    assert capture.body == chunk("Hi \x1b[2J") + HELLO
    assert capture.head.headers["x-request-id"] == "r1" and "set-cookie" not in capture.head.headers
    assert "Private" not in saved.read_text() and saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("steps", "status", "code"),
    [
        ([chunk("a"), CUT], 200, "upstream_truncated"),
        ([chunk("a"), FOR_EVER], 200, "upstream_network_timeout"),
        ([b'{"error": {"code": "overloaded"}}'], 503, "overloaded"),
    ],
)
def test_probe_asks_once_and_names_the_failure(ssegate, upstream, config, steps, status, code):
    upstream.play(*steps, status=status)
    limit = "[stream]\nnetwork_timeout = 0.3" if FOR_EVER in steps else ""
    result = ssegate("probe", "up/m", "--config", config(upstream.url, limit), "--json")
    assert (result.exit_code, json.loads(result.stdout)["error"]["code"]) == (1, code)
    assert len(upstream.requests) == 1


def test_probe_blames_http_when_no_reply_comes(ssegate, config, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = config(f"http://127.0.0.1:{closed.getsockname()[1]}")
        result = ssegate("probe", "up/m", "--config", settings, "--json", "--save", tmp_path / "none")
    error = json.loads(result.stdout)["error"]
    assert (result.exit_code, error["boundary"], error["code"]) == (1, "http", "upstream_unreachable")
    assert "no file was written" in result.stderr


def test_probe_sends_a_request_from_a_file(ssegate, upstream, config):
    upstream.play(HELLO)
    request = json.dumps({"model": "other", "messages": [{"role": "user", "content": "Hi"}], "seed": 7})
    ssegate("probe", "up/m", "--config", config(upstream.url), "--request", "-", content=request)
    assert upstream.requests[0].json.items() >= {"model": "m", "seed": 7}.items()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["nobody/m"], "Unknown model"), (["demo/text", "--request", "-"], "not JSON")],
)
def test_a_wrong_probe_exits_with_2(ssegate, arguments, cause):
    result = ssegate("probe", *arguments)
    assert result.exit_code == 2 and cause in result.stderr


def test_a_key_that_the_upstream_echoes_is_neither_shown_nor_saved(ssegate, upstream, config, tmp_path):
    body = sse({"error": {"message": f"{KEY} or {KEY}"}}).replace(b"/", rb"\/", 1) + KEY[:-2].encode()
    upstream.play(body[:35], 0.02, body[35:], status=401, headers={"x-request-id": KEY})
    result = ssegate("probe", "up/m", "--config", config(upstream.url), "--save", tmp_path / "saved")
    saved = (tmp_path / "saved").read_bytes()
    assert len(parse(saved).body) == len(body)
    assert b"live" not in result.stdout_bytes + saved + parse(saved).body


def test_a_terminal_without_unicode_gets_escapes(upstream, config):
    upstream.play(chunk("你"), CUT)
    command = [COMMAND, "probe", "up/m", "--config", config(upstream.url)]
    result = subprocess.run(command, env=ENVIRONMENT | {"PYTHONIOENCODING": "latin-1"}, capture_output=True)
    assert result.stdout.startswith(rb"\u4f60") and result.stdout.endswith(b"the answer is not whole.\n")


def test_ctrl_c_ends_a_probe_that_hangs_with_a_verdict(upstream, config):
    upstream.play(chunk("so far\n"), FOR_EVER)
    with running("probe", "up/m", "--config", config(upstream.url)) as process:
        assert process.stdout.readline() == "so far\n"
        process.send_signal(signal.SIGINT)
        assert "client_closed" in process.stdout.read()
        assert process.wait() == 1


def test_a_replayed_capture_gives_the_same_bytes_and_the_same_verdict(ssegate, config, tmp_path):
    original, again = tmp_path / "original", tmp_path / "again"
    original.write_bytes(captured([(0, HELLO[:77]), (0.05, HELLO[77:150])], Ending("cut", 0.05)))
    with replaying(original) as url:
        result = ssegate("probe", "up/m", "--config", config(url), "--json", "--save", again)
    capture = parse(again.read_bytes())
    assert (capture.body, capture.ending.end) == (HELLO[:150], "cut")
    assert capture.ending.at >= 0.05
    assert (
        json.loads(result.stdout)["error"]
        == json.loads(ssegate("inspect", original, "--json").stdout)["error"]
    )


def test_probe_and_replay_speak_the_messages_api(ssegate, upstream, tmp_path):
    config, saved = tmp_path / "config.toml", tmp_path / "saved"
    config.write_text(f'[upstreams.up]\nvendor = "bedrock"\nbase_url = "{upstream.url}"\napi_key = "{KEY}"')
    upstream.play(invoked(anthropic_stream(["你", "好"])))
    options = ("--api", "messages", "--header", "anthropic-beta: a-1", "--config", config, "--save", saved)
    result = ssegate("probe", f"up/{ON_BEDROCK}", *options)
    assert (result.exit_code, result.stdout.split()[0]) == (0, "你好")
    assert upstream.requests[0].json["anthropic_beta"] == ["a-1"]
    with replaying(saved, "--output", "messages") as url:
        client = Anthropic(base_url=url, api_key="k", http_client=DefaultHttpxClient(trust_env=False))
        with client.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
            assert stream.get_final_text() == "你好"


def test_probe_and_replay_speak_geminis_api(ssegate, upstream, tmp_path):
    config, saved = tmp_path / "config.toml", tmp_path / "saved"
    config.write_text(f'[upstreams.up]\nvendor = "gemini"\nbase_url = "{upstream.url}"\napi_key = "{KEY}"')
    upstream.play(event("你"), event("好", finishReason="STOP"))
    result = ssegate(
        "probe", "up/m", "--api", "gemini", "--max-tokens", "9", "--config", config, "--save", saved
    )
    assert (result.exit_code, result.stdout.split()[0]) == (0, "你好")
    assert upstream.requests[0].json == {"contents": [ANY], "generationConfig": {"maxOutputTokens": 9}}
    with replaying(saved, "--output", "gemini") as url:
        client = sdk_client(url)
        assert (
            "".join(each.text for each in client.models.generate_content_stream(model="m", contents="?"))
            == "你好"
        )


def test_replay_can_serve_the_normalized_stream_bytewise_and_cut(tmp_path):
    (tmp_path / "raw").write_bytes(HELLO)
    reads = []
    with (
        replaying(
            tmp_path / "raw", "--output", "openai", "--bytewise", "--cut-at", 60, "--stall", 0.01
        ) as url,
        httpx.stream("GET", url, trust_env=False) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        for data in response.iter_raw():
            reads.append(data)
    assert list(map(len, reads)) == [1] * 60
    assert b'"object":"chat.completion.chunk"' in b"".join(reads)
    assert response.headers["content-type"].startswith("text/event-stream")


@pytest.mark.parametrize(
    ("faults", "reads", "is_cut"),
    [
        (Faults(), [(1, b"abc"), (2, b"d"), (3, b"")], False),
        (Faults(stall=10), [(1, b"ab"), (11, b"c"), (12, b"d"), (13, b"")], False),
        (Faults(cut_at=1), [(1, b"a"), (1, b"")], True),
        (Faults(cut_at=1, stall=10), [(1, b"a"), (11, b"")], True),
    ],
)
def test_faults_change_the_schedule_as_asked(faults, reads, is_cut):
    playback = playback_of(parse(captured([(1, b"abc"), (2, b"d")], Ending("clean", 3))), faults)
    assert (list(playback.reads), playback.is_cut) == (reads, is_cut)


def test_a_stream_that_timed_out_hangs_again():
    ending = Ending("stopped", 3, Cause("upstream_network_timeout", ""))
    *_, (end, _) = playback_of(parse(captured([(1, b"a")], ending)), Faults()).reads
    assert end > 86400


def test_probe_without_settings_names_the_option_that_gives_them(ssegate, upstream, config):
    assert "--config" in ssegate("probe", "claude/m").stderr
    two = config(upstream.url, '[upstreams.other]\nvendor = "ollama"')
    result = ssegate("probe", "claude/m", "--config", two)
    assert "Unknown model" in result.stderr and "--config" not in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--save", "new", "--html", "new"],
        ["--save", "new", "--html", "folder/../new"],
        ["--save", "config.toml"],
        ["--request", "request.json", "--html", "request.json"],
    ],
)
def test_probe_writes_over_none_of_its_other_files(ssegate, upstream, config, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    upstream.play(HELLO)
    (tmp_path / "folder").mkdir()
    (tmp_path / "request.json").write_text('{"messages": [{"role": "user", "content": "Hi"}]}')
    result = ssegate("probe", "up/m", "--config", config(upstream.url), *options)
    assert (result.exit_code, upstream.requests) == (2, []) and "would overwrite" in result.stderr


@pytest.mark.parametrize(("file", "page"), [("x", "x"), ("x", "link"), ("x", "hard"), ("-", "x")])
def test_inspect_does_not_write_over_its_stream(tmp_path, file, page):
    (capture := tmp_path / "x").write_bytes(HELLO)
    (tmp_path / "link").symlink_to(capture)
    (tmp_path / "hard").hardlink_to(capture)
    with capture.open() as stdin:
        command = [COMMAND, "inspect", file, "--html", page]
        result = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, stdin=stdin, capture_output=True)
    assert (result.returncode, capture.read_bytes()) == (2, HELLO) and b"would overwrite" in result.stderr
