"""`make bench-bad-hour`: one model on three targets. One hangs, one answers 429 and one is well."""

import asyncio
import math
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import uvloop

from bench import options, replies
from bench.client import Client
from bench.gateways import KEY, LITELLM, MODELS, Launch, Product, litellm_with, ssegate, ssegate_at
from bench.process import hardware, prepare_machine
from bench.results import markdown
from bench.rig import Rig, warmed_up
from bench.upstream import HEAD, RATE_LIMIT
from bench.wire import WIRES

TARGETS = ("hung", "limited", "well")
# All that the hung target sends.
HANGS = {"before-headers": b"", "after-first-event": HEAD + replies.http_chunks(WIRES["openai"].opening)}
SECONDS = 40  # Long enough for a rest of 30 s to end, so that the next trial of the hung target counts.
RATE = 5  # Requests a second: few enough that neither gateway is short of CPU.
THINKING = 0.2  # The well target's own time to first output.
SILENCE = 2  # How long either gateway waits for output before it turns to another target.
PATIENCE = 30  # A client's. After it, the request counts as not answered.


def pooled_ssegate(program: Path, port: int, upstream: str) -> Launch:
    pool = [f"{target}/{MODELS['openai']}" for target in TARGETS]
    settings = f"[aliases.pool]\npool = {pool}\nhedge_after = {SILENCE}\n"
    for target in TARGETS:
        settings += f'[upstreams.{target}]\nvendor = "openai"\n'
        settings += f'base_url = "{upstream}/{target}/v1"\napi_key = "{KEY}"\n'
    return ssegate(program, settings, port, upstream)


def pooled_litellm(port: int, upstream: str) -> Launch:
    """It has no hedging. Instead it drops a silent target, retries, and rests one that failed once."""
    shared = {"model": f"openai/{MODELS['openai']}", "api_key": KEY, "stream_ttft_timeout": SILENCE}
    deployments = [
        {"model_name": "pool", "litellm_params": shared | {"api_base": f"{upstream}/{target}/v1"}}
        for target in TARGETS
    ]
    router = {"num_retries": 3, "enable_weighted_failover": True, "allowed_fails": 0, "cooldown_time": 60}
    return litellm_with({"model_list": deployments, "router_settings": router}, port)


@dataclass(frozen=True)
class Hour:
    waits: list[float]  # For each request, the seconds to its first output. Infinite without a whole answer.
    faulty_calls: int


async def wait_of_one(rig: Rig, delay: float) -> float:
    """Requests come on a schedule, so that a slow gateway gets no fewer. Each is a new conversation."""
    await asyncio.sleep(delay)
    client = await Client.connect(rig.process.port)
    answer = client.ask(rig.question(replies.after_thinking("openai", THINKING)))
    with suppress(TimeoutError):
        await asyncio.wait_for(answer.ended.wait(), PATIENCE)
    client.transport.close()
    return answer.seconds_to_first_output() if answer.is_whole() else math.inf


async def bad_hour(product: Product, hang: str, requests: int) -> Hour:
    print(f"  {product.name}, with a hang {hang.replace('-', ' ')}", file=sys.stderr)
    async with warmed_up(product, "openai") as rig:  # All three are well so far.
        rig.upstream.faults = {b"hung": HANGS[hang], b"limited": RATE_LIMIT}
        waits = await asyncio.gather(*(wait_of_one(rig, number / RATE) for number in range(requests)))
        return Hour(waits, rig.upstream.faulty_calls)


def cells(hours: list[Hour]) -> list[str]:
    waits = sorted(wait for hour in hours for wait in hour.waits)
    answered = sum(map(math.isfinite, waits))
    ranked = (waits[math.ceil(share * len(waits)) - 1] for share in (0.5, 0.99, 1))
    return [
        f"{answered} of {len(waits)} ({answered / len(waits):.1%})",
        *(f"{wait:.2f} s" if math.isfinite(wait) else "no answer" for wait in ranked),
        str(sum(hour.faulty_calls for hour in hours)),
    ]


def main() -> None:
    parser = options.parser("bench-bad-hour", __doc__, runs=1)
    options.add_choice(parser, "--peers", ["litellm"], nargs="*")
    options.add_choice(parser, "--hangs", HANGS)
    args = parser.parse_args()
    products = [replace(ssegate_at(args.program), launch=partial(pooled_ssegate, args.program), model="pool")]
    if args.peers:
        products.append(replace(LITELLM, launch=pooled_litellm, model="pool"))
    versions = [f"{product.name} {product.install()}" for product in products]
    requests = options.scaled(SECONDS * RATE, args.scale)
    prepare_machine(requests)

    rows = []
    for hang in args.hangs:
        for product in products:
            hours = [uvloop.run(bad_hour(product, hang, requests)) for _ in range(args.runs)]
            rows.append([hang.replace("-", " "), product.name, *cells(hours)])
    header = [
        "The hang is",
        "Gateway",
        "Answered",
        "First output, p50",
        "p99",
        "Longest",
        "Calls to bad targets",
    ]
    print(f"\n{markdown(header, rows)}\n")
    print(f"{RATE} requests a second. The well target takes {THINKING} s, and a gateway waits {SILENCE} s.")
    print(f"{', '.join(versions)}.\n{hardware()}.")


if __name__ == "__main__":
    main()
