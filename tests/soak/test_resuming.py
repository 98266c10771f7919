"""Many resumable answers on each store, with clients that leave, and mostly return."""

import asyncio
import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import aiohttp
import psutil
import pytest

from tests.resume.asking import RESPONSES, ROUTES, Question, data_of, events_in, outcome, resuming_gateway
from tests.server.wire import bearer
from tests.support import stores
from tests.support.gateway import wait_for
from tests.support.samples import DONE, chunk
from tests.support.upstream import CUT, Script

ANSWERS = int(os.environ.get("REQUESTS", 20_000)) // 4
ROUNDS = 5
WARM_UP_ROUNDS = 2
AT_ONCE = 50
KEEP = 5
PROBED = {"PYTHONPATH": str(Path(__file__).with_name("probe"))}
# For each kind, its share of the answers.
KINDS = {"returns": 60, "is_cut": 10, "never_returns": 10, "stalls_and_never_returns": 10, "is_cancelled": 10}


def kind_of(number):
    return random.Random(number).choices(list(KINDS), list(KINDS.values()))[0]


def words_of(number):
    return [f"{number}·{place}🌍 " * 50 for place in range(12)]


def respond(request):
    number = int(request.json["model"])
    kind, events = kind_of(number), [chunk(word) for word in words_of(number)]
    steps = [b"".join(events[:4]), 0.05, b"".join(events[4:8]), 0.05, b"".join(events[8:])]
    if kind in ("stalls_and_never_returns", "is_cancelled"):
        return Script([*steps, 600])
    return Script([*steps, CUT if kind == "is_cut" else chunk(finish="stop") + DONE])


async def read(http, question, seen, count=None):
    """Adds that many events to `seen` and leaves, or reads to the end."""
    headers = question.headers(seen[-1] if seen else None)
    async with http.post(question.route, json=question.body, headers=headers, raise_for_status=True) as reply:
        body = b""
        async for piece in reply.content.iter_any():
            body += piece
            if count and body.count(b"\n\n") >= count:
                reply.close()
                break
    seen += list(events_in([body[: body.rindex(b"\n\n") + 2]]))[:count]


async def play(http, number):
    kind, chance, seen = kind_of(number), random.Random(-number), []
    if kind == "is_cancelled":
        await read(http, Question(RESPONSES, model=f"chat/{number}", background=True), seen, 1)
        path = f"{RESPONSES}/{data_of(seen[0])['response']['id']}/cancel"
        async with http.post(path, headers=bearer("one")) as reply:
            assert (await reply.json())["status"] == "cancelled"
        return kind
    question = Question(chance.choice(ROUTES), model=f"chat/{number}")
    for _ in range(chance.randint(1, 3)):
        await read(http, question, seen, chance.randint(1, 3))
    if kind in ("returns", "is_cut"):
        await read(http, question, seen)
        assert outcome(seen) == (
            "".join(words_of(number)),
            "upstream_truncated" if kind == "is_cut" else None,
        )
    return kind


async def play_all(gateway, numbers):
    async def client():
        return [await play(http, number) for number in numbers]

    numbers = iter(numbers)
    async with aiohttp.ClientSession(gateway.url, connector=aiohttp.TCPConnector(limit=0)) as http:
        return [end for ends in await asyncio.gather(*(client() for _ in range(AT_ONCE))) for end in ends]


def traces_of_answers(store):
    """Their keys, or their rows and bytes. A store in memory shows only in the gateway's own size."""
    if isinstance(store, stores.Valkey):
        return sum(len(store.command("KEYS", f"ssegate:{name}*")) for name in ("answer", "body", "key"))
    if isinstance(store, stores.Sqlite):
        query = (
            "SELECT (SELECT count(*) FROM answers) + (SELECT count(*) FROM pieces) + total FROM answer_bytes"
        )
        with closing(sqlite3.connect(store.path, timeout=20)) as database:
            return database.execute(query).fetchone()[0]
    return None


@pytest.mark.parametrize("kind", stores.KINDS)
def test_clients_leave_and_return_and_nothing_is_left_over(upstream, kind, tmp_path):
    upstream.respond = respond
    with (
        stores.a_store(kind, tmp_path) as place,
        resuming_gateway(upstream, place.toml, PROBED, keep=KEEP, unattended=3) as gateway,
    ):
        process = psutil.Process(gateway.process.pid)
        ends, memory, objects, tasks, stored = Counter(), [], [], [], []
        for start in range(ROUNDS):
            ends.update(asyncio.run(play_all(gateway, range(start, ANSWERS, ROUNDS))))
            stored.append(traces_of_answers(place))
            wait_for(lambda: gateway.log.count('"attempts":1') == ends.total())
            time.sleep(KEEP + 1)
            wait_for(lambda: not traces_of_answers(place))
            memory.append(round(process.memory_info().rss / 2**20, 1))
            now = gateway.ask_probe()
            tasks.append(now[0])
            objects.append(now[1])
        print(f"\n{dict(ends)}\nMiB after each round: {memory}\nobjects: {objects}\ntasks: {tasks}")

        assert len(upstream.requests) == ANSWERS and 0 not in stored
        assert '"level":"error"' not in gateway.log
        assert memory[-1] - memory[WARM_UP_ROUNDS - 1] < 4
        assert objects[-1] - objects[WARM_UP_ROUNDS - 1] < 1000
        assert tasks[-1] == tasks[0] < 20
