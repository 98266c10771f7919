"""Catches the calls that a model wrote as text at the end of its answer, and refuses or lifts them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from adapters.deltas import (
    BlockEnd,
    BlockStart,
    CallArguments,
    CallOpened,
    CallPiece,
    End,
    Finish,
    FinishReason,
    HeldOutput,
    RawDelta,
    Reasoning,
    Refusal,
    State,
    Text,
)
from adapters.errors import bad_answer
from app.normalizer.arguments import meaning_of
from app.normalizer.calls import CallIds, Calls
from app.normalizer.rules import CallRules, invalid_call
from app.repairs import Repair, Repairs
from app.stages.base import Context
from app.tools.markup.echoes import Echoes
from app.tools.markup.finder import Finder
from app.tools.markup.quotes import ends_in_code
from app.tools.markup.run import Run
from app.tools.offered import OfferedTools

MAX_BLOCKS = 1024  # More calls than this in one answer are a loop.

Kind = type[Text] | type[Reasoning]


class Watch:
    """Looks for call markup in one choice.

    Markup counts only at the very end of an answer. So when text follows reasoning, or the reverse, whatever
    was held back of the earlier kind is sent on.
    """

    def __init__(self, choice: int, tools: OfferedTools) -> None:
        self.choice = choice
        self.finders: dict[Kind, Finder] = {Reasoning: Finder(tools.may_call), Text: Finder(tools.may_call)}
        self.latest: Kind = Text
        self.finishes: set[FinishReason | None] = set()
        self.token_limit: Finish | None = None  # A `length` finish, held until the markup has been judged.
        self.native_calls: list[CallPiece] = []
        self.waiting: list[RawDelta] = []  # What came after held blocks, and must not overtake them.
        self.may_hold = False  # Whether text may be held back. If not, other deltas pass unchecked.

    @property
    def finder(self) -> Finder:
        return self.finders[self.latest]

    def take_prose(self, kind: Kind, text: str) -> Iterator[RawDelta]:
        if kind is not self.latest and not text.isspace():
            yield from self._let_go_of(self.latest)
            self.latest = kind
        self.may_hold = True
        yield kind(self.finders[kind].feed(text), self.choice)
        yield HeldOutput(self.choice)
        if not self._holds_blocks():
            yield from self._take_waiting()

    def take_in_order(self, delta: RawDelta) -> Sequence[RawDelta]:
        if not self.may_hold:
            return (delta,)
        if self._holds_blocks():
            self.waiting.append(delta)
            return (HeldOutput(self.choice),)
        self.may_hold = False
        return (*self.let_go(), delta)

    def take_finish(self, finish: Finish) -> Finish:
        """Holds back a `length` while markup is held. If that becomes calls, the finish is `tool_calls`."""
        self.finishes.add(finish.reason)
        if finish.reason != "length" or not self._holds_blocks():
            return finish
        self.token_limit = finish
        return Finish("stop", choice=self.choice)

    def let_go(self) -> Iterator[RawDelta]:
        for kind in self.finders:
            yield from self._let_go_of(kind)
        yield from self._take_waiting()

    def drop_held_text(self) -> None:
        for finder in self.finders.values():
            finder.let_go()

    def _holds_blocks(self) -> bool:
        return bool((run := self.finder.run) and run.names_a_tool)

    def _let_go_of(self, kind: Kind) -> Iterator[RawDelta]:
        if self.finders[kind].is_holding:
            yield kind(self.finders[kind].let_go(), self.choice)

    def _take_waiting(self) -> list[RawDelta]:
        waiting, self.waiting = self.waiting, []
        return waiting


def watches_for_leaks(context: Context) -> bool:
    usual = "error" if context.adapter.endpoint.is_open_model else "text"
    if (context.settings.leaked_calls or usual) == "text" or not (context.request and context.request.tools):
        return False
    # Markup inside a code block is no call. If a continuation begins in one, its end cannot be found, since
    # some servers first repeat the text so far.
    return bool(context.tools.allowed) and not (context.text_so_far and ends_in_code(context.text_so_far))


class LeakedCalls:
    def __init__(self, context: Context, repairs: Repairs) -> None:
        self._tools = tools = context.tools
        assert context.request
        self._echoes = Echoes(context.request)
        self._repairs = repairs
        self._lifts = context.settings.leaked_calls == "lift"
        self._first = Watch(0, tools)
        self._watches = {0: self._first}
        self._usual: Kind | None = None  # The kind of prose that may take the quick way in `apply`, if any.

    def apply(self, deltas: Iterable[RawDelta]) -> Iterable[RawDelta]:
        """Most events are a few plain words. They are checked inline, since a call would cost more."""
        if type(deltas) is list and len(deltas) == 1:
            delta = deltas[0]
            if type(delta) is self._usual and not delta.choice:
                text = delta.text
                may_begin_marker = "<" in text or "[" in text or "]" in text
                if not (may_begin_marker or "\n" in text or "`" in text or "~" in text):
                    return deltas
        return self._take_each(deltas)

    def _take_each(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        first, self._usual = self._first, None
        for delta in deltas:
            if type(delta) is first.latest and not delta.choice and first.finder.passes(delta.text):
                yield delta
            else:
                yield from self._take(delta)
        self._usual = first.latest if first.finder.is_amid_words else None

    def flush(self) -> Iterator[RawDelta]:
        for watch in self._watches.values():
            yield from watch.let_go()

    def _take(self, delta: RawDelta) -> Iterable[RawDelta]:
        match delta:
            case CallPiece() if delta.id or delta.name or delta.arguments:
                watch = self._watch(delta.choice)
                watch.native_calls.append(delta)
                return watch.take_in_order(delta)
            case Text() | Reasoning() if delta.text:
                return self._watch(delta.choice).take_prose(type(delta), delta.text)
            case BlockStart(is_text=True):
                return (*self._first.let_go(), delta)
            case State() | BlockStart() | BlockEnd():
                return self._watch(getattr(delta, "choice", 0)).take_in_order(delta)
            case Refusal() if delta.text:
                return (*self._watch(delta.choice).let_go(), delta)
            case Finish():
                return (self._watch(delta.choice).take_finish(delta),)
            case End():
                holding = [watch for watch in self._watches.values() if watch.may_hold or watch.token_limit]
                return chain(*map(self._end, holding), (delta,))
        return (delta,)

    def _watch(self, choice: int) -> Watch:
        if choice not in self._watches:
            self._watches[choice] = Watch(choice, self._tools)
        return self._watches[choice]

    def _end(self, watch: Watch) -> Iterator[RawDelta]:
        finder = watch.finder
        yield watch.latest(finder.end(), watch.choice)
        lifted = self._judge(watch, finder.run) if finder.run else []
        yield from watch.let_go()
        yield from lifted
        if watch.token_limit and not lifted:
            yield watch.token_limit

    def _judge(self, watch: Watch, run: Run) -> list[CallPiece]:
        """Returns the calls to make, if any. Markup that is not to be sent as text is dropped."""
        was_stopped = "content_filter" in watch.finishes or (run.is_cut_short and "length" in watch.finishes)
        blocks = run.blocks[:MAX_BLOCKS]
        written = (
            run.cursor.text(block.start, block.end or run.cursor.length) for block in blocks if block.name
        )
        if was_stopped or any(map(self._echoes.has, written)):
            return []
        calls = []
        for number, block in enumerate(blocks):
            name = self._tools.name_for(block.name)
            arguments = block.arguments_for(self._tools.shape_of(name))
            calls.append(CallPiece(number, block.id, name, arguments, watch.choice, is_whole=True))
        is_readable = len(run.blocks) <= MAX_BLOCKS and all(call.arguments for call in calls)
        if watch.native_calls:
            if (
                is_readable
                and not run.is_cut_short
                and self._meanings(calls) == self._meanings(watch.native_calls)
            ):
                watch.drop_held_text()
            return []
        watch.drop_held_text()
        leak = f"the model wrote a tool call as text, in {run.family and run.family.name} markup"
        if run.is_cut_short or not is_readable:
            raise invalid_call(
                f"{leak}, and {'did not finish it' if run.is_cut_short else 'it cannot be read'}"
            )
        if self._echoes.is_incomplete:
            doubt = (
                "The request holds too much markup to tell it from a copy, so `leaked_calls` cannot lift it."
            )
            raise bad_answer("upstream_leaked_call", f"{leak}. {doubt}")
        if not self._lifts:
            cure = 'Turn on the server\'s tool-call parser, or set `leaked_calls = "lift"` under `[stream]`.'
            raise bad_answer("upstream_leaked_call", f"{leak}. {cure}")
        self._repairs.note(Repair.LEAKED_CALL)
        return calls

    def _meanings(self, pieces: list[CallPiece]) -> list[tuple[str, object]]:
        """The names and arguments of the calls that these pieces make."""
        calls = Calls(0, CallIds("", "", 0), CallRules(self._tools, repairs_names=True), Repairs())
        calls.wait_for_the_end()
        for piece in pieces:
            calls.add(piece)
        deltas = calls.close(is_whole=False)
        arguments = {delta.number: delta.text for delta in deltas if isinstance(delta, CallArguments)}
        opened = (delta for delta in deltas if isinstance(delta, CallOpened))
        return [(call.name, meaning_of(arguments.get(call.number, "{}"))) for call in opened]
