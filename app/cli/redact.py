"""`ssegate redact`."""

import sys

import click

from app.capture.frames import frames_of
from app.capture.redaction import redacted
from app.cli import inputs
from app.doctor.examination import Examination
from app.doctor.source import read_source
from app.doctor.verdict import verdict_on


@click.command()
@inputs.file_argument
@inputs.vendor_option
def redact(file: str, vendor: str | None) -> None:
    """Mask the text of a saved stream, for a bug report.

    The copy goes to standard output. It keeps the structure, the lengths and the cuts.
    """
    source = inputs.open_source(file)
    if sys.stdout.isatty() and not source.capture.is_timed and any(frames_of(source.capture.body)):
        raise click.UsageError("The copy is binary. Send it to a file with `>`.")
    seen, verdict = inputs.examine(file, source, vendor)
    copy = source.in_its_form(redacted(source.capture))
    click.echo(copy, nl=False)
    again = verdict_on(
        Examination(read_source(copy).capture, seen.vendor), verdict.vendor, source.knows_status
    )
    if again.gist != verdict.gist:
        click.echo("Warning: the copy's verdict differs, since the fault lies in what was masked.", err=True)
