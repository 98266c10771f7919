"""Items open and close one after another, though a vendor may interleave its parallel calls."""

from collections import defaultdict, deque
from collections.abc import Iterator

from adapters.deltas import BlockEnd, BlockStart, CallArguments, CallOpened, Delta, Finish, Prose
from app.framing.json_scanner import JsonScanner


class OneCallAtATime:
    """While a call's arguments are open, all else waits."""

    def __init__(self) -> None:
        self.is_in_call = False
        self._number = -1
        self._block = -1  # The last native one to begin.
        self._scanner = JsonScanner()
        self._held: deque[Delta] = deque()
        self._held_arguments: dict[int, list[CallArguments]] = defaultdict(list)

    def put(self, delta: Delta) -> Iterator[Delta]:
        if isinstance(delta, BlockEnd) and self.is_in_call and delta.number == self._block:
            self.is_in_call = False  # Whatever its arguments are, there will be no more.
            yield delta
        elif not isinstance(delta, CallArguments):
            self._held.append(delta)
        elif delta.number == self._number:
            yield self._scan(delta)
        else:
            self._held_arguments[delta.number].append(delta)
        yield from self._release(everything=isinstance(delta, Finish))

    def give_up(self) -> Iterator[Delta]:
        """Text that was read goes before an error. Calls alone are not worth closing a cut one for."""
        return self._release(everything=any(isinstance(delta, Prose) for delta in self._held))

    def _release(self, everything: bool) -> Iterator[Delta]:
        while self._held and (everything or not self.is_in_call):
            yield (delta := self._held.popleft())
            self.is_in_call = False
            if isinstance(delta, BlockStart):
                self._block = delta.number
            elif isinstance(delta, CallOpened):
                self.is_in_call, self._number, self._scanner = True, delta.number, JsonScanner()
                yield from map(self._scan, self._held_arguments.pop(delta.number, ()))

    def _scan(self, piece: CallArguments) -> CallArguments:
        self.is_in_call = self._scanner.feed(piece.text.encode()) is None
        return piece
