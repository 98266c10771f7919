"""What the sections of the settings share."""

import difflib
from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Seconds = Annotated[float, Field(gt=0, le=1e7)]
SecondsOrOff = Annotated[float, Field(ge=0, le=1e7)]


class SettingsError(ValueError):
    """Its message names the setting and the likely fix, and never shows a value that could be a key."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


def canonical(name: str) -> str:
    """Variables have neither lower case nor dashes, so names match without regard to either."""
    return name.lower().replace("-", "_")


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """The closest choice, or else all of them."""
    choices = list(choices)
    close = difflib.get_close_matches(wrong.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(choices) or '(none)'}."
