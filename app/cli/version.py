"""`ssegate --version`, which also says whether this is the compiled build."""

import platform
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import version
from pathlib import Path

import click

import app


def is_compiled() -> bool:
    return any(Path(app.__file__).parent.rglob(f"*{EXTENSION_SUFFIXES[0]}"))


def _show(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        build = "compiled" if is_compiled() else "not compiled"
        click.echo(f"ssegate {version('ssegate')} ({build}, Python {platform.python_version()})")
        context.exit()


version_option = click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show,
    help="Show the version and exit.",
)
