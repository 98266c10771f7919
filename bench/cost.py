"""`make bench`: CPU per event and per request, and memory per open stream, beside other gateways."""

import shutil
import sys
from argparse import Namespace
from pathlib import Path

import uvloop

from bench import options
from bench.chart import chart
from bench.figures import FIGURES
from bench.gateways import MODELS, PEERS, SSEGATE, Product
from bench.process import hardware, prepare_machine
from bench.results import Results, number
from bench.rig import warmed_up


def parse_arguments() -> Namespace:
    parser = options.parser("bench", __doc__)
    at_hand = [name for name in PEERS if name != "nginx" or shutil.which("nginx")]
    options.add_choice(parser, "--peers", at_hand, nargs="*")
    options.add_choice(parser, "--protocols", MODELS)
    options.add_choice(parser, "--figures", FIGURES)
    default_chart = Path("docs/images/performance.svg")
    parser.add_argument(
        "--chart", nargs="?", type=Path, const=default_chart, help=f"draw it too; default: {default_chart}"
    )
    args = parser.parse_args()
    if args.chart and "tensorzero" not in args.peers:
        parser.error("the chart shows ratios to TensorZero, so --peers must name tensorzero")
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


async def run_once(results: Results, product: Product, protocol: str, scale: float) -> None:
    for names in sittings(product, results.figures):
        async with warmed_up(product, protocol) as rig:
            for name in names:
                value = await FIGURES[name].measure(rig, protocol, load(product, name, scale))
                results.samples[name, protocol, product.name].append(value)
                shown = f"{number(value)} {FIGURES[name].unit}"
                print(f"  {product.name}, {protocol}, {name}: {shown}", file=sys.stderr)


def describe(product: Product, version: str, args: Namespace) -> str:
    loads = (f"{load(product, name, args.scale):,} {FIGURES[name].load_unit}" for name in args.figures)
    return f"{product.name} {version}: {', '.join(loads)}."


def main() -> None:
    args = parse_arguments()
    products = [SSEGATE, *(PEERS[name] for name in args.peers)]
    descriptions = [describe(product, product.install(), args) for product in products]
    prepare_machine(open_streams=load(SSEGATE, "held" if "held" in args.figures else "paced", args.scale))

    results = Results(args.figures, args.protocols, [product.name for product in products])
    for run in range(args.runs):  # The products take turns, so that a slow minute falls on all of them.
        print(f"Run {run + 1} of {args.runs}", file=sys.stderr)
        for protocol in args.protocols:
            for product in products:
                if protocol in product.protocols:
                    uvloop.run(run_once(results, product, protocol, args.scale))

    print(f"\n{results.table()}\n")
    print(f"Medians of {args.runs} alternating runs, on one core. Ratios are to TensorZero.")
    print(*descriptions, f"{hardware()}.", sep="\n")
    if args.chart:
        args.chart.parent.mkdir(parents=True, exist_ok=True)
        args.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
