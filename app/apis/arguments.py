"""A call's arguments, for an API that has them as an object."""

import json

from adapters.json_values import MAX_NESTING, Json, nests_deeper, without_surrogates


def whole_object(arguments: str) -> Json | None:
    try:
        value = json.loads(arguments, strict=False)
    except (ValueError, RecursionError):
        return None
    return (
        without_surrogates(value)
        if isinstance(value, dict) and not nests_deeper(value, MAX_NESTING)
        else None
    )


def as_object(arguments: str) -> Json:
    """Broken arguments are wrapped in an object.

    The tool will refuse that, and show the model its mistake.
    """
    value = whole_object(arguments)
    return {"invalid_arguments": arguments} if value is None else value
