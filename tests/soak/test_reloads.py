"""A hundred reloads under 200 open streams."""

import asyncio
import itertools
import signal
from pathlib import Path
from threading import Event

import aiohttp
import psutil
import pytest

from tests.server.wire import CHAT, bearer, body, events, total, upstream_table
from tests.soak.test_soak import read_stream
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import DONE, chunk
from tests.support.upstream import Script

RELOADS, STREAMS = 100, 200
WARM_UP = 20


def settings(upstream, workers, number):
    """Each has other keys, limits, prices and targets."""
    tables = [upstream_table(name, upstream.url, more=f'api_key = "vendor-{number}"') for name in "ab"]
    return f"""
        server = {{ workers = {workers}, public_metrics = true }}
        store.path = "ssegate.db"
        prices."a/*" = {{ input = {number}, output = 1 }}
        clients.team = {{ keys = ["key-{number}"], max_open_requests = {1000 + number} }}
        aliases.short = {{ pool = ["a/short", "b/short"], weights = [1, {number + 1}] }}
        {"".join(tables)}
    """


class Footprint:
    def __init__(self, gateway):
        supervisor = psutil.Process(gateway.process.pid)
        processes = [supervisor, *supervisor.children()]
        self.mib = round(sum(process.memory_info().rss for process in processes) / 2**20, 1)
        self.sockets = sum(len(process.net_connections()) for process in processes)
        self.files = sum(process.num_fds() for process in processes) - self.sockets
        self.tasks, self.objects = map(
            sum, zip(*map(gateway.ask_probe, processes[1:] or processes), strict=True)
        )


@pytest.mark.parametrize("workers", [1, 2])
def test_no_stream_is_cut_and_nothing_is_left_over(upstream, workers):
    is_over, sent = Event(), {}

    def respond(request):
        def steps():
            words = sent[request.json["model"]] = []
            for number in itertools.count():
                words.append(f"{number} ")
                yield chunk(words[-1])
                if is_over.is_set() or request.json["model"] == "short":
                    break
                yield 0.5
            yield chunk(finish="stop") + DONE

        return Script(steps())

    upstream.respond = respond
    probe = {"PYTHONPATH": str(Path(__file__).with_name("probe"))}

    def reload(number):
        (gateway.folder / "config.toml").write_text(settings(upstream, workers, number))
        gateway.process.send_signal(signal.SIGHUP)
        wait_for(lambda: len(events(gateway, "reloaded")) >= number)

    async def begin(http, model, number):
        """With the key of that reload, in whichever worker takes it. One may be a moment behind."""
        async with asyncio.timeout(5):
            while True:
                response = await http.post(CHAT, json=body(model), headers=bearer(f"key-{number}"))
                if response.status != 401:
                    return response
                response.close()

    async def play():
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        async with aiohttp.ClientSession(gateway.url, connector=connector) as http:
            streams = [await begin(http, f"a/{name}", 0) for name in range(STREAMS)]
            footprints = []
            for number in range(1, RELOADS + 1):
                await asyncio.to_thread(reload, number)
                for _ in range(4):  # So that these settings are put to use.
                    assert read_stream(await (await begin(http, "short", number)).text()) == ("0 ", None)
                    assert upstream.requests[-1].headers["authorization"] == f"Bearer vendor-{number}"
                if number % WARM_UP == 0:
                    footprints.append(await asyncio.to_thread(Footprint, gateway))
            assert total(gateway, "ssegate_open_streams") == STREAMS
            is_over.set()
            return footprints, [read_stream(await stream.text()) for stream in streams]

    with Gateway(settings(upstream, workers, 0), probe) as gateway:
        gateway.http.headers["connection"] = "close"
        footprints, answers = asyncio.run(play())
        print("", *map(vars, footprints), sep="\n")
        assert answers == [("".join(sent[str(name)]), None) for name in range(STREAMS)]
        assert '"level":"error"' not in gateway.log

        first, last = footprints[0], footprints[-1]
        assert last.mib - first.mib < 2 * workers
        assert last.objects - first.objects < 1000 * workers
        assert last.tasks - first.tasks < 5
        assert last.sockets - first.sockets < 5
        assert last.files <= first.files + 2
        # Idle connections to the upstream are kept for a while. Then each worker has only the listener.
        supervisor = psutil.Process(gateway.process.pid)
        everyone = [supervisor, *supervisor.children()]
        wait_for(lambda: all(len(process.net_connections()) == 1 for process in everyone), 60)
