"""Names a tool call that ends an answer as text, and says what cures it."""

from collections.abc import Iterable, Iterator

from adapters.deltas import CallOpened, Delta, Reasoning, Text
from app.tools.markup.families import Family
from app.tools.markup.finder import Finder


def leaked_family(deltas: Iterable[Delta]) -> Family | None:
    """Of the first choice. A capture does not hold its request, so any name is taken for a tool's."""
    finder, kind = Finder(bool), None
    for delta in deltas:
        if isinstance(delta, CallOpened) and not delta.choice:
            return None
        if isinstance(delta, Text | Reasoning) and not delta.choice:
            if type(delta) is not kind and not delta.text.isspace():
                finder, kind = Finder(bool), type(delta)
            finder.feed(delta.text)
    finder.end()
    return finder.run.family if finder.run else None


def of_leak(family: Family) -> Iterator[str]:
    yield f"the answer ends in a tool call that is text, in {family.name} markup: no client runs it"
    if parsers := " or ".join(f"`--tool-call-parser {name}`" for name in family.vllm_parsers):
        yield f"at the server: turn on its parser for this markup, in vLLM with {parsers}"
    else:
        yield "at the server: turn on its parser for this markup"
    yield 'at the gateway: `leaked_calls = "lift"` under `[stream]` makes such text a real call'
