"""An answer that can outlive its upstream: after a break, a model writes on from the last character."""

from collections import Counter
from collections.abc import Iterator
from math import ceil

from msgspec.structs import replace

from adapters.base import UpstreamRequest
from adapters.deltas import CallOpened, Delta, Finish, Reasoning, Start, Text, Usage, moved
from adapters.errors import GatewayError
from adapters.request import Request
from app.relay.answer import Answer
from app.relay.prompt import Prompt
from app.relay.seam import Seam
from app.results import AttemptResult
from app.routing.policy import is_transient, retry_after
from app.routing.route import Target

BYTES_PER_TOKEN = 4
HALF_A_CHARACTER = "\ufffd"  # What the client got if the break fell inside a surrogate pair.


def may_be_continued(request: Request) -> bool:
    """Several choices, a grammar's state and logprobs cannot be carried over to another generation."""
    return not (request.params.get("n", 1) > 1 or request.response_format or request.params.get("logprobs"))


class Continuation:
    """Stands between the attempts and the answer. It notes the text, and joins each continuation to it."""

    def __init__(self, answer: Answer, prompt: Prompt, targets: list[Target], limit: int) -> None:
        self.first_error: GatewayError | None = None  # The client gets it if continuing fails.
        self._answer = answer
        self._prompt = prompt
        self._targets = targets
        self._left = limit
        self._text: list[str] = []
        self._is_plain_text = True
        self._earlier_tokens = 0
        self._breaks: Counter[Target] = Counter()
        self._seam: Seam | None = None

    def put(self, deltas: list[Delta]) -> bool:
        return self._answer.put(self._noted(deltas))

    def put_last(self, deltas: list[Delta]) -> None:
        self._answer.put_last(self._noted(deltas))

    async def drain(self) -> None:
        await self._answer.drain()

    def note_attempt(self, result: AttemptResult, is_plain_text: bool) -> None:
        """Called for each attempt that gave output."""
        self._earlier_tokens += result.completion_tokens
        self._is_plain_text &= is_plain_text

    def after_break(self, broken: Target, error: GatewayError) -> tuple[Target, UpstreamRequest] | None:
        """The target that goes on and its request, or None if the answer cannot be continued."""
        text = "".join(self._text)
        if not (prefill := text.rstrip()):
            return None
        self.first_error = self.first_error or error
        if not (self._left and self._is_plain_text and is_transient(error)) or text[-1] == HALF_A_CHARACTER:
            return None
        self._breaks[broken] += 1
        if retry_after(error):
            self._targets = [target for target in self._targets if target != broken]
        tokens_used = max(self._earlier_tokens, ceil(len(text.encode()) / BYTES_PER_TOKEN))
        same_model = (target for target in self._targets if target.model == broken.model)
        for target in sorted(same_model, key=lambda target: self._breaks[target]):
            if outgoing := self._prompt.continuation(target, prefill, tokens_used):
                self._left -= 1
                self._seam = Seam(outgoing.prefill, outgoing.echo, text)
                return target, outgoing
        return None

    def discard(self) -> None:
        """The answer begins again, since none of it was sent."""
        self.first_error = self._seam = None
        self._text, self._is_plain_text, self._earlier_tokens = [], True, 0

    def _noted(self, deltas: list[Delta]) -> list[Delta]:
        if self._seam:
            deltas = list(self._joined(deltas, self._seam))
        self._text += [delta.text for delta in deltas if type(delta) is Text]
        return deltas

    def _joined(self, deltas: list[Delta], seam: Seam) -> Iterator[Delta]:
        for delta in deltas:
            if isinstance(delta, CallOpened | Finish) and (held := seam.close()):
                yield Text(held)
            if isinstance(delta, Text):
                if text := seam.new_text(delta.text):
                    yield replace(delta, text=text)
            elif isinstance(delta, Reasoning):  # A model thinks only at the start of a turn.
                seam.refuse()
            elif isinstance(delta, Usage):
                earlier = self._earlier_tokens
                total = delta.total_tokens and delta.total_tokens + earlier
                yield replace(delta, completion_tokens=delta.completion_tokens + earlier, total_tokens=total)
            elif not isinstance(delta, Start):
                yield moved(delta, seam.offset)
