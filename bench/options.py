"""What the benchmarks' command lines share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection
from pathlib import Path


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError("it must be above 0")
    return float(text)


def program(text: str) -> Path:
    """An `ssegate` command, or the checkout that has one installed."""
    path = Path(text).absolute()
    if not (found := path / ".venv/bin/ssegate" if path.is_dir() else path).is_file():
        raise ArgumentTypeError(f"{found} does not exist. In a checkout, `make lint` installs it")
    return found


def parser(target: str, description: str, runs: int = 3) -> ArgumentParser:
    options = ArgumentParser(f"make {target} ARGS=", description=description)
    installed = Path(sys.executable).with_name("ssegate")
    options.add_argument("--program", type=program, default=installed, help="the ssegate command to measure")
    options.add_argument(
        "--runs", type=int, choices=range(1, 100), default=runs, metavar="N", help=f"default: {runs}"
    )
    options.add_argument("--scale", type=_positive, default=1, help="multiplies every load; default: 1")
    return options


def add_choice(options: ArgumentParser, flag: str, names: Collection[str], nargs: str = "+") -> None:
    help_text = f"any of: {', '.join(names)}; default: all"
    options.add_argument(
        flag, nargs=nargs, choices=names, default=list(names), metavar="NAME", help=help_text
    )


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))
