"""Many requests, with every kind of trouble mixed in, through one gateway."""

import asyncio
import json
import os
from collections import Counter
from pathlib import Path

import aiohttp
import psutil

from tests.server.wire import CHAT, body, connect, raw_request, total, upstream_table
from tests.soak.mix import Case
from tests.support.gateway import Gateway, wait_for

REQUESTS = int(os.environ.get("REQUESTS", 20_000))
ROUNDS = 10
WARM_UP_ROUNDS = 2
AT_ONCE = 100
TIMES = """
[stream]
network_timeout = 2
content_timeout = 3
keepalive_interval = 0.5
heartbeat_interval = 1
"""


def read_stream(text):
    """The text, and the error's code. Asserts that the stream ends in just one of the two ways."""
    *frames, last = [frame.removeprefix("data: ") for frame in text.split("\n\n") if frame.startswith("data")]
    choices = [json.loads(frame)["choices"][0] for frame in frames]
    finishes = [choice["finish_reason"] for choice in choices if choice["finish_reason"]]
    assert finishes == (["stop"] if last == "[DONE]" else [])
    error = None if finishes else json.loads(last)["error"]["code"]
    return "".join(choice["delta"].get("content") or "" for choice in choices), error


async def play(gateway, http, case):
    """How the case ended."""
    model = f"{case.upstream}/{case.number}"
    if case.kind == "client_leaves_at_once":
        with connect(gateway) as connection:
            request = raw_request(model=model)
            connection.sendall(request if case.is_streamed else request[:-5])
            await asyncio.sleep(case.number % 5 * 0.01)
        return "client left"
    async with http.post(CHAT, json=body(model, stream=case.is_streamed)) as response:
        if case.kind == "client_leaves":
            await response.content.readany()
            response.close()
            return "client left"
        if response.status != 200:
            text, error = "", (await response.json())["error"]["code"]
        elif case.is_streamed:
            text, error = read_stream(await response.text())
        else:
            text, error = (await response.json())["choices"][0]["message"]["content"], None
    assert error == case.error, f"{case} ({case.kind})"
    whole = "".join(case.words)
    assert whole.startswith(text) if error else text == whole, f"{case} ({case.kind})"
    return error or "whole"


async def play_all(gateway, numbers):
    async def client():
        return [await play(gateway, http, Case(number)) for number in numbers]

    numbers = iter(numbers)
    async with aiohttp.ClientSession(gateway.url, connector=aiohttp.TCPConnector(limit=0)) as http:
        return [end for ends in await asyncio.gather(*(client() for _ in range(AT_ONCE))) for end in ends]


def test_every_answer_is_whole_or_flagged_and_nothing_is_left_over(upstream):
    tried = set()

    def respond(request):
        number = int(request.json["model"])
        is_retry = number in tried
        tried.add(number)
        return Case(number).script(is_retry)

    upstream.respond = respond
    config = (
        TIMES + upstream_table("chat", upstream.url) + upstream_table("claude", upstream.url, "anthropic")
    )
    with Gateway(config, {"PYTHONPATH": str(Path(__file__).with_name("probe"))}) as gateway:
        process = psutil.Process(gateway.process.pid)
        gateway.http.headers["connection"] = "close"
        total(gateway, "ssegate_open_streams")
        wait_for(lambda: len(process.net_connections()) == 1)
        idle_tasks, _ = gateway.ask_probe()

        ends, memory, objects = Counter(), [], []
        for start in range(ROUNDS):
            ends.update(asyncio.run(play_all(gateway, range(start, REQUESTS, ROUNDS))))
            wait_for(lambda: gateway.ask_probe()[0] == idle_tasks)
            memory.append(round(process.memory_info().rss / 2**20, 1))
            objects.append(gateway.ask_probe()[1])
        print(f"\n{dict(ends)}\nMiB after each round: {memory}\nobjects after each round: {objects}")

        assert total(gateway, "ssegate_requests_total") == REQUESTS
        assert total(gateway, "ssegate_requests_total", outcome="ok") == ends["whole"]
        assert total(gateway, "ssegate_open_streams") == 0
        # Idle connections to the upstream are kept for a while. Then only the listener is left.
        wait_for(lambda: len(process.net_connections()) == 1, 60)
        assert '"level":"error"' not in gateway.log
        assert memory[-1] - memory[WARM_UP_ROUNDS - 1] < 4
        assert gateway.ask_probe()[1] - objects[WARM_UP_ROUNDS - 1] < 1000
