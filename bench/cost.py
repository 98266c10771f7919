"""`make bench`: CPU per event and per request, and memory per open stream, beside other gateways."""

import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import uvloop

from bench import features, options
from bench.apis import MESSAGES
from bench.chart import chart
from bench.figures import FIGURES
from bench.gateways import MODELS, PEERS, Product, ssegate_at
from bench.process import hardware, prepare_machine
from bench.results import ON_MESSAGES, Results, number
from bench.rig import warmed_up


def other_build(text: str) -> Product:
    name, _, path = text.rpartition("=")
    return ssegate_at(options.program(path), name or path)


def parse_arguments() -> Namespace:
    parser = options.parser("bench", __doc__)
    at_hand = [name for name in PEERS if name != "nginx" or shutil.which("nginx")]
    options.add_choice(parser, "--peers", at_hand, nargs="*")
    options.add_choice(parser, "--protocols", MODELS)
    options.add_choice(parser, "--figures", FIGURES)
    options.add_choice(parser, "--stores", features.STORES_AT_HAND, nargs="*")  # For limits and resuming.
    parser.add_argument("--tls", action="store_true", help="the upstream speaks TLS, as vendors do")
    parser.add_argument(
        "--beside",
        nargs="+",
        type=other_build,
        default=[],
        metavar="NAME=PATH",
        help="also run another checkout, or another ssegate command, and give the ratios to it",
    )
    default_chart = Path("docs/images/performance.svg")
    parser.add_argument(
        "--chart", nargs="?", type=Path, const=default_chart, help=f"draw it too; default: {default_chart}"
    )
    args = parser.parse_args()
    if args.chart and "tensorzero" not in args.peers:
        parser.error("the chart shows ratios to TensorZero, so --peers must name tensorzero")
    if args.chart and args.beside:
        parser.error("the chart shows one ssegate, so leave out --beside")
    if {product.name for product in args.beside} & {"ssegate", *(peer.name for peer in PEERS.values())}:
        parser.error("--beside needs a NAME that no other product has")
    return args


def sittings(product: Product, figures: list[str]) -> list[list[str]]:
    """The figures that share a process. Memory needs a fresh one, where no load has left free heap."""
    memory = [name for name in figures if name == "held"]
    cpu = [name for name in figures if name != "held"]
    if product.lighter_loads:  # It is slow to start too, and its few held streams leave little behind.
        return [memory + cpu]
    return [names for names in (memory, cpu) if names]


def load(product: Product, figure: str, scale: float) -> int:
    return options.scaled(product.lighter_loads.get(figure, FIGURES[figure].load), scale)


async def run_once(results: Results, product: Product, protocol: str, args: Namespace) -> None:
    for names in sittings(product, results.figures):
        async with warmed_up(product, protocol, tls=args.tls) as rig:
            for name in names:
                rigs = {product.name: rig}
                if (product.name, name) == ("ssegate", "paced"):
                    rigs[ON_MESSAGES] = replace(rig, api=MESSAGES)
                for label, each in rigs.items():
                    value = await FIGURES[name].measure(each, protocol, load(product, name, args.scale))
                    results.samples[name, protocol, label].append(value)
                    shown = f"{number(value)} {FIGURES[name].unit}"
                    print(f"  {label}, {protocol}, {name}: {shown}", file=sys.stderr)


def describe(product: Product, version: str, args: Namespace) -> str:
    loads = (f"{load(product, name, args.scale):,} {FIGURES[name].load_unit}" for name in args.figures)
    return f"{product.name} {version}: {', '.join(loads)}."


def optional_features(args: Namespace) -> list[str]:
    limits = ["limits"] if "small" in args.figures and "sqlite" in args.stores else []
    return limits + [f"resume-{store}" for store in args.stores if "paced" in args.figures]


def main() -> None:
    args = parse_arguments()
    ours = ssegate_at(args.program)
    products = [ours, *args.beside, *(PEERS[name] for name in args.peers)]
    descriptions = [describe(product, product.install(), args) for product in products]
    prepare_machine(open_streams=load(ours, "held" if "held" in args.figures else "open", args.scale))

    names, other_builds = ([product.name for product in group] for group in (products, args.beside))
    results = Results(args.figures, args.protocols, names, other_builds)
    for run in range(args.runs):  # The products take turns, so that a slow minute falls on all of them.
        print(f"Run {run + 1} of {args.runs}", file=sys.stderr)
        for protocol in args.protocols:
            for product in products:
                if protocol in product.protocols:
                    uvloop.run(run_once(results, product, protocol, args))

    print(f"\n{results.table()}\n")
    if "paced" in args.figures:
        print(f"{results.table_of_apis()}\n")
    upstream = "with TLS" if args.tls else "in plain HTTP"
    print(f"Medians of {args.runs} alternating runs, on one core, {upstream} to the upstream.")
    print("A ratio beside a value is to TensorZero. A range spans the ratios of the single runs.")
    print(*descriptions, f"{hardware()}.", sep="\n")
    if args.chart:
        args.chart.parent.mkdir(parents=True, exist_ok=True)
        args.chart.write_text(chart(results), encoding="utf-8")
    if names := optional_features(args):
        print(f"\n{features.table(names, args)}\n\nIn plain HTTP. Valkey takes part if it is on the PATH.")


if __name__ == "__main__":
    main()
