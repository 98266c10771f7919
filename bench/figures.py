"""The five figures, and the load behind each."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bench import replies
from bench.client import Client
from bench.rig import History, Rig

PACED_EVENTS = 250
BURST_EVENTS = 2000
OPENING_AT_ONCE = 50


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


async def held(rig: Rig, protocol: str, streams: int) -> float:
    release = asyncio.Event()
    question = rig.question(replies.held(protocol, release))
    [first_word] = replies.words(1)
    before = rig.process.memory_bytes()
    clients, answers = [], []
    while left := streams - len(clients):
        batch = [await Client.connect(rig.process.port) for _ in range(min(left, OPENING_AT_ONCE))]
        clients += batch
        answers += [client.ask(question) for client in batch]
        for answer in answers[-len(batch) :]:
            while not answer.ended.is_set() and first_word not in answer.body:
                await asyncio.sleep(0.005)
    grown = rig.process.memory_bytes() - before

    release.set()
    for client, answer in zip(clients, answers, strict=True):
        await answer.ended.wait()
        client.transport.close()
    rig.check(answers)
    return grown / streams / 1024


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    measure: Callable[[Rig, str, int], Awaitable[float]]
    load: int
    load_unit: str


FIGURES = {
    "paced": Figure("CPU per paced event", "µs", paced, 100, "paced streams"),
    "burst": Figure("CPU per burst event", "µs", burst, 48, "bursts"),
    "small": Figure("CPU per small request", "ms", small, 1600, "small requests"),
    "large": Figure("CPU per 200 KB request", "ms", large, 400, "large requests"),
    "held": Figure("Memory per held stream", "KiB", held, 5000, "held streams"),
}
