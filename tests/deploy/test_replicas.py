"""Two replicas with deploy/config.toml behind nginx with deploy/nginx.conf, as OpenAI's SDK sees them."""

import asyncio
import grp
import itertools
import json
import os
import pwd
import re
from collections import Counter
from contextlib import ExitStack
from threading import Event

import httpx
import openai
import pytest

from tests.deploy.tools import DEPLOY, accepts, free_port, running
from tests.server.wire import CHAT, bearer, body, total
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import (
    DONE,
    HI,
    WEATHER,
    anthropic_block,
    anthropic_message,
    anthropic_stream,
    chunk,
)
from tests.support.upstream import Script

STREAMS = 200
WORDS = [f"{number} " for number in range(16)]
# Under root, nginx would look for a group `nobody`, which Debian lacks.
NGINX_USER = f"user {pwd.getpwuid(os.geteuid()).pw_name} {grp.getgrgid(os.getegid()).gr_name};"
NGINX_CONF = """
    daemon off; master_process off; pid nginx.pid; error_log stderr crit;
    events { worker_connections 2048; }
    http {
        access_log off;
        client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
        scgi_temp_path tmp; uwsgi_temp_path tmp;
        include ssegate.conf;
    }
"""


class Cluster(ExitStack):
    def __init__(self, upstream, folder):
        super().__init__()
        self.keys = {"TEAM_KEYS": "client-old", "VENDOR_KEY": "vendor-old"}
        self._upstream, self._folder = upstream, folder
        self._ports = [free_port(), free_port()]

    def start(self):
        self.replicas = [self._start(port) for port in self._ports]
        ports, port = iter(self._ports), free_port()
        snippet = (DEPLOY / "nginx.conf").read_text()
        snippet = re.sub(r"server \S+:8080", lambda _: f"server 127.0.0.1:{next(ports)}", snippet)
        (self._folder / "ssegate.conf").write_text(snippet.replace("listen 8080", f"listen 127.0.0.1:{port}"))
        (conf := self._folder / "nginx.conf").write_text(NGINX_USER + NGINX_CONF)
        self.enter_context(running(os.environ["NGINX_BINARY"], "-p", conf.parent, "-c", conf, "-e", "stderr"))
        wait_for(lambda: accepts(port))
        self.url = f"http://127.0.0.1:{port}"

    def _start(self, port):
        config = (DEPLOY / "config.toml").read_text()
        for name, vendor in {"main": "openai-compatible", "claude": "anthropic"}.items():
            config += f'[upstreams.{name}]\nvendor = "{vendor}"\nbase_url = "{self._upstream.url}"\n'
            config += 'api_key_env = "VENDOR_KEY"\n'
        env = self.keys | {"SSEGATE_SERVER__PORT": str(port), "SSEGATE_SERVER__PUBLIC_METRICS": "true"}
        return self.enter_context(Gateway(config, env))

    def restart_in_turn(self):
        for number, replica in enumerate(self.replicas):
            wait_for(lambda: sum(self.open_streams()) >= STREAMS * 0.9 and min(self.open_streams()) >= 10, 60)
            replica.process.terminate()
            assert replica.process.wait(60) == 0
            self.replicas[number] = self._start(self._ports[number])

    def open_streams(self):
        return [total(replica, "ssegate_open_streams") for replica in self.replicas]

    def client(self):
        """It makes no retries, which would hide a lost request."""
        http = openai.DefaultAsyncHttpxClient(trust_env=False)
        return openai.AsyncOpenAI(
            base_url=f"{self.url}/v1", api_key="client-old", max_retries=0, timeout=120, http_client=http
        )


@pytest.fixture
def cluster(upstream, tmp_path):
    with Cluster(upstream, tmp_path) as cluster:
        cluster.start()
        yield cluster


async def read(stream):
    """Text alone, as a careless client reads it: only an exception tells it that something is missing."""
    return "".join([event.choices[0].delta.content or "" async for event in stream])


def test_restarts_in_turn_rotate_a_client_key_and_a_vendor_key_and_no_answer_is_cut_or_lost(
    cluster, upstream
):
    # Eight seconds an answer, which outlasts `shutdown_delay`.
    steps = [*itertools.chain(*((chunk(word), 0.5) for word in WORDS)), chunk(finish="stop") + DONE]
    upstream.play(*steps)
    answers, is_over = [], Event()

    async def keep_asking(client, delay):
        await asyncio.sleep(delay)
        while not is_over.is_set():
            answers.append(
                await read(await client.chat.completions.create(model="main/m", messages=HI, stream=True))
            )

    def rotate(client):
        try:
            cluster.keys = {"TEAM_KEYS": "client-old,client-new", "VENDOR_KEY": "vendor-new"}
            cluster.restart_in_turn()
            client.api_key, with_old_key = "client-new", len(upstream.requests)
            cluster.keys["TEAM_KEYS"] = "client-new"
            cluster.restart_in_turn()
            return with_old_key
        finally:
            is_over.set()

    async def play():
        async with cluster.client() as client:
            asking = [keep_asking(client, 8 * number / STREAMS) for number in range(STREAMS)]
            return await asyncio.gather(asyncio.to_thread(rotate, client), *asking)

    with_old_key, *_ = asyncio.run(play())
    assert answers == ["".join(WORDS)] * len(upstream.requests)
    vendor_keys = [request.headers["authorization"] for request in upstream.requests]
    assert (vendor_keys[0], set(vendor_keys[with_old_key:])) == ("Bearer vendor-old", {"Bearer vendor-new"})
    assert (
        httpx.get(f"{cluster.url}/v1/models", headers=bearer("client-old"), trust_env=False).status_code
        == 401
    )
    print(f"{len(answers)} answers, all whole")


def test_when_a_replica_is_killed_each_of_its_streams_fails_and_the_others_are_whole(cluster, upstream):
    upstream.play(chunk("First"), go_on := Event(), chunk(" and last", finish="stop") + DONE)

    async def play():
        async with cluster.client() as client:
            create = client.chat.completions.create
            streams = await asyncio.gather(
                *(create(model="main/m", messages=HI, stream=True) for _ in range(STREAMS))
            )
            held = cluster.open_streams()
            unstreamed = asyncio.gather(*(create(model="main/m", messages=HI) for _ in range(10)))
            await asyncio.to_thread(wait_for, lambda: len(upstream.requests) == STREAMS + 10)
            cluster.replicas[0].process.kill()
            cluster.replicas[0].process.wait()
            go_on.set()
            return held, await asyncio.gather(*map(read, streams), return_exceptions=True), await unstreamed

    (doomed, spared), outcomes, unstreamed = asyncio.run(play())
    assert min(doomed, spared) > 0
    assert [outcome for outcome in outcomes if isinstance(outcome, str)] == ["First and last"] * int(spared)
    assert sum(isinstance(outcome, Exception) for outcome in outcomes) == doomed
    # These had been sent nothing, so nginx asked the other replica.
    assert [answer.choices[0].message.content for answer in unstreamed] == ["First and last"] * 10
    assert len(upstream.requests) > STREAMS + 10
    print(Counter(map(repr, outcomes)))


def test_a_tool_loop_works_with_each_turn_on_another_replica(cluster, upstream):
    thought = {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnbmVk"}
    thinking = anthropic_block(
        0,
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": thought["thinking"]},
        {"type": "signature_delta", "signature": thought["signature"]},
    )
    call = anthropic_block(
        1,
        {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {}},
        {"type": "input_json_delta", "partial_json": '{"city": "Oslo"}'},
    )
    upstream.play(anthropic_message(thinking, call, stop="tool_use"))
    upstream.play(anthropic_stream(["Sunny."]))

    async def loop():
        async with cluster.client() as client:
            usual = {"model": "claude/claude-sonnet-4-5", "tools": [WEATHER], "reasoning_effort": "low"}
            first = await client.chat.completions.create(messages=HI, **usual)
            [asked] = first.choices[0].message.tool_calls
            history = [
                {"role": "assistant", "tool_calls": [asked.model_dump()]},
                {"role": "tool", "tool_call_id": asked.id, "content": "20 °C"},
            ]
            return first, await client.chat.completions.create(messages=HI + history, **usual)

    turns = asyncio.run(loop())
    assert turns[1].choices[0].message.content == "Sunny."
    for replica, turn in zip(cluster.replicas, turns, strict=True):
        assert replica.log_line(turn._request_id)["client"] == "team"
    _, replayed, result = (message["content"] for message in upstream.requests[1].json["messages"])
    assert (replayed[0], replayed[1]["id"], result[0]["tool_use_id"]) == (thought, "toolu_1", "toolu_1")


def test_nginx_passes_large_requests_and_words_its_own_errors_as_json(cluster, upstream):
    upstream.respond = lambda _: Script([chunk("Hi", finish="stop") + DONE])
    with httpx.Client(
        base_url=cluster.url, headers=bearer("client-old"), timeout=60, trust_env=False
    ) as http:

        def post(size):
            response = http.post(CHAT, content=json.dumps({"model": "main/m", "messages": HI}).ljust(size))
            return response.status_code, response.json().get("error", {}).get("code")

        assert post(2**26) == (200, None)
        assert post(2**26 + 1) == (413, "request_too_large")
        assert http.get("/metrics").status_code == 404
        assert http.post(CHAT, json=body("main/m")).headers["x-accel-buffering"] == "no"
        for replica in cluster.replicas:
            replica.process.kill()
            replica.process.wait()
        assert post(0) == (502, "gateway_unreachable")


def test_nginx_passes_nothing_under_admin_on(cluster):
    for path in ("/admin", "/admin/api/keys", "/%61dmin/", "//admin/"):
        response = httpx.get(cluster.url + path, trust_env=False)
        assert response.status_code == 404 and "<center>nginx" in response.text
