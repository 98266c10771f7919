"""The figures, and the load behind each."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bench import replies
from bench.client import Client
from bench.rig import History, Rig

PACED_EVENTS = 250
BURST_EVENTS = 2000
OPENING_AT_ONCE = 50
IDLE_CONNECTIONS = 100  # The most that the earlier figures leave in a gateway's pool.


async def paced(rig: Rig, protocol: str, streams: int) -> float:
    question = rig.question(replies.paced(protocol, PACED_EVENTS))
    return await rig.cpu_seconds_per_answer(question, streams, clients=streams, ramp=1) / PACED_EVENTS * 1e6


async def burst(rig: Rig, protocol: str, answers: int) -> float:
    question = rig.question(replies.burst(protocol, BURST_EVENTS))
    return await rig.cpu_seconds_per_answer(question, answers, clients=4) / BURST_EVENTS * 1e6


async def small(rig: Rig, protocol: str, requests: int) -> float:
    question = rig.question(replies.burst(protocol, 5))
    return await rig.cpu_seconds_per_answer(question, requests, clients=16) * 1e3


async def large(rig: Rig, protocol: str, requests: int) -> float:
    text = "some earlier words, " * 50
    turn = [{"role": role, "content": text} for role in ("user", "assistant")]
    question = rig.question(replies.burst(protocol, 5), History(turn * 100, len(text) * 200))
    return await rig.cpu_seconds_per_answer(question, requests, clients=4) * 1e3


async def opened(rig: Rig, protocol: str, streams: int) -> float:
    """No stream ends meanwhile, so each needs a new connection on both sides."""
    async with held_open(rig, protocol, IDLE_CONNECTIONS):
        before = rig.process.cpu_seconds()
        async with held_open(rig, protocol, streams):
            return (rig.process.cpu_seconds() - before) / streams * 1e3


async def held(rig: Rig, protocol: str, streams: int) -> float:
    before = rig.process.memory_bytes()
    async with held_open(rig, protocol, streams):
        growth = rig.process.memory_bytes() - before
    rig.upstream.hang_up()
    return growth / streams / 1024


@asynccontextmanager
async def held_open(rig: Rig, protocol: str, streams: int) -> AsyncIterator[None]:
    """Each stream has had its first word, and waits for the rest."""
    release = asyncio.Event()
    question = rig.question(replies.held(protocol, release))
    [first_word] = replies.words(1)
    clients, answers = [], []
    while left := streams - len(clients):
        batch = [await Client.connect(rig.process.port) for _ in range(min(left, OPENING_AT_ONCE))]
        clients += batch
        answers += [client.ask(question) for client in batch]
        for answer in answers[-len(batch) :]:
            while not answer.ended.is_set() and first_word not in answer.body:
                await asyncio.sleep(0.005)
    yield
    release.set()
    for client, answer in zip(clients, answers, strict=True):
        await answer.ended.wait()
        client.transport.close()
    rig.check(answers)


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    measure: Callable[[Rig, str, int], Awaitable[float]]
    load: int
    load_unit: str
    turns: int = 1  # The load is cut into this many parts, and the gateways take turns at them.

    async def in_turns(self, rigs: Sequence[Rig], protocol: str, loads: Sequence[int]) -> list[float]:
        """A shared host changes its speed within seconds. In short turns, each change falls on all alike."""
        turns = min(self.turns, *loads)
        sums = [0.0] * len(rigs)
        for _ in range(turns):
            for at, (rig, load) in enumerate(zip(rigs, loads, strict=True)):
                sums[at] += await self.measure(rig, protocol, load // turns)
        return [total / turns for total in sums]


FIGURES = {
    "paced": Figure("CPU per paced event", "µs", paced, 100, "paced streams"),
    "burst": Figure("CPU per burst event", "µs", burst, 96, "bursts", turns=12),
    "small": Figure("CPU per small request", "ms", small, 4800, "small requests", turns=12),
    "large": Figure("CPU per 200 KB request", "ms", large, 720, "large requests", turns=12),
    "open": Figure("CPU to open a stream", "ms", opened, 500, "opened streams"),
    "held": Figure("Memory per held stream", "KiB", held, 5000, "held streams"),
}
