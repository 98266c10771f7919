"""What the two benchmarks' command lines share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError("it must be above 0")
    return float(text)


def parser(target: str, description: str) -> ArgumentParser:
    options = ArgumentParser(f"make {target} ARGS=", description=description)
    options.add_argument("--runs", type=int, choices=range(1, 100), default=3, metavar="N", help="default: 3")
    options.add_argument("--scale", type=_positive, default=1, help="multiplies every load; default: 1")
    return options


def add_choice(options: ArgumentParser, flag: str, names: Collection[str], nargs: str = "+") -> None:
    help_text = f"any of: {', '.join(names)}; default: all"
    options.add_argument(
        flag, nargs=nargs, choices=names, default=list(names), metavar="NAME", help=help_text
    )


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))
