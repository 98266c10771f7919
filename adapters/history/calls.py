"""Tool calls in a history: ids that the target takes, paired with results, and their state unpacked."""

import hashlib
import itertools
import re
from collections import defaultdict, deque
from dataclasses import dataclass

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.history.packed_ids import unpack
from adapters.json_values import Json, as_text, encode, load
from adapters.request import Message, ToolCall


@dataclass(frozen=True)
class IdRule:
    """The ids that a vendor takes, and the shape of those that we make for it."""

    pattern: str
    prefix: str = "call_"
    digits: int = 24

    def fit(self, call_id: str, taken: set[str]) -> str:
        """The same history must give the same bytes, so a new id is a hash and not a random one."""
        if call_id not in taken and re.fullmatch(self.pattern, call_id):
            return call_id
        seeds = (f"{number}:{call_id}".encode() for number in itertools.count(len(taken)))
        made = (self.prefix + hashlib.sha256(seed).hexdigest()[: self.digits] for seed in seeds)
        return next(new_id for new_id in made if new_id not in taken)


def prepare(messages: list[Message], endpoint: Endpoint, rule: IdRule) -> list[Message]:
    """The messages with ids that fit `rule`, and with state only where this endpoint issued it."""
    prepared = []
    taken: set[str] = set()
    unanswered: dict[str, deque[ToolCall]] = defaultdict(deque)
    answered: dict[str, ToolCall] = {}
    for message in messages:
        if message.calls:
            unanswered.clear()
            calls = []
            for call in message.calls:
                plain_id, fitted = _fit(call, endpoint, rule, taken)
                taken.add(fitted.id)
                unanswered[plain_id].append(fitted)
                calls.append(fitted)
            message = replace(message, calls=tuple(calls))
        elif message.role == "tool":
            plain_id = unpack(message.call_id, endpoint.issuer)[0]
            if unanswered[plain_id]:
                answered[plain_id] = unanswered[plain_id].popleft()
            owner = answered.get(plain_id) or ToolCall(rule.fit(plain_id, set()), "", "")
            message = replace(message, call_id=owner.id, call_name=owner.name)
        prepared.append(message)
    return prepared


def _fit(call: ToolCall, endpoint: Endpoint, rule: IdRule, taken: set[str]) -> tuple[str, ToolCall]:
    plain_id, state = unpack(call.id, endpoint.issuer)
    if state and len(encode(state)) > endpoint.max_state_bytes:
        state = []
    state = state or [block for sealed in call.sealed for block in unpack(sealed, endpoint.issuer)[1]]
    # An id that came with this vendor's state is its own, and the state may refer to it.
    is_own = bool(state and plain_id) and plain_id not in taken
    return plain_id, replace(call, id=plain_id if is_own else rule.fit(plain_id, taken), state=state)


def arguments_object(call: ToolCall) -> Json:
    """Vendors refuse a history with cut-off arguments, which would block the conversation for good."""
    return _parsed(call.arguments) or ({} if _is_empty(call) else {"invalid_arguments": call.arguments})


def arguments_text(call: ToolCall) -> str:
    return call.arguments if _parsed(call.arguments) else as_text(arguments_object(call))


def _is_empty(call: ToolCall) -> bool:
    return "".join(call.arguments.split()) in ("", "{}", "null")


def _parsed(arguments: str) -> Json | None:
    try:
        value = load(arguments)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
