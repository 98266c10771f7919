"""How `probe` and `inspect` give their verdict: on the terminal, as a page, and in the exit status."""

from pathlib import Path
from typing import NoReturn

import click

from adapters.json_values import as_text
from app.cli.outputs import output_file, write_file
from app.doctor.examination import Examination
from app.doctor.terminal import inert, show_verdict
from app.doctor.timeline import timeline_page
from app.doctor.verdict import EXIT_STATUS, Verdict

EXIT_STATUSES = "Exit status: 0 clean, 3 repaired, 1 broken, 2 a wrong call or an unusable file."

json_option = click.option("--json", "as_json", is_flag=True, help="Print only the verdict, as JSON.")
html_option = output_file("--html", "Write a timeline of reads, events and output to this page.")


def write_timeline(path: Path, seen: Examination, verdict: Verdict) -> None:
    write_file(path, timeline_page(seen, verdict).encode())


def show(verdict: Verdict, as_json: bool) -> None:
    if as_json:
        click.echo(inert(as_text(verdict)).encode())
    else:
        show_verdict(verdict)


def exit_with(verdict: Verdict) -> NoReturn:
    raise click.exceptions.Exit(EXIT_STATUS[verdict.outcome])
