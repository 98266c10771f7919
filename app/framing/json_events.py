"""Makes an event of a JSON object, with the repairs that lie inside the JSON."""

import json
import re

from adapters.json_values import decode
from app.framing.events import Event
from app.framing.json_scanner import JsonScanner
from app.repairs import Repair, Repairs

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_STRING_WITH_CONTROL = re.compile(r'(?:[^"]++|"(?:[^"\\\x00-\x1f]++|\\.)*+")*+"', re.DOTALL)


def json_event(name: str, data: bytes, repairs: Repairs) -> Event:
    """The event's `json` is None if no repair makes an object of the data."""
    try:
        value = decode(data)
    except (ValueError, RecursionError):
        return _repaired_event(name, data, repairs)
    return Event(name, data, value if isinstance(value, dict) else None)


def _repaired_event(name: str, data: bytes, repairs: Repairs) -> Event:
    if not data.startswith(b"{") or JsonScanner().feed(data) is None:
        return Event(name, data)
    text = data.decode(errors="replace")
    constants: list[str] = []
    try:
        value = json.loads(text, strict=False, parse_constant=constants.append)  # Each becomes null.
    except ValueError:
        return Event(name, data)
    if text.encode() != data:
        repairs.note(Repair.INVALID_UTF8)
    if _STRING_WITH_CONTROL.match(text):
        repairs.note(Repair.RAW_NEWLINE)
    if constants:
        repairs.note(Repair.NON_FINITE_NUMBER)
    return Event(name, data, value, has_surrogates=bool(_SURROGATE_ESCAPE.search(text)))
