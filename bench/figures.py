"""The five figures, and the load behind each. `scale` shrinks the number of streams or requests."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bench import replies
from bench.client import Client
from bench.rig import History, Rig

PACED_STREAMS, PACED_EVENTS = 100, 250
BURST_EVENTS = 2000
HELD_STREAMS, HELD_BATCH = 5000, 50


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def held_streams(scale: float) -> int:
    return scaled(HELD_STREAMS // HELD_BATCH, scale) * HELD_BATCH


async def paced(rig: Rig, protocol: str, scale: float) -> float:
    question = rig.question(replies.paced(protocol, PACED_EVENTS))
    seconds = await rig.cpu_seconds_per_answer(question, clients=scaled(PACED_STREAMS, scale), ramp=1)
    return seconds / PACED_EVENTS * 1e6


async def burst(rig: Rig, protocol: str, scale: float) -> float:
    question = rig.question(replies.burst(protocol, BURST_EVENTS))
    seconds = await rig.cpu_seconds_per_answer(question, clients=4, rounds=scaled(12, scale))
    return seconds / BURST_EVENTS * 1e6


async def small(rig: Rig, protocol: str, scale: float) -> float:
    question = rig.question(replies.burst(protocol, 5))
    return await rig.cpu_seconds_per_answer(question, clients=16, rounds=scaled(100, scale)) * 1e3


async def large(rig: Rig, protocol: str, scale: float) -> float:
    text = "some earlier words, " * 50
    turn = [{"role": role, "content": text} for role in ("user", "assistant")]
    question = rig.question(replies.burst(protocol, 5), History(turn * 100, len(text) * 200))
    return await rig.cpu_seconds_per_answer(question, clients=4, rounds=scaled(100, scale)) * 1e3


async def held(rig: Rig, protocol: str, scale: float) -> float:
    release = asyncio.Event()
    question = rig.question(replies.held(protocol, release))
    first_word, before = replies.words(1)[0], rig.process.memory_bytes()
    clients, answers = [], []
    for _ in range(held_streams(scale) // HELD_BATCH):
        batch = [await Client.connect(rig.process.port) for _ in range(HELD_BATCH)]
        clients += batch
        answers += [client.ask(question) for client in batch]
        for answer in answers[-HELD_BATCH:]:
            while not answer.ended.is_set() and first_word not in answer.body:
                await asyncio.sleep(0.005)
    grown = rig.process.memory_bytes() - before

    release.set()
    for client, answer in zip(clients, answers, strict=True):
        await answer.ended.wait()
        client.transport.close()
    rig.check(answers)
    return grown / len(answers) / 1024


@dataclass(frozen=True)
class Figure:
    title: str
    unit: str
    measure: Callable[[Rig, str, float], Awaitable[float]]


FIGURES = {
    "paced": Figure("CPU per paced event", "µs", paced),
    "burst": Figure("CPU per burst event", "µs", burst),
    "small": Figure("CPU per small request", "ms", small),
    "large": Figure("CPU per 200 KB request", "ms", large),
    "held": Figure("Memory per held stream", "KiB", held),
}
