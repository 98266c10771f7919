"""`make bench`: CPU per event and per request, and memory per open stream, beside other gateways."""

import shutil
import sys
from argparse import Namespace
from contextlib import AsyncExitStack
from pathlib import Path

import uvloop

from bench import options
from bench.chart import chart
from bench.figures import FIGURES
from bench.gateways import MODELS, PEERS, Product, ssegate_at
from bench.process import hardware, prepare_machine
from bench.results import Results, number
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
    parser.add_argument("--plain", dest="tls", action="store_false", help="the upstream speaks no TLS")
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


def sittings(figures: list[str]) -> list[list[str]]:
    """The figures that share a process. Memory needs a fresh one, where no load has left free heap."""
    memory = [name for name in figures if name == "held"]
    return [names for names in (memory, [name for name in figures if name != "held"]) if names]


def load(product: Product, figure: str, scale: float) -> int:
    return options.scaled(product.lighter_loads.get(figure, FIGURES[figure].load), scale)


async def sit(
    results: Results, products: list[Product], names: list[str], protocol: str, args: Namespace
) -> None:
    async with AsyncExitStack() as stack:
        rigs = [await stack.enter_async_context(warmed_up(each, protocol, tls=args.tls)) for each in products]
        for name in names:
            loads = [load(product, name, args.scale) for product in products]
            for product, value in zip(
                products, await FIGURES[name].in_turns(rigs, protocol, loads), strict=True
            ):
                results.samples[name, protocol, product.name].append(value)
                print(f"  {product.name}, {protocol}, {name}: {number(value)}", file=sys.stderr)


def describe(product: Product, version: str, args: Namespace) -> str:
    loads = (f"{load(product, name, args.scale):,} {FIGURES[name].load_unit}" for name in args.figures)
    return f"{product.name} {version}: {', '.join(loads)}."


def main() -> None:
    args = parse_arguments()
    ours = ssegate_at(args.program)
    products = [ours, *args.beside, *(PEERS[name] for name in args.peers)]
    descriptions = [describe(product, product.install(), args) for product in products]
    prepare_machine(open_streams=load(ours, "held" if "held" in args.figures else "open", args.scale))

    names, other_builds = ([product.name for product in group] for group in (products, args.beside))
    results = Results(args.figures, args.protocols, names, other_builds)
    for run in range(args.runs):
        print(f"Run {run + 1} of {args.runs}", file=sys.stderr)
        for protocol in args.protocols:
            able = [product for product in products if protocol in product.protocols]
            for figures in sittings(args.figures):
                uvloop.run(sit(results, able, figures, protocol, args))

    print(f"\n{results.table()}\n")
    upstream = "with TLS" if args.tls else "in plain HTTP"
    print(f"Medians of {args.runs} alternating runs, on one core, {upstream} to the upstream.")
    print("A ratio is the median of the runs' ratios. One beside a value is to TensorZero.")
    print(*descriptions, f"{hardware()}.", sep="\n")
    if args.chart:
        args.chart.parent.mkdir(parents=True, exist_ok=True)
        args.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
