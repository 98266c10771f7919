"""`make bench-features`: what each optional feature costs, as a multiple of the same load without it."""

import asyncio
import shutil
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import uvloop

from bench import console, options
from bench.apis import CHAT, GEMINI, MESSAGES, Api
from bench.figures import FIGURES
from bench.gateways import KEY, MODELS, Launch, Product, ssegate_at
from bench.process import CORES, hardware, prepare_machine, running
from bench.results import compared, markdown, number
from bench.rig import Rig, warmed_up

VALKEY_SERVER = shutil.which("valkey-server") or shutil.which("redis-server")
SQLITE = '[store]\npath = "ssegate.db"\n'
ON_VALKEY = '[store]\nurl = "redis://127.0.0.1:{valkey_port}"\n'
FULL_STORE = "{full_store}"  # SQLite, with the keys and the history that `console` fills it with.
RESUME = "[resume]\nkeep = 300\n"
# Every limit is on, and none is reached.
LIMITS = f"""
[clients.bench]
keys = ["{KEY}"]
requests_per_minute = 10_000_000
tokens_per_minute = 1_000_000_000
max_open_requests = 1000
budget_usd = 1_000_000
"""


@dataclass(frozen=True)
class Variant:
    title: str
    figure: str
    settings: str = ""
    logged: str = ""  # A field that shows in the log that the feature was at work.
    without: "Variant | None" = None  # What it is compared with, if not the plain gateway.
    api: Api = CHAT


PLAIN = {figure: Variant("Plain", figure) for figure in ("paced", "small")}
KEY_IN_SETTINGS = Variant("A key in the settings", "small", LIMITS + FULL_STORE)
WITH_HISTORY = f'admin_key = "{console.ADMIN_KEY}"\n{LIMITS}{FULL_STORE}history = {console.SIZE}\n'
TOOL = {"type": "function", "function": {"name": "save", "parameters": {"type": "object"}}}
WITH_TOOLS = replace(CHAT, fields=CHAT.fields | {"tools": [TOOL]})
FEATURES = {
    "leaks": Variant(
        "Looking for leaked calls, with a tool on offer",
        "paced",
        '[stream]\nleaked_calls = "error"\n',  # The default on an open-model upstream, which these are not.
        without=Variant("A tool on offer", "paced", '[stream]\nleaked_calls = "text"\n', api=WITH_TOOLS),
        api=WITH_TOOLS,
    ),
    "messages": Variant("Messages, not Chat Completions", "paced", logged="/v1/messages", api=MESSAGES),
    "gemini": Variant("Gemini's API, not Chat Completions", "paced", logged="GenerateContent", api=GEMINI),
    "limits": Variant("Limits and cost, on SQLite", "small", LIMITS + SQLITE, logged="cost_usd"),
    "issued-key": Variant(
        "An issued key with limits, not one in the settings",
        "small",
        LIMITS.replace(f'keys = ["{KEY}"]', "") + FULL_STORE,
        logged='"key":"bench"',
        without=KEY_IN_SETTINGS,
    ),
    "history": Variant("The history, on SQLite", "small", WITH_HISTORY, without=KEY_IN_SETTINGS),
    "resume-memory": Variant("Resumable, in memory", "paced", RESUME),
    "resume-sqlite": Variant("Resumable, on SQLite", "paced", RESUME + SQLITE),
    "resume-valkey": Variant("Resumable, on Valkey", "paced", RESUME + ON_VALKEY),
}


def valkey(port: int, _: str) -> Launch:
    if not VALKEY_SERVER:
        raise SystemExit("resume-valkey needs valkey-server or redis-server on the PATH. See --features.")
    return Launch([VALKEY_SERVER, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], {})


@asynccontextmanager
async def rig_for(variant: Variant, protocol: str, program: Path, full_store: str) -> AsyncIterator[Rig]:
    settings = variant.settings.replace(FULL_STORE, full_store)
    with ExitStack() as stack:
        if ON_VALKEY in settings:  # It shares the load's core, as it would not share a gateway's machine.
            store = stack.enter_context(running(Product("Valkey", valkey, str), "", core=CORES[-1]))
            settings = settings.format(valkey_port=store.port)
        product = ssegate_at(program, settings=settings)
        async with warmed_up(product, protocol, variant.api, is_resumable=RESUME in settings) as rig:
            yield rig
            if variant.logged not in rig.process.log.read_text():
                raise SystemExit(f"{variant.title}: the log has no `{variant.logged}`, so it was off.")


async def measure(feature: Variant, protocol: str, args: Namespace, full_store: str) -> list[list[float]]:
    """For each run, the figure with the feature and without it. Both gateways are up all the while."""
    figure = FIGURES[feature.figure]
    load = options.scaled(figure.load, args.scale)
    async with AsyncExitStack() as stack:
        rigs = [
            await stack.enter_async_context(rig_for(variant, protocol, args.program, full_store))
            for variant in (feature, feature.without or PLAIN[feature.figure])
        ]
        runs = []
        for _ in range(args.runs):
            if feature.figure == "paced":  # Streams cannot take turns, so each gateway has half at once.
                pair = await asyncio.gather(*(figure.measure(rig, protocol, -(-load // 2)) for rig in rigs))
            else:
                pair = await figure.in_turns(rigs, protocol, [load, load])
            runs.append(pair)
            print(f"  {feature.title}, {protocol}: {' to '.join(map(number, pair))}", file=sys.stderr)
    return runs


def table(names: Iterable[str], args: Namespace, full_store: str = "") -> str:
    """Measures these features, in turns with the gateway that lacks them."""
    prepare_machine(options.scaled(FIGURES["paced"].load, args.scale))
    rows = []
    for feature in (FEATURES[name] for name in dict.fromkeys(names)):
        figure = FIGURES[feature.figure]
        for protocol in args.protocols:
            runs = uvloop.run(measure(feature, protocol, args, full_store))
            pair = [list(samples) for samples in zip(*runs, strict=True)]
            values = (f"{number(median(each))} {figure.unit}" for each in pair)
            rows.append([feature.title, figure.title, protocol, *values, compared(*pair)])
    return markdown(["Feature", "Figure", "Upstream", "With", "Without", "Ratio"], rows)


def main() -> None:
    parser = options.parser("bench-features", __doc__)
    options.add_choice(parser, "--features", [*FEATURES, "console"])
    options.add_choice(parser, "--protocols", MODELS)
    parser.add_argument("--spenders", type=int, default=600, help="the keys that have spent; default: 600")
    args = parser.parse_args()
    names = [name for name in args.features if name in FEATURES]
    with ExitStack() as stack:
        is_needed = {"issued-key", "history", "console"} & set(args.features)
        full_store = stack.enter_context(console.full_sqlite(args.scale, args.spenders)) if is_needed else ""
        if names:
            print(f"\n{table(names, args, full_store)}\n")
        if "console" in args.features:
            prepare_machine(console.STREAMS)
            stores = {"SQLite": full_store}
            if VALKEY_SERVER:
                port = stack.enter_context(running(Product("Valkey", valkey, str), "", core=CORES[-1])).port
                stores["Valkey"] = console.fill(
                    {"url": f"redis://127.0.0.1:{port}"}, args.scale, args.spenders
                )
            print(f"\n{console.table(stores, args)}\n")
    print(
        f"Medians of {args.runs} alternating runs, on one core. A range spans the ratios of the single runs."
    )
    print(f"ssegate {ssegate_at(args.program).install()}.\n{hardware()}.")


if __name__ == "__main__":
    main()
