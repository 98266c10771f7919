"""Replies that are drawn at random. No two share a word, so a client's text shows where it is from."""

import re
from dataclasses import dataclass
from itertools import accumulate, pairwise

from msgspec.json import encode

from tests.simulation.loop import TICK
from tests.simulation.network import HEAD, REFUSED
from tests.support.upstream import CUT, FOR_EVER, Script

PAUSES = (0, 0, 0, 0, TICK, 0.5, 0.5, 1, 2)  # Like the timeouts, so that the two often meet.
REFUSALS = {
    "busy": (503, "Busy.", {}),
    "limited": (429, "Slow down.", {"retry-after": "1"}),
    "shut": (429, "Slow down.", {"retry-after": "100"}),
    "no key": (401, "Wrong key.", {}),
    "wrong": (400, "That makes no sense.", {}),
    "too long": (400, "prompt is too long: 300000 tokens > 200000 maximum", {}),
}
BREAKS = ("cut", "cut", "cut", "stall", "stall", "pings", "error", "garbage", "short")
# It begins as every word does, so the gateway often has to hold text back.
STOP = " é!"
QUESTION = re.compile(rb"question \d")
THOUGHT = "<think>Hm.</think>"
FAULTS = (*BREAKS, *REFUSALS, "unreachable", "silent", "silent", "empty", "lingers")


@dataclass
class Generation:
    """What a model would write in answer to one request, if nothing broke."""

    sent: object
    prefill: str
    text: str = ""  # With the prefill.
    arguments: str = ""
    thought: str = ""  # It comes before the text.
    tail: str = ""  # A leaked call or a stop sequence. A client sees it only as the text before an error.
    is_leaked: bool = False
    fault: str | None = None
    seconds: float = 0  # That the reply takes.
    moments: tuple = ()  # The times at which its pauses end.


def frame(payload, name=b""):
    return b"%bdata: %b\n\n" % (name and b"event: %b\n" % name, encode(payload))


def chat_events(pieces, arguments):
    def chunk(delta, finish=None):
        return frame(
            {"id": "c", "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        )

    events = [chunk({"role": "assistant"}), *(chunk({"content": piece}) for piece in pieces)]
    if arguments:
        opening = {"index": 0, "id": "call_1", "function": {"name": "note", "arguments": arguments[:5]}}
        rest = {"index": 0, "function": {"arguments": arguments[5:]}}
        events += [chunk({"tool_calls": [opening]}), chunk({"tool_calls": [rest]})]
    return [*events, chunk({}, "tool_calls" if arguments else "stop"), b"data: [DONE]\n\n"]


def anthropic_events(pieces, arguments):
    def event(kind, **fields):
        return frame({"type": kind, **fields}, kind.encode())

    def block(index, opening, kind, name, parts):
        deltas = (event("content_block_delta", index=index, delta={"type": kind, name: p}) for p in parts)
        start = event("content_block_start", index=index, content_block=opening)
        return [start, *deltas, event("content_block_stop", index=index)]

    usage = {"input_tokens": 3, "output_tokens": 1}
    events = [event("message_start", message={"id": "msg_1", "model": "m", "usage": usage})]
    if pieces:
        events += block(0, {"type": "text", "text": ""}, "text_delta", "text", pieces)
    if arguments:
        opening = {"type": "tool_use", "id": "toolu_1", "name": "note", "input": {}}
        events += block(1, opening, "input_json_delta", "partial_json", (arguments[:5], arguments[5:]))
    reason = "tool_use" if arguments else "end_turn"
    return [
        *events,
        event("message_delta", delta={"stop_reason": reason}, usage=usage),
        event("message_stop"),
    ]


def refusal(status, message, headers):
    return Script([encode({"error": {"message": message}})], status, headers)


class Vendors:
    """It answers for all upstreams.

    `claude` speaks Anthropic's protocol, `a` thinks in tags, `b` takes `top_p`, and `c` echoes a prefill.
    Neither `b` nor `c` takes stop sequences.
    """

    def __init__(self, chance, trouble, limits):
        """`trouble` is the share of replies that have a fault. `limits` are the gateway's `[stream]`."""
        self.generations = []
        self._chance = chance
        self._trouble = trouble
        self._limits = limits

    def respond(self, sent):
        chance, last = self._chance, sent.json["messages"][-1]
        prefill = last["content"] if last["role"] == "assistant" else ""
        generation = Generation(sent, prefill if isinstance(prefill, str) else prefill[0]["text"])
        rival = self._rival_of(sent)
        self.generations.append(generation)
        if "top_p" in sent.json and sent.upstream != "b":
            generation.fault, script = "hint", refusal(400, "Unsupported parameter: 'top_p'.", {})
        else:
            generation.fault = chance.choice(FAULTS) if chance.random() < self._trouble else None
            script = self._script(generation)
        script.steps = [chance.choice(PAUSES), *([] if REFUSED in script.steps else [HEAD]), *script.steps]
        if rival and chance.random() < 0.5:
            self._aim_at(rival, script, sent.at)
        pauses = [step for step in script.steps if isinstance(step, int | float)]
        generation.seconds, generation.moments = sum(pauses), tuple(accumulate(pauses, initial=sent.at))
        return script

    def _rival_of(self, sent):
        """The generation that this request is a hedge for."""
        question = QUESTION.search(sent.body)[0]
        others = (each for each in self.generations if question in each.sent.body)
        return next((other for other in others if other.sent.ended_at is None), None)

    def _aim_at(self, rival, script, now):
        """The reply begins just as its rival times out, or sends more. By chance, that is rare."""
        limits = self._limits
        patience = min(limits.content_timeout, limits.first_output_timeout or 99)
        due = min(rival.sent.heard_at + limits.network_timeout, rival.sent.at + patience)
        due = self._chance.choice([due, due, *(at for at in rival.moments if now <= at < due)])
        opening = self._chance.randint(3, 8)
        at_once = [step for step in script.steps[:opening] if not isinstance(step, int | float)]
        script.steps = [max(due - now, 0), *at_once, *script.steps[opening:]]

    def _script(self, generation):
        chance, fault, number = self._chance, generation.fault, len(self.generations)
        if fault in REFUSALS:
            return refusal(*REFUSALS[fault])
        if fault in ("unreachable", "silent"):
            return Script([REFUSED if fault == "unreachable" else FOR_EVER])
        text = "" if fault == "empty" else "".join(f" é{number}.{n}" for n in range(chance.randint(1, 3)))
        generation.text = generation.prefill + text
        if text:
            self._surround(generation, number)
        upstream = generation.sent.upstream
        written = generation.prefill * (upstream == "c") + generation.thought + text + generation.tail
        events_of = anthropic_events if upstream == "claude" else chat_events
        events = events_of(self._cut(written, 3), "" if generation.is_leaked else generation.arguments)
        if fault in BREAKS:
            del events[chance.randrange(len(events)) :]
        if fault == "cut":
            events.append(b'data: {"choices":[{"delta":{"content":"lost'[: chance.randrange(44)])
        elif fault in ("error", "garbage"):
            error = frame({"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}})
            events.append(error if fault == "error" else b"data: {nonsense}\n\n")
        reads = events if chance.random() < 0.5 else self._cut(b"".join(events), 4)
        steps = [step for read in reads for step in (read, chance.choice(PAUSES))[: chance.randint(1, 2)]]
        endings = {"cut": [CUT], "stall": [FOR_EVER], "lingers": [FOR_EVER], "pings": [b":\n\n", 1] * 9}
        return Script(steps + endings.get(fault, []))

    def _surround(self, generation, number):
        """Gives it what may stand around the text: a thought, and a call or a stop sequence."""
        chance, sent, arguments = self._chance, generation.sent, f'{{"from":{number}}}'
        if sent.upstream == "a" and not generation.prefill and chance.random() < 0.3:
            generation.thought = THOUGHT
        if b"to a stop" in sent.body and sent.upstream in ("b", "c"):
            generation.tail = f"{STOP} and beyond"
        elif "tools" in sent.json and sent.upstream != "claude" and chance.random() < 0.5:
            generation.arguments, generation.is_leaked = arguments, True
            generation.tail = f'<tool_call>{{"name":"note","arguments":{arguments}}}</tool_call>'
        elif chance.random() < 0.15:
            generation.arguments = arguments

    def _cut(self, whole, most):
        cuts = sorted({self._chance.randrange(len(whole) + 1) for _ in range(most)} | {0, len(whole)})
        return [whole[start:end] for start, end in pairwise(cuts)]
