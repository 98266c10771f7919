"""`make bench`: CPU per event and per request, and memory per open stream, beside other gateways."""

import shutil
import sys
from argparse import Namespace
from pathlib import Path

import uvloop

from bench import options
from bench.chart import chart
from bench.figures import FIGURES, held_streams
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
    default_chart = Path("docs/performance.svg")
    parser.add_argument(
        "--chart", nargs="?", type=Path, const=default_chart, help=f"draw it too; default: {default_chart}"
    )
    args = parser.parse_args()
    if args.chart and "tensorzero" not in args.peers:
        parser.error("the chart shows ratios to TensorZero, so --peers must name tensorzero")
    return args


async def run_once(results: Results, product: Product, protocol: str, scale: float) -> None:
    # Memory is measured in a process of its own, where no earlier load has left free heap.
    cpu = [name for name in results.figures if name != "held"]
    memory = [name for name in results.figures if name == "held"]
    for names in filter(None, (cpu, memory)):
        async with warmed_up(product, protocol) as rig:
            for name in names:
                value = await FIGURES[name].measure(rig, protocol, scale * product.scale)
                results.samples[name, protocol, product.name].append(value)
                print(
                    f"  {product.name}, {protocol}, {name}: {number(value)} {FIGURES[name].unit}",
                    file=sys.stderr,
                )


def main() -> None:
    args = parse_arguments()
    products = [SSEGATE, *(PEERS[name] for name in args.peers)]
    versions = [f"{product.name} {product.install()}" for product in products]
    held = held_streams(args.scale) if "held" in args.figures else 0
    prepare_machine(held)

    results = Results(args.figures, args.protocols, [product.name for product in products])
    for run in range(args.runs):  # The products take turns, so that a slow minute falls on all of them.
        print(f"Run {run + 1} of {args.runs}", file=sys.stderr)
        for protocol in args.protocols:
            for product in products:
                if protocol in product.protocols:
                    uvloop.run(run_once(results, product, protocol, args.scale))

    print(f"\n{results.table()}\n")
    print(
        f"Medians of {args.runs} alternating runs at scale {args.scale:g}; in brackets, ratios to TensorZero."
    )
    if held:
        print(f"One process held {held:,} streams.")
    for product in products:
        if product.scale != 1:
            print(f"{product.name} carried {product.scale:.0%} of each load.")
    print(f"{', '.join(versions)}.\n{hardware()}.")
    if args.chart:
        args.chart.parent.mkdir(parents=True, exist_ok=True)
        args.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
