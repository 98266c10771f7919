"""Puts parallel calls, which a vendor may interleave, one after another, for client APIs that need that."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from adapters.deltas import (
    BlockEnd,
    BlockStart,
    CallArguments,
    CallLeftOpen,
    CallOpened,
    Delta,
    Finish,
    Prose,
    Text,
)
from app.framing.json_scanner import JsonScanner


class OneCallAtATime:
    """While a call's arguments are open, all else waits. Only the first choice is ordered."""

    def __init__(self, may_close_a_cut_call: bool) -> None:
        """A cut call may be closed only if the API can mark it incomplete. Else a client would run it."""
        self._may_close_a_cut_call = may_close_a_cut_call
        self._is_in_call = False
        self._number = -1
        self._block = -1  # The number of the vendor's own block that began last.
        self._scanner = JsonScanner()
        self._held: deque[Delta] = deque()
        self._held_arguments: dict[int, list[CallArguments]] = defaultdict(list)

    def apply(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if (type(delta) is Text and not self._is_in_call) or getattr(delta, "choice", 0) > 0:
                yield delta
                continue
            if isinstance(delta, BlockEnd) and self._is_in_call and delta.number == self._block:
                self._is_in_call = False  # Whatever its arguments are, there will be no more.
                yield delta
            elif not isinstance(delta, CallArguments):
                self._held.append(delta)
            elif delta.number == self._number:
                yield self._scan(delta)
            else:
                self._held_arguments[delta.number].append(delta)
            is_finish = isinstance(delta, Finish)
            yield from self._release(is_finish, isinstance(delta, Finish) and delta.reason == "tool_calls")

    def flush(self) -> Iterator[Delta]:
        """If text waited behind a cut call, all that waited precedes the error. Else none of it is sent."""
        has_text = any(isinstance(delta, Prose) for delta in self._held)
        return self._release(everything=has_text and self._may_close_a_cut_call, are_calls_whole=False)

    def _release(self, everything: bool, are_calls_whole: bool) -> Iterator[Delta]:
        while self._held and (everything or not self._is_in_call):
            if self._is_in_call:
                self._is_in_call = False
                yield CallLeftOpen(are_calls_whole)
            yield (delta := self._held.popleft())
            if isinstance(delta, BlockStart):
                self._block = delta.number
            elif isinstance(delta, CallOpened):
                self._is_in_call, self._number, self._scanner = True, delta.number, JsonScanner()
                yield from map(self._scan, self._held_arguments.pop(delta.number, ()))

    def _scan(self, piece: CallArguments) -> CallArguments:
        self._is_in_call = self._scanner.feed(piece.text.encode()) is None
        return piece
