"""Tool calls, from pieces in any vendor's manner: numbered from 0, each header once and whole."""

from adapters.deltas import CallArguments, CallOpened, CallPiece, Delta
from adapters.errors import UpstreamError
from adapters.history.packed_ids import pack
from adapters.json_values import Json, as_text, encode
from app.normalizer.arguments import Arguments
from app.normalizer.rules import CallRules, garbled_call, invalid_call
from app.repairs import Repair, Repairs


class CallIds:
    """Gives each call of an answer an id of its own, with the state that goes with it."""

    __slots__ = ("_seed", "_taken", "issuer", "max_state_bytes")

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
        self.block: int | None = None  # The native block that it came in.
        self.name = ""
        self.state: list[Json] = []
        self.arguments = Arguments()
        self.is_named = False  # No more of the name will come.
        self.is_over = False  # No more of the arguments will come, though they have not closed as JSON.
        self.repeats_name = False  # The vendor puts the name on later pieces too.
        self.surplus = Arguments()  # What has come since the arguments closed.
        self.surplus_is_named = False  # It came under the same name, so it may be a second call.


class Calls:
    """The calls of one choice."""

    def __init__(self, choice: int, ids: CallIds, rules: CallRules, repairs: Repairs) -> None:
        self.block: int | None = None  # The last native block to begin.
        self._choice = choice
        self._ids = ids
        self._rules = rules
        self._repairs = repairs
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
        return not all(map(self._is_finished, self._calls))

    def add(self, piece: CallPiece) -> list[Delta]:
        if not (piece.id or piece.name or piece.arguments):
            return []
        call = self._owner(piece)
        self._by_index[None] = self._by_index[piece.index] = call
        text = as_text(piece.arguments) if isinstance(piece.arguments, dict | list) else piece.arguments or ""
        if call.arguments.is_closed and call.name and piece.name and call.surplus.is_empty:
            if piece.name != call.name:
                call = self._new_call(piece.index, None)
            else:  # A vendor that gives ids would have given a new one.
                call.surplus_is_named = not (call.vendors_id or call.repeats_name)
        self._add_name(call, piece)
        call.is_named |= bool(call.name) and (piece.name_is_whole or bool(text))
        call.is_over |= piece.is_whole
        data = text.encode()
        at = 0 if call.arguments.is_closed else call.arguments.add(data)
        if self._rules.holds_calls and not self._waits:
            # The arguments are judged before what follows them, as they would be if it came in a later piece.
            whole = self._open_up_to(len(self._calls))
            self._add_surplus(call, data, at)
            return whole + self._open_up_to(len(self._calls))
        call = self._add_surplus(call, data, at)
        if self._waits:
            return []
        # A vendor sends all of a name before it begins the next call, so earlier calls' names are whole.
        last_named = call.number if call.is_named else call.number - 1
        deltas = self._open_up_to(last_named + 1)
        return deltas + self._arguments_of(call) if call.number < self._opened else deltas

    def end_block(self, block: int) -> list[Delta]:
        """A client of the vendor's own API must get a held call before the end of its block."""
        if not (self._rules.holds_calls and self._calls and (call := self._calls[-1]).block == block):
            return []
        call.is_over = self._whole_arguments(call) is not None
        return self._open_up_to(len(self._calls))

    def close(self, is_whole: bool) -> list[Delta]:
        """`is_whole` is false if the answer was stopped early. A held call that this has cut is not sent."""
        if any(not (call.surplus.is_empty or call.surplus_is_named) for call in self._calls):
            raise _goes_on()
        if self._opened < len(self._calls):
            self._calls[self._opened].state += self._take_state()
        holds, last = self._rules.holds_calls, len(self._calls) - 1
        for call in self._calls[self._opened :] if holds else ():
            may_be_cut = call.arguments.is_empty and call.number == last
            call.is_over |= is_whole or not (may_be_cut or self._whole_arguments(call) is None)
        deltas = self._open_up_to(len(self._calls))
        if is_whole and self._opened < len(self._calls):
            raise garbled_call("a tool call has no name")
        for call in () if holds else self._calls[: self._opened]:
            if rest := call.arguments.take_rest(may_be_empty=is_whole or call.is_over or call.number != last):
                deltas.append(CallArguments(call.number, rest, self._choice))
        return deltas

    def _is_finished(self, call: Call) -> bool:
        if call.surplus_is_named and not call.surplus.is_empty:
            return False
        return call.arguments.is_finished() or (self._rules.holds_calls and call.arguments.is_enclosed())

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
        call.state, call.block = self._take_state(), self.block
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
        if not piece.name:
            return
        if piece.name == call.name:
            call.repeats_name |= not call.arguments.is_closed
            return
        if call.number < self._opened:
            raise garbled_call("a tool call's name changed after its arguments had begun")
        call.name = piece.name if piece.name.startswith(call.name) else call.name + piece.name

    def _add_surplus(self, call: Call, data: bytes, at: int) -> Call:
        """After whole arguments may come blanks, those arguments again or, with a name, another call."""
        while at < len(data):
            surplus, is_named = call.surplus, call.surplus_is_named
            at = surplus.add(data, at)
            if surplus.cannot_be_an_object:
                raise _goes_on()
            if not surplus.is_closed:
                break
            call.surplus, call.surplus_is_named = Arguments(), False
            if not surplus.says_the_same(call.arguments):
                if not is_named:
                    raise _goes_on()
                name, call = call.name, self._new_call(call.index, None)
                call.name, call.arguments, call.is_named = name, surplus, True
        return call

    def _open_up_to(self, count: int) -> list[Delta]:
        deltas: list[Delta] = []
        while self._opened < count and (call := self._calls[self._opened]).name:
            if not self._rules.holds_calls:
                arguments = self._arguments_of(call)
            elif call.arguments.is_closed or call.is_over:
                arguments = [CallArguments(call.number, self._checked_arguments(call), self._choice)]
            else:
                break
            if (name := self._name_of(call)) != call.name:
                self._repairs.note(Repair.CALL_NAME)
            call_id, call.state = self._ids.issue(call.vendors_id, call.state), []
            deltas += [CallOpened(call.number, call_id, name, self._choice), *arguments]
            self._opened += 1
        return deltas

    def _name_of(self, call: Call) -> str:
        return self._rules.tools.name_for(call.name) if self._rules.repairs_names else call.name

    def _whole_arguments(self, call: Call) -> str | None:
        return self._rules.tools.repaired(self._name_of(call), call.arguments.text or "{}")

    def _checked_arguments(self, call: Call) -> str:
        if (arguments := self._whole_arguments(call)) is None:
            raise invalid_call(
                "a tool call's arguments are not a JSON object, and to repair them would take a guess"
            )
        if arguments != (call.arguments.text or "{}"):
            self._repairs.note(Repair.CALL_ARGUMENTS)
        return arguments

    def _arguments_of(self, call: Call) -> list[Delta]:
        text = call.arguments.take()
        return [CallArguments(call.number, text, self._choice)] if text else []


def _goes_on() -> UpstreamError:
    return garbled_call("a tool call's arguments go on after their end")
