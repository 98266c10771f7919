"""`make bench-growth`: ssegate's cost at ten times the input, and what that input does to other streams."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles

import uvloop

from bench import conversations, options, replies
from bench.cases import CASES, Case
from bench.figures import PACED_EVENTS
from bench.gateways import Product, ssegate_at
from bench.process import hardware, prepare_machine
from bench.results import markdown, number
from bench.rig import warmed_up

FACTOR = 10
ORDINARY_STREAMS = 50


async def cost(product: Product, case: Case, size: int) -> tuple[float, float]:
    """Of one request: CPU in ms, and how many MiB the gateway's memory rose at its peak."""
    reply = case.reply(size)
    async with warmed_up(product, reply.protocol, case.api) as rig:
        question = rig.question(reply, case.history(size))
        rig.process.reset_peak_memory()
        before = rig.process.memory_bytes()
        seconds = await rig.cpu_seconds_per_answer(question)
        return seconds * 1e3, max(0, rig.process.peak_memory_bytes() - before) / 2**20


async def delays(
    product: Product, streams: int, case: Case | None = None, size: int = 0
) -> tuple[float, float, float]:
    """Of ordinary streams, in ms: median, p99 and longest. One more client asks for `case` all the while."""
    async with warmed_up(product, "openai") as rig:
        huge = case and replace(rig, api=case.api).question(case.reply(size), case.history(size))
        paced = rig.question(replies.paced("openai", PACED_EVENTS))
        ordinary = asyncio.create_task(rig.ask(paced, streams, clients=streams, ramp=1))
        others = []
        while huge and not ordinary.done():
            others += await rig.ask(huge)
        answers = await ordinary
        rig.check([*answers, *others])
    return spread([delay for answer in answers for delay in answer.delays_ms()])


def spread(waits: list[float]) -> tuple[float, float, float]:
    return median(waits), quantiles(waits, n=100, method="inclusive")[98], max(waits)


def medians(runs: list[tuple[float, ...]]) -> list[float]:
    return [median(column) for column in zip(*runs, strict=True)]


def cost_table(product: Product, cases: list[tuple[Case, int]], runs: int) -> str:
    rows = []
    for case, size in cases:
        print(f"  Cost: {case.title}", file=sys.stderr)
        samples = [
            (*uvloop.run(cost(product, case, size)), *uvloop.run(cost(product, case, size * FACTOR)))
            for _ in range(runs)
        ]
        cpu, memory, large_cpu, large_memory = medians(samples)
        times = [f"{number(cpu)} ms", f"{number(large_cpu)} ms", f"{large_cpu / cpu:.1f}x"]
        rows.append([case.title, f"{size:,}", *times, f"{memory:.1f} MiB", f"{large_memory:.1f} MiB"])
    larger = f"at {FACTOR}x"
    return markdown(["Input", "Size", "CPU", larger, "Growth", "Peak memory", larger], rows)


def delay_table(product: Product, cases: list[tuple[Case, int]], runs: int, streams: int) -> str:
    rows = []
    for case, size in [(None, 0), *cases]:
        title = f"{case.title}: {size * FACTOR:,}" if case else "Nothing"
        print(f"  Delay beside: {title}", file=sys.stderr)
        samples = [uvloop.run(delays(product, streams, case, size * FACTOR)) for _ in range(runs)]
        rows.append([title, *(f"{number(delay)} ms" for delay in medians(samples))])
    return markdown([f"Delay of {streams} paced streams, beside", "Median", "p99", "Longest"], rows)


def conversation_table(program: Path, turns: int, runs: int, streams: int) -> str:
    def figures(length: int) -> tuple[float, ...]:
        stored, seconds, waits = uvloop.run(conversations.measure(program, length, streams))
        return stored / 1024, seconds * 1e3, *spread(waits)

    print("  A stored conversation", file=sys.stderr)
    small, large = (medians([figures(length) for _ in range(runs)]) for length in (turns, turns * FACTOR))
    beside = [f"Delay of {streams} paced streams beside it: {name}" for name in ("median", "p99", "longest")]
    titles = [("Stored", "KiB"), ("CPU for the next turn", "ms"), *((title, "ms") for title in beside)]
    rows = [
        [title, f"{number(short)} {unit}", f"{number(long)} {unit}", f"{long / short:.1f}x"]
        for (title, unit), short, long in zip(titles, small, large, strict=True)
    ]
    return markdown(
        ["A stored conversation", f"{turns:,} turns", f"{turns * FACTOR:,} turns", "Growth"], rows
    )


def main() -> None:
    parser = options.parser("bench-growth", __doc__)
    options.add_choice(parser, "--cases", CASES)
    options.add_choice(parser, "--tables", ["cost", "delay", "conversation"])
    args = parser.parse_args()
    product = ssegate_at(args.program)
    cases = [(CASES[name], options.scaled(CASES[name].usual_size, args.scale)) for name in args.cases]
    streams = options.scaled(ORDINARY_STREAMS, args.scale)
    prepare_machine(streams)

    if "cost" in args.tables:
        print(f"\n{cost_table(product, cases, args.runs)}\n")
    if "delay" in args.tables:
        print(f"\n{delay_table(product, cases, args.runs, streams)}\n")
    if "conversation" in args.tables:
        turns = options.scaled(conversations.USUAL_TURNS, args.scale)
        print(f"\n{conversation_table(args.program, turns, args.runs, streams)}\n")
    print(f"Medians of {args.runs} runs, each on a fresh process.")
    print(f"ssegate {product.install()}.\n{hardware()}.")


if __name__ == "__main__":
    main()
