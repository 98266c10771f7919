"""From a request's log line to what happened to it, in plain sentences, and what to do about that."""

from typing import NamedTuple

from adapters.json_values import Json
from app.admin.console.formats import plural, seconds
from app.admin.console.outcomes import Tone, outcome_named
from app.history.traffic import LOST_RACES

SLOW = 10  # Seconds without output that a person would ask about.
STOPPED_EARLY = {
    "length": ("The model reached its token limit, so the text may stop short.", "Raise `max_tokens`."),
    "content_filter": (
        "The vendor's filter stopped the answer.",
        "Change the prompt, or the filter's settings.",
    ),
}


class Story(NamedTuple):
    """Text between backticks is a name, to be shown as code."""

    title: str
    tone: Tone
    happened: str
    advice: str


def _error_of(line: Json) -> str:
    """More exactly than `error` has it. A refused key has a name only if the gateway has issued it."""
    error: str = line.get("error", "")
    if error and line.get("vendor_code") == "context_length_exceeded":
        return "context_length_exceeded"
    return "ended_key" if error == "invalid_api_key" and "key" in line else error


def title_of(line: Json) -> tuple[str, Tone]:
    if error := _error_of(line):
        return outcome_named(error).title, outcome_named(error).tone
    return "Recovered" if _setbacks(line) else "Answered" if line["attempts"] else "Served", "good"


def story_of(line: Json) -> Story:
    told = _failure(line) if line.get("error") else _success(line)
    happened, advice = (" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*told, strict=True))
    return Story(*title_of(line), happened, advice)


def _setbacks(line: Json) -> list[Json]:
    return [each for each in line.get("attempt_log", ()) if each["outcome"] not in ("ok", *LOST_RACES)]


def _cause(label: str, upstream: str | None) -> str:
    return outcome_named(label).because(f"`{upstream}`" if upstream else "the upstream")


def _failure(line: Json) -> list[tuple[str, str]]:
    error, setbacks = line["error"], _setbacks(line)
    outcome = outcome_named(_error_of(line))
    # The client gets the first target's error, and the line's `upstream` is the last one's.
    upstream = next((each["upstream"] for each in setbacks if each["outcome"] == error), line.get("upstream"))
    verb = {"bad": "failed", "warn": "was refused"}.get(outcome.tone, "ended")
    told = [(f"The request {verb} because {_cause(_error_of(line), upstream)}.", outcome.advice)]
    if other := next((each for each in setbacks if each["outcome"] != error), None):
        when = "Before that" if other is setbacks[0] else "In a further attempt"
        told.append((f"{when}, {_cause(other['outcome'], other['upstream'])}.", ""))
    elif len(setbacks) > 1:
        told.append((f"All {len(setbacks)} attempts ended that way.", ""))
    if line.get("first_output") is not None and outcome.tone == "bad":
        told.append((f"The error came after {seconds(line['duration'])}, when output had already begun.", ""))
    elif error == "client_closed" and line.get("first_output") is None:
        told.append((f"It had waited {seconds(line['duration'])} with no output.", ""))
    if line.get("account_refused"):
        told.append(("The vendor refused the account itself.", "Check the account's key, credit and quota."))
    return told


def _success(line: Json) -> list[tuple[str, str]]:
    if not line["attempts"]:
        source = "from a stored answer" if line.get("resumed") else "itself, with no call to a model"
        return [(f"The gateway served this {source}.", "")]
    told = [(f"`{line.get('upstream')}` gave the whole answer in {seconds(line['duration'])}.", "")]
    if setbacks := _setbacks(line):
        first = setbacks[0]
        told.append((f"At first {_cause(first['outcome'], first['upstream'])}, so {_remedy(line)}.", ""))
        told.append(("", "Nothing, unless it happens often: the client saw no error."))
    if any(each["purpose"] == "hedge" for each in line.get("attempt_log", ())):
        told.append(("The first target was slow to start, so a second was asked beside it.", ""))
    elif [each["outcome"] for each in line.get("attempt_log", ())].count("ok") > 1:
        told.append(("An earlier answer was empty, so the gateway asked again.", ""))
    if (wait := line.get("first_output") or 0) >= SLOW:
        advice = "For a target that is often slow to start, set the alias's `hedge_after`."
        told.append((f"It was slow: the first output took {seconds(wait)}.", "" if setbacks else advice))
    elif (pause := line.get("content_silence", 0)) >= SLOW:
        advice = "A model that thinks or runs a tool pauses like that. Otherwise look at the upstream's load."
        told.append((f"It was slow: there was no output for {seconds(pause)} in the middle.", advice))
    if repairs := line.get("repairs"):
        told.append(
            (f"Its stream broke the rules, and needed {plural(sum(repairs.values()), 'repair')}.", "")
        )
    if line.get("finish_reason") in STOPPED_EARLY:
        told.append(STOPPED_EARLY[line["finish_reason"]])
    return told


def _remedy(line: Json) -> str:
    if line.get("continuations"):
        return "the gateway had the answer continued from where it broke off"
    if line.get("mended"):
        return "the gateway changed the field that was refused and sent it again"
    is_same = line["attempt_log"][0]["upstream"] == line.get("upstream")
    return "the gateway tried again" if is_same else "the gateway turned to the next target"
