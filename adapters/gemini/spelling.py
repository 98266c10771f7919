"""Google takes each name in camelCase or in snake_case, and a list of one as that one alone."""

import re
from itertools import product
from typing import Any

from adapters.errors import RequestError
from adapters.json_values import Json, merged

_WORD_START = re.compile(r"_([a-z])")


def camel_name(name: str) -> str:
    return _WORD_START.sub(lambda found: found[1].upper(), name) if "_" in name else name


def camel(fields: Json) -> Json:
    """The fields that are set, in camelCase. What lies within them stays as it is."""
    spelled = {}
    for given, value in fields.items():
        if value is not None:
            if (name := camel_name(given)) in spelled:  # The gateway might heed one, and Google the other.
                raise RequestError(f"`{name:.100}` is given twice, in two spellings.", name[:100])
            spelled[name] = value
    return spelled


def spelled_in(fields: Json, name: str) -> str:
    """How `fields` spells this name, or else the name."""
    return next((given for given in fields if camel_name(given) == name), name)


def in_one_spelling(fields: Json) -> Json:
    """Google refuses a name in both spellings, as when the gateway has added a setting to a client's body.

    The gateway writes camelCase, so the other value is the client's, and that one counts.
    """
    fields = dict(fields)
    for name in [name for name in fields if camel_name(name) != name and camel_name(name) in fields]:
        added = fields.pop(camel_name(name), None)
        if isinstance(added, dict) and isinstance(fields[name], dict):
            fields[name] = merged(added, fields[name])
    return {
        name: in_one_spelling(value) if name.lower().endswith("config") and isinstance(value, dict) else value
        for name, value in fields.items()
    }


def spellings_of(path: str) -> list[str]:
    """Of a dotted path in camelCase. Google's Python SDK mixes both spellings in one."""
    steps = (dict.fromkeys((step, re.sub("([A-Z])", r"_\1", step).lower())) for step in path.split("."))
    return [".".join(spelled) for spelled in product(*steps)]


def listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value or []
