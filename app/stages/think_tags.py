"""Makes reasoning of the `<think>...</think>` that opens an answer. A tag further on is the answer's own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from adapters.deltas import CallPiece, End, HeldOutput, RawDelta, Reasoning, Text

OPENING, CLOSING = "<think>", "</think>"
MAX_SPACE_BEFORE_TAG = 64


class Phase(Enum):
    START = auto()
    THINKING = auto()
    ANSWER = auto()


class Splitter:
    """The text of one choice."""

    def __init__(self, starts_open: bool) -> None:
        self.untagged = Phase.THINKING if starts_open else Phase.ANSWER
        self._phase = Phase.START
        self._held = ""  # It may be the first part of a tag.
        self._after_tag = False  # The line ends that follow a tag are its layout.

    def split(self, text: str, choice: int) -> Iterator[Text | Reasoning]:
        text, self._held = self._held + text, ""
        if self._phase is Phase.START:
            visible = text[:MAX_SPACE_BEFORE_TAG].lstrip() + text[MAX_SPACE_BEFORE_TAG:]
            if visible.startswith(OPENING):
                text, self._phase, self._after_tag = visible.removeprefix(OPENING), Phase.THINKING, True
            elif OPENING.startswith(visible):
                self._held = text
                return
            else:
                self._phase = self.untagged
        if self._phase is Phase.THINKING:
            thought, tag, text = text.partition(CLOSING)
            if not tag and (at := thought.rfind("<")) >= 0 and CLOSING.startswith(thought[at:]):
                thought, self._held = thought[:at], thought[at:]
            yield Reasoning(self._trimmed(thought), choice)
            if tag:
                self._phase, self._after_tag = Phase.ANSWER, True
        yield Text(self._trimmed(text), choice)

    def let_go(self, choice: int) -> Iterator[RawDelta]:
        held, self._held = self._held, ""
        if held:
            phase = self.untagged if self._phase is Phase.START else self._phase
            yield Reasoning(held, choice) if phase is Phase.THINKING else Text(held, choice)

    def _trimmed(self, text: str) -> str:
        if self._after_tag:
            text = text.lstrip("\r\n")
            self._after_tag = not text
        return text


class ThinkTags:
    def __init__(self, starts_open: bool) -> None:
        """`starts_open` is for models whose prompt template has already written the opening tag."""
        self._splitters: dict[int, Splitter] = defaultdict(lambda: Splitter(starts_open))

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            match delta:
                case Text() if delta.text:
                    parts = self._splitters[delta.choice].split(delta.text, delta.choice)
                    shown = [part for part in parts if part.text]
                    yield from shown or (HeldOutput(delta.choice),)
                    continue
                case Reasoning() if delta.text:  # The server has set the reasoning apart itself.
                    self._splitters[delta.choice].untagged = Phase.ANSWER
                case CallPiece():
                    yield from self._splitters[delta.choice].let_go(delta.choice)
                case End():
                    yield from self.flush()
            yield delta

    def flush(self) -> Iterator[RawDelta]:
        for choice, splitter in self._splitters.items():
            yield from splitter.let_go(choice)
