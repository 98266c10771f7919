"""Puts deltas in order, and decides whether and how the answer has ended."""

import operator
import re
from collections.abc import Iterable
from typing import assert_never

from adapters.deltas import (
    BlockEnd,
    BlockStart,
    CallArguments,
    CallPiece,
    Citation,
    Delta,
    End,
    Finish,
    FinishReason,
    HeldOutput,
    Logprobs,
    NativeEvent,
    RawDelta,
    Reasoning,
    Refusal,
    Start,
    State,
    StateMayFollow,
    Text,
    Usage,
    VendorFields,
    VendorToolRun,
    token_count,
)
from adapters.errors import malformed, truncated
from adapters.replies.vendor_errors import failed_finish
from app.normalizer.calls import CallIds, Calls
from app.normalizer.echoed_keys import blotted
from app.normalizer.rules import CallRules, invalid_call
from app.repairs import Repair, Repairs
from app.secrets import Secrets

MAX_CHOICES = 128
# In a finish reason that no adapter knows, these say that the generation was broken off.
BROKEN_OFF = re.compile(
    "error|abort|fail|cancel|interrupt|preempt|time.?out|timed|repetit|repeat|loop|malformed|invalid"
    "|unexpected|insufficient|overload|exceed|limit|truncat|incomplete|unfinished|not.?finished",
    re.IGNORECASE,
)
# A later reason replaces an earlier one only if it is graver.
GRAVITY: tuple[FinishReason | None, ...] = (
    None,
    "stop",
    "function_call",
    "tool_calls",
    "length",
    "content_filter",
)


class Choice:
    """Times here are the numbers of events, counted from 1."""

    __slots__ = ("calls", "first_finish", "last_finish", "last_output", "reason", "word")

    def __init__(self) -> None:
        self.calls: Calls | None = None  # Most answers have none.
        self.reason: FinishReason | None = None
        self.word = ""
        self.last_output = self.first_finish = self.last_finish = 0

    @property
    def is_reopened(self) -> bool:
        return self.last_output > self.first_finish

    @property
    def is_settled(self) -> bool:
        """Some vendors put a finish on every chunk, so only one that stands alone is believed at once."""
        return self.last_finish > self.last_output and not self.is_reopened


class Normalizer:
    """Appends to `ready`: a `Start`; output; then each choice's `Finish`, `Usage` if known, and `End`."""

    def __init__(
        self,
        repairs: Repairs,
        call_ids: CallIds,
        rules: CallRules,
        choices: int = 1,
        is_native: bool = False,
        secrets: Secrets | None = None,
    ) -> None:
        """The `secrets` are blotted out of all but the model's output."""
        self.ready: list[Delta] = []
        self.has_output = False  # Whether any has been put in `ready`.
        self.last_output = 0  # The number of the last event with output, also output that is held back.
        self.has_finish = False
        self.is_ended = False
        self.usage: Usage | None = None
        self.finish_reason: FinishReason | None = None  # Of the first choice, once ended.
        self.output_size = 0  # Bytes of text, reasoning, refusals and calls' arguments.
        self.is_plain_text = True  # Whether all the output so far is text.
        self.has_run_tools = False  # Whether a tool that the vendor runs itself has begun.
        self.start = Start(issuer=call_ids.issuer)
        self.ready.append(self.start)
        self._repairs = repairs
        self._is_native = is_native
        self._secrets = secrets
        self._call_ids = call_ids
        self._rules = rules
        self._expected_choices = choices
        self._choices: dict[int, Choice] = {}
        self._event = 0

    def feed(self, deltas: Iterable[RawDelta]) -> None:
        """Take the deltas of one event."""
        event = self._event = self._event + 1
        for delta in deltas:
            if type(delta) is not Text and type(delta) is not Reasoning and type(delta) is not Refusal:
                self._take(blotted(delta, self._secrets) if self._secrets else delta)
            # What is no string raises here, and the pipeline reports a malformed event.
            elif size := len(delta.text.encode()):
                choice = self._choices.get(delta.choice) or self._choice(delta.choice)
                choice.last_output = self.last_output = event
                self.has_output = True
                self.output_size += size
                if type(delta) is not Text:
                    self.is_plain_text = False
                self.ready.append(delta)

    @property
    def finish_word(self) -> str | None:
        """The vendor's own word for why the first choice ended."""
        return self._choices[0].word or None if 0 in self._choices else None

    @property
    def is_settled(self) -> bool:
        """The answer is whole, and only its usage or a filter's verdict may still come."""
        return self._has_every_choice() and all(choice.is_settled for choice in self._choices.values())

    def is_whole_without_terminator(self, is_clean: bool, has_terminator: bool) -> bool:
        """Whether the body may end here: at a boundary if `is_clean`, else with a cut."""
        choices = self._choices.values()
        is_finished = self._has_every_choice() and all(choice.reason for choice in choices)
        is_reopened = has_terminator and any(choice.is_reopened for choice in choices)
        return self.is_settled or (is_clean and is_finished and not is_reopened)

    def _has_every_choice(self) -> bool:
        return len(self._choices) >= self._expected_choices

    def _choice(self, index: int) -> Choice:
        if index not in self._choices:
            if not 0 <= operator.index(index) < MAX_CHOICES:
                raise malformed(f"a choice's index is not a number below {MAX_CHOICES}")
            self._choices[index] = Choice()
        return self._choices[index]

    def _calls(self, index: int) -> Calls:
        choice = self._choice(index)
        if choice.calls is None:
            choice.calls = Calls(index, self._call_ids, self._rules, self._repairs)
        return choice.calls

    def _take(self, delta: RawDelta) -> None:
        match delta:
            case CallPiece():
                calls = self._calls(delta.choice)
                if delta.name or delta.arguments:
                    self._note_other_output(delta.choice)
                self._put_output(calls.add(delta))
            case Start():
                self._name(delta)
            case Usage():
                self.usage = delta
            case Finish():
                self._finish(delta)
            case End():
                self._terminate()
            case State():
                self._calls(delta.choice).keep_state(delta.block)
                if not self._is_native:  # Native blocks hold their own state.
                    self.ready.append(delta)
            case HeldOutput():
                self._choice(delta.choice).last_output = self.last_output = self._event
            case StateMayFollow():
                self._calls(delta.choice).wait_for_the_end()
            case VendorToolRun():
                self._note_other_output(delta.choice)
                self.has_output = self.has_run_tools = True
            case VendorFields():
                if delta.is_output:
                    self._note_other_output(delta.choice)
                    self.has_output = True
                elif delta.place != "chunk":
                    self._choice(delta.choice)
                self.ready.append(delta)
            case Logprobs() | Citation():
                self._choice(delta.choice)
                self.is_plain_text &= not isinstance(delta, Logprobs)
                self.ready.append(delta)
            case BlockStart():
                self.is_plain_text &= delta.is_text
                if self._rules.holds_calls:
                    self._calls(0).block = delta.number
                self.ready.append(delta)
            case NativeEvent():
                if delta.is_output:
                    self._note_other_output(0)
                    self.has_output = True
                self.ready.append(delta)
            case BlockEnd():
                if self._rules.holds_calls:
                    self._put_output(self._calls(0).end_block(delta.number))
                self.ready.append(delta)
            case Text() | Reasoning() | Refusal():
                raise AssertionError("`feed` takes prose itself")
            case _:
                assert_never(delta)

    def _note_other_output(self, choice: int) -> None:
        """For output that is not prose."""
        self._choice(choice).last_output = self.last_output = self._event
        self.is_plain_text = False

    def _put_output(self, deltas: list[Delta]) -> None:
        self.has_output |= bool(deltas)
        self.output_size += sum(_size(delta.text) for delta in deltas if isinstance(delta, CallArguments))
        self.ready += deltas

    def _name(self, names: Start) -> None:
        if self.has_output:
            return
        answer_id, model, created = names.id, names.model, names.created  # A vendor may send any type.
        if isinstance(answer_id, str):
            self.start.id = self.start.id or answer_id
        if isinstance(model, str):
            self.start.model = self.start.model or model
        if created and isinstance(created, int | float):
            self.start.created = self.start.created or int(created)

    def _finish(self, finish: Finish) -> None:
        choice, reason = self._choice(finish.choice), finish.reason
        if reason is None:
            if BROKEN_OFF.search(finish.word):
                raise failed_finish(finish.word)
            self._repairs.note(Repair.UNKNOWN_FINISH_REASON)
        if GRAVITY.index(reason or "stop") > GRAVITY.index(choice.reason):
            choice.reason, choice.word = reason or "stop", finish.word
        choice.first_finish, choice.last_finish = choice.first_finish or self._event, self._event
        self.has_finish = True

    def _terminate(self) -> None:
        if not self._choices:
            raise truncated("the stream ended with no answer in it")
        if unfinished := [choice for choice in self._choices.values() if not choice.reason]:
            if any(not choice.last_output for choice in unfinished):
                raise truncated("the stream ended with no answer in it")
            if any(choice.calls and choice.calls.any_unfinished() for choice in unfinished):
                raise truncated("the stream ended inside a tool call's arguments")
            self._repairs.note(Repair.MISSING_FINISH_REASON)
        self._end()

    def _end(self) -> None:
        if len(self._choices) <= max(self._choices):
            raise truncated("the stream ended without one of its choices")
        choices = [self._choices[index] for index in range(len(self._choices))]
        finishes = [Finish(self._final_reason(each), each.word, index) for index, each in enumerate(choices)]
        for finish in finishes:
            if calls := choices[finish.choice].calls:
                self._put_output(calls.close(is_whole=finish.reason == "tool_calls"))
        self.ready += finishes
        if self.usage:
            self.ready.append(self.usage.with_total())
        self.ready.append(End())
        self.finish_reason, self.is_ended = finishes[0].reason, True

    def _final_reason(self, choice: Choice) -> FinishReason:
        if choice.reason in ("length", "content_filter", "function_call"):
            return choice.reason
        if choice.calls and choice.calls.any_unfinished():
            # Many servers say `tool_calls` also at the token limit, so only the usage tells the two apart.
            if self.usage and token_count(self.usage.completion_tokens) < self._rules.token_limit / 2:
                raise invalid_call(
                    "the model stopped inside a tool call's arguments, far below the token limit"
                )
            return "length"
        if choice.reason == "tool_calls" and not choice.calls:
            raise invalid_call("the upstream finished for tool calls, but sent none")
        return "tool_calls" if choice.calls else "stop"


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
