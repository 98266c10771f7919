"""`ssegate inspect`."""

from pathlib import Path

import click

from app.cli import inputs, outputs, report
from app.doctor.apis import NAMED_APIS
from app.doctor.normalized import normalized
from app.doctor.terminal import inert


@click.command(epilog=report.EXIT_STATUSES)
@inputs.file_argument
@inputs.vendor_option
@inputs.output_option
@report.json_option
@report.html_option
def inspect(file: str, vendor: str | None, output: str | None, as_json: bool, html: Path | None) -> None:
    """Say whether a saved stream is whole, and if not, why.

    FILE is a capture, or a body as `curl -N` saves it, with `-i` or without. `-` is standard input.
    """
    if output and as_json:
        raise click.UsageError("--output and --json each take the whole output. Give one.")
    outputs.check_outputs({"--html": html}, {"the stream that is being inspected": file})
    seen, verdict = inputs.examine(file, inputs.open_source(file), vendor)
    if html:
        report.write_timeline(html, seen, verdict)
    if output:
        stream = normalized(seen.capture, seen.vendor, NAMED_APIS[output]).body
        click.echo(inert(stream.decode()).encode(), nl=False)
    else:
        report.show(verdict, as_json)
    report.exit_with(verdict)
