"""Unsigned reasoning that a vendor wants back in a tool loop. Most clients keep only the call's id."""

from adapters.catalog.options import Options
from adapters.request import Message


def thought_of(message: Message, options: Options) -> str | None:
    """What the ids hold or, failing that, what the client replayed."""
    if options.replay_reasoning == "never":
        return None
    held = [block.get("thought") for call in message.calls for block in call.state]
    return "".join(text for text in held if isinstance(text, str)) or message.reasoning
