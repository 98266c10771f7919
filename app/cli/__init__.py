"""The `ssegate` command."""

import click

from app.cli.check import check
from app.cli.serve import serve


@click.group(commands=[serve, check], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ssegate", prog_name="ssegate", message="%(prog)s %(version)s")
def main() -> None:
    """Turn any LLM vendor's stream into one clean OpenAI stream."""
