"""The files that the doctor's commands write."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import click

from app.capture.folder import write_private
from app.cli.inputs import unusable_file


def output_file(name: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, type=click.Path(dir_okay=False, writable=True, path_type=Path), help=text)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Mapping[str, str | Path | None]) -> None:
    """Refuses an output that has no folder, or that would destroy another of the command's files.

    The keys are the names that the user knows them by. This comes first, so that a slip costs no answer.
    """
    taken = {_identity(file): name for name, file in inputs.items() if file}
    for name, path in outputs.items():
        if not path:
            continue
        if not os.path.isdir(path.parent):
            raise unusable_file(str(path), "it cannot be written: its folder does not exist")
        if (other := taken.setdefault(_identity(path), name)) != name:
            raise unusable_file(str(path), f"{name} would overwrite {other}. Give it another name")


def _identity(file: str | Path) -> object:
    """The same for every path, link or redirection that leads to one file."""
    try:
        status = os.fstat(sys.stdin.fileno()) if file == "-" else os.stat(file)
    except OSError:
        return os.path.realpath(file)
    return status.st_dev, status.st_ino


def write_file(path: Path, content: bytes) -> None:
    try:
        write_private(path, content)
    except OSError as error:
        raise unusable_file(str(path), f"it cannot be written: {error.strerror}") from None
