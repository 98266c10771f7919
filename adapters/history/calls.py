"""Tool calls in a history: ids that the target takes, paired with results, and their state unpacked."""

import hashlib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.history.packed_ids import MARK, unpack
from adapters.json_values import MAX_NESTING, Json, as_text, decode, encode, load
from adapters.request import Message, ToolCall

NO_ARGUMENTS = re.compile(r"\s*+(\{\s*+\}|null)?\s*+")


@dataclass(frozen=True)
class IdRule:
    """The ids that a vendor takes, and the shape of those that we make for it."""

    pattern: str
    prefix: str = "call_"
    digits: int = 24
    numbered: re.Pattern[str] | None = None  # An id of this form ends in `:N`. If it repeats, N changes.

    @cached_property
    def _matches(self) -> Callable[[str], object]:
        return re.compile(self.pattern).fullmatch

    def fit(self, call_id: str, taken: Collection[str]) -> str:
        """The same history must give the same bytes, so a new id is a hash and not a random one."""
        new_id, number = call_id, len(taken)
        is_valid = self._matches(call_id)
        if call_id in taken and self.numbered and self.numbered.fullmatch(call_id):
            new_id = f"{call_id.rpartition(':')[0]}:{number}"
        while new_id in taken or not is_valid:
            new_id = self.prefix + hashlib.sha256(f"{number}:{call_id}".encode()).hexdigest()[: self.digits]
            # A further try hashes this one. Were it to count on, one run of taken ids would delay every call.
            call_id, is_valid = new_id, True
        return new_id


def issuers_of(endpoint: Endpoint) -> tuple[str, ...]:
    return (endpoint.issuer, endpoint.former_issuer) if endpoint.former_issuer else (endpoint.issuer,)


def fit_calls(messages: list[Message], endpoint: Endpoint, rule: IdRule) -> list[Message]:
    """The messages with unique ids that fit `rule`, and with state only where this endpoint issued it.

    Each result gets the id and the name of its call.
    """
    prepared = messages.copy()
    taken: set[str] = set()
    # By the client's id, the latest calls with it that have no result yet. The next to be answered is last.
    unanswered: dict[str, list[ToolCall]] = {}
    plain_ids: dict[str, str] = {}
    stray_ids: dict[tuple[str, int], str] = {}  # For results without a call, so that each id is made once.
    for at, message in enumerate(messages):
        if message.calls:
            calls, opened = [], []
            for call in message.calls:
                plain_id, fitted = _fit(call, endpoint, rule, taken)
                plain_ids[call.id] = plain_id
                taken.add(fitted.id)
                calls.append(fitted)
                opened.append(plain_id)
            while opened:
                unanswered.setdefault(opened.pop(), []).append(calls[len(opened)])
            if (all_fitted := tuple(calls)) != message.calls:
                prepared[at] = replace(message, calls=all_fitted)
        elif message.role == "tool":
            plain_id = plain_ids.get(message.call_id) or unpack(message.call_id)[0]
            if owners := unanswered.get(plain_id):
                owner = owners.pop()
                prepared[at] = replace(message, call_id=owner.id, call_name=owner.name)
            else:
                if (key := (plain_id, len(taken))) not in stray_ids:
                    stray_ids[key] = rule.fit(plain_id, taken)
                prepared[at] = replace(message, call_id=stray_ids[key])
    return prepared


def _fit(call: ToolCall, endpoint: Endpoint, rule: IdRule, taken: set[str]) -> tuple[str, ToolCall]:
    if not call.sealed and MARK not in call.id:
        new_id = rule.fit(call.id, taken)
        return call.id, call if new_id is call.id else replace(call, id=new_id)
    issuers = issuers_of(endpoint)
    plain_id, state = unpack(call.id, *issuers)
    if state and len(encode(state)) > endpoint.max_state_bytes:
        state = []
    state = state or [block for sealed in call.sealed for block in unpack(sealed, *issuers)[1]]
    # An id that came with this vendor's state is its own, and the state may refer to it.
    is_own = bool(state and plain_id) and plain_id not in taken
    return plain_id, replace(call, id=plain_id if is_own else rule.fit(plain_id, taken), state=state)


def arguments_object(call: ToolCall) -> Json:
    """Vendors refuse a history with cut-off arguments, which would block the conversation for good."""
    return _parsed(call.arguments) or ({} if _is_empty(call) else {"invalid_arguments": call.arguments})


def arguments_text(call: ToolCall) -> str:
    return call.arguments if _parsed(call.arguments) else as_text(arguments_object(call))


def _is_empty(call: ToolCall) -> bool:
    return bool(NO_ARGUMENTS.fullmatch(call.arguments))


def _parsed(arguments: str) -> Json | None:
    try:
        # A short text cannot nest too deep, and without an escape it has no half of a surrogate pair.
        is_simple = len(arguments) <= 2 * MAX_NESTING and "\\u" not in arguments
        value = decode(arguments) if is_simple else load(arguments)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
