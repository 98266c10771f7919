"""The verdict and the answer on a terminal. Nothing from a stream acts as an escape or as markup."""

import re
import sys
from collections import defaultdict
from io import TextIOWrapper

from rich.console import Console
from rich.text import Text

from app.doctor.timing import Timing
from app.doctor.verdict import Boundary, Verdict

TITLES = {
    "http": "HTTP",
    "utf8": "UTF-8",
    "framing": "Framing",
    "protocol": "Protocol",
    "completion": "Completion",
}
STYLES = {"clean": "green", "repaired": "yellow", "broken": "bold red", "unchecked": "dim"}
MAX_OFFSETS = 10
INDENT = 23  # Past a boundary's title and status.

# Control characters, and those that end a line or turn its direction.
_ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Line feeds stay. JSON stays JSON, and means the same."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    return inert(text.replace("\n", "\\n").replace("\r", "\\r"))


def allow_any_character() -> None:
    """One that the locale's encoding lacks is shown as its escape."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def show_verdict(verdict: Verdict) -> None:
    allow_any_character()
    console = Console(highlight=False, emoji=False, markup=False)
    for boundary in verdict.boundaries:
        texts = [*boundary.findings, *_repairs(boundary)]
        if (error := verdict.error) and error.boundary == boundary.name:
            texts.append(f"{error.code}: {error.message}")
        lines = [Text(one_line(text)) for text in texts]
        if console.is_terminal:  # In a pipe each stays one line, for grep.
            lines = [part for line in lines for part in line.wrap(console, max(console.width - INDENT, 20))]
        title, status = f"{TITLES[boundary.name]:<12}", f"{boundary.status:<11}"
        row = Text.assemble((title, "bold"), (status, STYLES[boundary.status]))
        row += Text("\n" + " " * INDENT).join(lines)
        row.rstrip()
        console.print(row, soft_wrap=True)
    paragraphs = [_timing(verdict.timing)] if verdict.timing else []
    if event := verdict.last_event:
        title = f"Last complete event, `{one_line(event.type)}` at byte {event.offset:,}:"
        paragraphs.append(Text.assemble((title, "bold"), f"\n  {one_line(event.data)}"))
    if stop := verdict.stopped_at:
        title = f"Reading stopped at byte {stop.offset:,}{'' if stop.after else ', the end of the body'}:"
        excerpt = (f"\n  {one_line(stop.before)}", "dim"), ("▶", "bold red"), one_line(stop.after)
        paragraphs.append(Text.assemble((title, "bold"), *excerpt))
    outcome = Text(verdict.outcome.capitalize(), STYLES[verdict.outcome])
    for paragraph in [*paragraphs, Text.assemble(outcome, f": {verdict.summary}.")]:
        console.print(Text("\n") + paragraph, soft_wrap=True)


def _repairs(boundary: Boundary) -> list[str]:
    places = defaultdict(list)
    for repair in boundary.repairs:
        places[repair.name].append(str(repair.offset))
    return [
        f"{name} at byte {', '.join(offsets[:MAX_OFFSETS])}"
        + (f" and {more:,} more (--json has all)" if (more := len(offsets[MAX_OFFSETS:])) else "")
        for name, offsets in places.items()
    ]


def _timing(timing: Timing) -> Text:
    def seconds(value: float | None) -> str:
        return "none" if value is None else f"{value:.3f} s"

    return Text(
        f"First byte {seconds(timing.first_byte)}, first output {seconds(timing.first_output)}, "
        f"end {seconds(timing.duration)}.\n"
        f"Longest silence: network {seconds(timing.network_silence)}, "
        f"content {seconds(timing.content_silence)}."
    )
