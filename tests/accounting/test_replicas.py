"""Two replicas of two workers each on real Valkey, and 2,000 requests in bursts."""

import asyncio
import json
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import datetime

import aiohttp
import psutil
import pytest

from tests.server.wire import CHAT, ask, bearer, body, events, is_whole, open_stream, upstream_table
from tests.support.gateway import COMMAND, ENVIRONMENT, Gateway, wait_for
from tests.support.samples import DONE, chunk, sse
from tests.support.stores import Valkey, needs_valkey
from tests.support.upstream import FOR_EVER, Script

pytestmark = needs_valkey

BURSTS, BURST, LIMIT = 20, 100, 1500
MICRO_DOLLARS = 11 * 3 + 7 * 15  # For each answer.
ANSWER = chunk("Hi", finish="stop") + sse({"usage": {"prompt_tokens": 11, "completion_tokens": 7}}) + DONE
SETTINGS = f"""
server = {{ workers = 2, metrics_key = "scraper" }}
prices."main/*" = {{ input = 3, output = 15 }}
clients.team = {{ keys = ["team"], requests_per_minute = {LIMIT}, budget_usd = 100 }}
clients.single = {{ keys = ["single"], max_open_requests = 1 }}
"""


class Cluster(ExitStack):
    def __init__(self, upstream, folder, on_failure):
        super().__init__()
        upstream.respond = lambda request: Script(
            [chunk("First"), FOR_EVER] if request.json["model"] == "endless" else [0.02, ANSWER]
        )
        self._upstream = upstream
        self.store = self.enter_context(Valkey(folder))
        config = SETTINGS + upstream_table("main", upstream.url) + self.store.toml
        self.replicas = [
            self.enter_context(Gateway(f'{config}on_failure = "{on_failure}"')) for _ in range(2)
        ]
        self.alive = list(self.replicas)

    def kill(self, replica):
        self.alive.remove(replica)
        supervisor = psutil.Process(replica.process.pid)
        for process in [supervisor, *supervisor.children()]:
            process.kill()
        self.killed_at = time.time()

    def play(self, trouble=None):
        """How the requests ended. `trouble` gives, by a burst's number, what happens in the middle of it."""

        async def one(http, replica):
            with suppress(aiohttp.ClientError):
                async with http.post(replica.url + CHAT, json=body(), headers=bearer("team")) as response:
                    text = await response.text()
                    return "whole" if is_whole(text) else json.loads(text)["error"]["code"]
            return "broken"

        async def bursts():
            ends = Counter()
            # Each request has its own connection, so that every worker gets some.
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http:
                for number in range(BURSTS):
                    seen = self.admitted
                    burst = asyncio.gather(
                        *(one(http, self.alive[n % len(self.alive)]) for n in range(BURST))
                    )
                    if happen := (trouble or {}).get(number):
                        while self.admitted < seen + BURST / 4 and not burst.done():
                            await asyncio.sleep(0.001)
                        await asyncio.to_thread(happen)
                    ends.update(await burst)
            return ends

        began = time.monotonic()
        ends = asyncio.run(bursts())
        assert time.monotonic() - began < 60, "this machine is too slow to send them all within one minute"
        print(dict(ends))
        return ends

    def restart_of_the_store(self):
        def come_back():
            self.store.start()
            wait_for(lambda: self._count("store_available") == self._count("store_unavailable") > 0)

        return {4: self.store.stop, 6: come_back}

    def _count(self, event):
        return sum(len(events(replica, event)) for replica in self.alive)

    @property
    def admitted(self):
        return sum(b"endless" not in request.body for request in self._upstream.requests)

    def logged(self, replica, until=float("inf")):
        """In millionths of a dollar."""
        return sum(
            round(line.get("cost_usd", 0) * 1e6)
            for line in events(replica, "request")
            if line.get("client") == "team" and datetime.fromisoformat(line["time"]).timestamp() < until
        )

    def report(self):
        command = [
            COMMAND,
            "usage",
            "--json",
            "--by",
            "client",
            "--config",
            self.alive[0].folder / "config.toml",
        ]
        return {row["client"]: row for row in json.loads(subprocess.check_output(command, env=ENVIRONMENT))}

    def spent(self):
        time.sleep(1)  # By then every worker has written its log and its spend.
        answers = [replica.http.get("/v1/usage", headers=bearer("team")).json() for replica in self.alive]
        [spent] = {answer["spent_usd"] for answer in answers}
        return round(spent * 1e6)


def test_they_admit_exactly_the_limit_and_the_spend_is_that_of_the_log(upstream, tmp_path):
    with Cluster(upstream, tmp_path, "allow") as cluster:
        assert cluster.play() == {"whole": LIMIT, "rate_limit_exceeded": BURSTS * BURST - LIMIT}
        assert cluster.admitted == LIMIT
        assert cluster.spent() == sum(map(cluster.logged, cluster.replicas)) == LIMIT * MICRO_DOLLARS
        assert len(cluster.store.command("KEYS", "ssegate:worker:*")) == 4


@pytest.mark.parametrize("on_failure", ["refuse", "allow"])
def test_both_hold_over_a_restart_of_the_store(upstream, tmp_path, on_failure):
    with Cluster(upstream, tmp_path, on_failure) as cluster:
        ends = cluster.play(cluster.restart_of_the_store())
        assert (ends.pop("store_unavailable", 0) > 0) == (on_failure == "refuse")
        assert ends.keys() == {"whole", "rate_limit_exceeded"}
        assert ends["whole"] == cluster.admitted == LIMIT
        assert cluster.spent() == sum(map(cluster.logged, cluster.replicas)) == LIMIT * MICRO_DOLLARS


def test_a_killed_replicas_requests_are_all_charged_and_it_soon_holds_nothing(upstream, tmp_path):
    with Cluster(upstream, tmp_path, "refuse") as cluster:
        doomed, spared = cluster.replicas
        doomed.http.headers.update(bearer("single"))
        with open_stream(doomed, "endless"):
            ends = cluster.play(cluster.restart_of_the_store() | {9: lambda: cluster.kill(doomed)})
        assert 0 < ends["broken"] <= BURST / 2 and ends["rate_limit_exceeded"]
        admitted = cluster.admitted

        def has_room():
            time.sleep(0.5)
            return ask(spared, headers=bearer("single")).status_code == 200

        wait_for(has_room, max(cluster.killed_at + 15 - time.time(), 1))
        time.sleep(max(cluster.killed_at + 15 - time.time(), 0))
        # The store may have admitted requests that the replica did not live to send.
        row = cluster.report()["team"]
        assert admitted <= row["requests"] <= admitted + ends["broken"]
        real = (row["requests"] - row["failed_requests"]) * MICRO_DOLLARS
        assert round((row["spent_usd"] - row["estimated_usd"]) * 1e6) == real
        assert real >= cluster.logged(spared) + cluster.logged(doomed, until=cluster.killed_at - 1)
        print(f"{admitted} admitted, {row['requests']} charged, {row['failed_requests']} by estimate")
