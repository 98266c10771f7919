"""The repairs that every vendor needs. A history that one refuses would be refused on every later turn."""

import re

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.history.calls import IdRule, fit_calls
from adapters.history.media import with_true_types
from adapters.history.pairs import paired
from adapters.history.turns import says_something
from adapters.request import Message, Request, Tool

CONTINUE = "Continue."
VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # At every vendor.


def prepare_history(
    request: Request, model: str, endpoint: Endpoint, ids: IdRule, takes_prefill: bool = True
) -> list[Message]:
    """The request's messages, such that:

    - calls have ids and names that the vendor takes, and only the state that it issued;
    - each call has one result, and the results follow their calls at once, in the same order;
    - an image or file has the type that its bytes show;
    - the last word is not the assistant's, unless the model can write on from it.
    """
    messages = [m if type(m.content) is str else with_true_types(m) for m in request.messages]
    if [message for message in messages if message.calls or message.role == "tool"]:
        messages = paired(with_valid_names(fit_calls(messages, endpoint, ids), request))
    if not (takes_prefill and endpoint.rules(model).prefill) and _ends_with_assistant(messages):
        messages.append(Message("user", CONTINUE))
    return messages


def with_valid_names(messages: list[Message], request: Request) -> list[Message]:
    """Models make up names. A declared one stays as it is, or the model would imitate the changed one."""
    names = {call.name for message in messages for call in message.calls}
    names -= {tool.name for tool in request.tools if isinstance(tool, Tool)}
    if not (valid := {name: _valid(name) for name in names if not VALID_NAME.fullmatch(name)}):
        return messages
    return [
        replace(
            message,
            calls=tuple(replace(call, name=valid.get(call.name, call.name)) for call in message.calls),
            call_name=valid.get(message.call_name, message.call_name),
        )
        for message in messages
    ]


def _valid(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name[:64])
    return plain if VALID_NAME.fullmatch(plain) else f"_{plain[:63]}"


def _ends_with_assistant(messages: list[Message]) -> bool:
    """A blank answer does not count, since vendors that refuse one do not get it."""
    last = next((m for m in reversed(messages) if m.role != "assistant" or says_something(m)), None)
    return last is not None and last.role == "assistant"
