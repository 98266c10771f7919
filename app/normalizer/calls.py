"""Tool calls, from pieces in any vendor's manner: numbered from 0, each header once and whole."""

import json

from adapters.deltas import CallArguments, CallOpened, CallPiece, Delta
from adapters.errors import malformed
from adapters.history.packed_ids import pack
from adapters.json_values import Json, as_text, encode
from app.normalizer.arguments import Arguments


class CallIds:
    """Gives each call of an answer an id of its own, with the state that goes with it."""

    def __init__(self, seed: str, issuer: str, max_state_bytes: int) -> None:
        self.issuer = issuer
        self.max_state_bytes = max_state_bytes
        self._seed = seed
        self._taken: set[str] = set()

    def issue(self, vendors_id: str | None, state: list[Json]) -> str:
        is_usable = isinstance(vendors_id, str) and vendors_id and vendors_id not in self._taken
        call_id = vendors_id if vendors_id and is_usable else f"call_{self._seed}{len(self._taken)}"
        self._taken.add(call_id)
        return pack(call_id, self.issuer, state)


class Call:
    def __init__(self, number: int, index: int | None, vendors_id: str | None) -> None:
        self.number = number
        self.index = index
        self.vendors_id = vendors_id
        self.name = ""
        self.state: list[Json] = []
        self.arguments = Arguments()
        self.is_named = False  # No more of the name will come.
        self.surplus: Arguments | None = None  # What came after the arguments had closed.
        self.surplus_name: str | None = None


class Calls:
    """The calls of one choice."""

    def __init__(self, choice: int, ids: CallIds) -> None:
        self._choice = choice
        self._ids = ids
        self._calls: list[Call] = []
        self._by_index: dict[int | None, Call] = {}
        self._by_id: dict[str | None, Call] = {}
        self._opened = 0
        self._waits = False
        self._state: list[Json] = []
        self._state_bytes = 2

    def __len__(self) -> int:
        return len(self._calls)

    def keep_state(self, block: Json) -> None:
        """Past the limit, this block and all later ones are left out: a vendor refuses a turn with a gap."""
        self._state_bytes += len(encode(block)) + bool(self._state)
        if self._state_bytes <= self._ids.max_state_bytes:
            self._state.append(block)
        else:
            self._state.clear()

    def wait_for_the_end(self) -> None:
        self._waits = True

    def any_unfinished(self) -> bool:
        return any(not call.arguments.is_finished() or _has_open_surplus(call) for call in self._calls)

    def add(self, piece: CallPiece) -> list[Delta]:
        if not (piece.id or piece.name or piece.arguments):
            return []
        call = self._owner(piece)
        self._by_index[None] = self._by_index[piece.index] = call
        text = as_text(piece.arguments) if isinstance(piece.arguments, dict | list) else piece.arguments or ""
        if call.arguments.is_closed:
            call = self._add_surplus(call, piece, text)
        else:
            self._add_name(call, piece)
            call.arguments.add(text)
            call.is_named |= bool(call.name) and (piece.name_is_whole or bool(text))
        if self._waits:
            return []
        # A vendor sends all of a name before it begins the next call, so earlier calls' names are whole.
        last_named = call.number if call.is_named else call.number - 1
        deltas = self._open_up_to(last_named + 1)
        return deltas + self._arguments_of(call) if call.number < self._opened else deltas

    def close(self, is_whole: bool) -> list[Delta]:
        if self._opened < len(self._calls):
            self._calls[self._opened].state += self._take_state()
        deltas = self._open_up_to(len(self._calls))
        if is_whole and self._opened < len(self._calls):
            raise malformed("a tool call has no name")
        for call in self._calls[: self._opened]:
            if rest := call.arguments.take_rest(may_be_empty=is_whole or call is not self._calls[-1]):
                deltas.append(CallArguments(call.number, rest, self._choice))
        return deltas

    def _owner(self, piece: CallPiece) -> Call:
        """A new index, or a new id with a name, opens a call."""
        call = self._by_index.get(piece.index)
        same_id = self._by_id.get(piece.id or None)
        if call and same_id and piece.id != call.vendors_id and piece.index in (None, same_id.index):
            return same_id
        if call is None or (piece.id and piece.name and call.name and piece.id != call.vendors_id):
            return self._new_call(piece.index, piece.id)
        if piece.id and not call.vendors_id:
            call.vendors_id = piece.id
            self._by_id[piece.id] = call
        return call

    def _new_call(self, index: int | None, vendors_id: str | None) -> Call:
        call = self._by_index[None] = self._by_index[index] = Call(len(self._calls), index, vendors_id)
        call.state = self._take_state()
        self._calls.append(call)
        if vendors_id:
            self._by_id[vendors_id] = call
        return call

    def _take_state(self) -> list[Json]:
        state, self._state = self._state, []
        if state:
            self._state_bytes = 2
        return state

    def _add_name(self, call: Call, piece: CallPiece) -> None:
        if not piece.name or piece.name == call.name:
            return
        if call.number < self._opened:
            raise malformed("a tool call's name changed after its arguments had begun")
        call.name = piece.name if piece.name.startswith(call.name) else call.name + piece.name

    def _add_surplus(self, call: Call, piece: CallPiece, text: str) -> Call:
        """More after whole arguments is those arguments again or, with a name, another call."""
        if not call.name:
            self._add_name(call, piece)
            return call
        call.surplus = call.surplus or Arguments()
        call.surplus_name = call.surplus_name or piece.name
        call.surplus.add(text)
        if not call.surplus.is_closed and not (
            call.surplus.is_empty and call.surplus_name not in (None, call.name)
        ):
            return call
        surplus, name, call.surplus, call.surplus_name = call.surplus, call.surplus_name, None, None
        if name in (None, call.name) and _same_json(surplus.text, call.arguments.text):
            return call
        if not name:
            raise malformed("a tool call has two different sets of arguments")
        another = self._new_call(piece.index, None)
        another.name, another.arguments, another.is_named = name, surplus, True
        return another

    def _open_up_to(self, count: int) -> list[Delta]:
        deltas: list[Delta] = []
        while self._opened < count and (call := self._calls[self._opened]).name:
            call_id, call.state = self._ids.issue(call.vendors_id, call.state), []
            deltas += [CallOpened(call.number, call_id, call.name, self._choice), *self._arguments_of(call)]
            self._opened += 1
        return deltas

    def _arguments_of(self, call: Call) -> list[Delta]:
        text = call.arguments.take()
        return [CallArguments(call.number, text, self._choice)] if text else []


def _has_open_surplus(call: Call) -> bool:
    """Without a name, an unfinished surplus can only be a stray tail, and the arguments are whole."""
    return bool(call.surplus and call.surplus_name and not call.surplus.is_empty)


def _same_json(one: str, other: str) -> bool:
    try:
        return one == other or bool(json.loads(one, strict=False) == json.loads(other, strict=False))
    except ValueError:
        return False
