"""`make bench-features`: what each optional feature costs, as a multiple of the same load without it."""

import shutil
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

import uvloop

from bench import options
from bench.figures import FIGURES
from bench.gateways import KEY, MODELS, Launch, Product, ssegate_at
from bench.process import CORES, hardware, prepare_machine, running
from bench.results import compared, markdown, number
from bench.rig import warmed_up

VALKEY_SERVER = shutil.which("valkey-server") or shutil.which("redis-server")
SQLITE = '[store]\npath = "ssegate.db"\n'
ON_VALKEY = '[store]\nurl = "redis://127.0.0.1:{valkey_port}"\n'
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


PLAIN = {figure: Variant("Plain", figure) for figure in ("paced", "small")}
FEATURES = {
    "limits": Variant("Limits and cost, on SQLite", "small", LIMITS + SQLITE, logged="cost_usd"),
    "resume-memory": Variant("Resumable, in memory", "paced", RESUME),
    "resume-sqlite": Variant("Resumable, on SQLite", "paced", RESUME + SQLITE),
    "resume-valkey": Variant("Resumable, on Valkey", "paced", RESUME + ON_VALKEY),
}
STORES_AT_HAND = ["memory", "sqlite", *(["valkey"] if VALKEY_SERVER else [])]


def valkey(port: int, _: str) -> Launch:
    if not VALKEY_SERVER:
        raise SystemExit("resume-valkey needs valkey-server or redis-server on the PATH. See --features.")
    return Launch([VALKEY_SERVER, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], {})


async def measure(variant: Variant, protocol: str, args: Namespace) -> float:
    figure, settings = FIGURES[variant.figure], variant.settings
    with ExitStack() as stack:
        if ON_VALKEY in settings:  # It shares the load's core, as it would not share a gateway's machine.
            store = stack.enter_context(running(Product("Valkey", valkey, str), "", core=CORES[-1]))
            settings = settings.format(valkey_port=store.port)
        product = ssegate_at(args.program, settings=settings)
        async with warmed_up(product, protocol, is_resumable=RESUME in settings) as rig:
            value = await figure.measure(rig, protocol, options.scaled(figure.load, args.scale))
            if variant.logged not in rig.process.log.read_text():
                raise SystemExit(
                    f"{variant.title}: the log has no `{variant.logged}`, so the feature was off."
                )
    print(f"  {variant.title}, {protocol}, {variant.figure}: {number(value)} {figure.unit}", file=sys.stderr)
    return value


def table(names: Iterable[str], args: Namespace) -> str:
    """Measures these features, in turns with the plain gateway."""
    features = [FEATURES[name] for name in dict.fromkeys(names)]
    turns = []
    for figure, plain in PLAIN.items():
        if group := [feature for feature in features if feature.figure == figure]:
            turns += [plain, *group]
    prepare_machine(options.scaled(FIGURES["paced"].load, args.scale))

    samples: dict[tuple[Variant, str], list[float]] = defaultdict(list)
    for run in range(args.runs):
        print(f"Run {run + 1} of {args.runs}", file=sys.stderr)
        for protocol in args.protocols:
            for variant in turns:
                samples[variant, protocol].append(uvloop.run(measure(variant, protocol, args)))

    rows = []
    for feature in features:
        figure = FIGURES[feature.figure]
        for protocol in args.protocols:
            pair = samples[feature, protocol], samples[PLAIN[feature.figure], protocol]
            values = (f"{number(median(each))} {figure.unit}" for each in pair)
            rows.append([feature.title, figure.title, protocol, *values, compared(*pair)])
    return markdown(["Feature", "Figure", "Upstream", "With", "Without", "Ratio"], rows)


def main() -> None:
    parser = options.parser("bench-features", __doc__)
    options.add_choice(parser, "--features", FEATURES)
    options.add_choice(parser, "--protocols", MODELS)
    args = parser.parse_args()
    print(f"\n{table(args.features, args)}\n")
    print(
        f"Medians of {args.runs} alternating runs, on one core. A range spans the ratios of the single runs."
    )
    print(f"ssegate {ssegate_at(args.program).install()}.\n{hardware()}.")


if __name__ == "__main__":
    main()
