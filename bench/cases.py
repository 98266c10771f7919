"""Inputs that would show a cost that is worse than linear."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import replies
from bench.apis import CHAT, MESSAGES, RESPONSES, Api
from bench.replies import Reply
from bench.rig import NO_HISTORY, History

TEXT = "some earlier words, " * 10


def chat_history(messages: int) -> History:
    """An agent's: a question, a call, its result and an answer, again and again."""

    def loop(call_id: str) -> list[object]:
        call = {"id": call_id, "type": "function", "function": {"name": "read", "arguments": '{"page":1}'}}
        return [
            {"role": "user", "content": TEXT},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": TEXT},
            {"role": "assistant", "content": TEXT},
        ]

    return _history(loop, messages)


def responses_history(items: int) -> History:
    def loop(call_id: str) -> list[object]:
        return [
            {"role": "user", "content": TEXT},
            {"type": "function_call", "call_id": call_id, "name": "read", "arguments": '{"page":1}'},
            {"type": "function_call_output", "call_id": call_id, "output": TEXT},
            {"role": "assistant", "content": TEXT},
        ]

    return _history(loop, items)


def messages_history(messages: int) -> History:
    def loop(call_id: str) -> list[object]:
        call = {"type": "tool_use", "id": call_id, "name": "read", "input": {"page": 1}}
        return [
            {"role": "user", "content": TEXT},
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": TEXT}]},
            {"role": "assistant", "content": TEXT},
        ]

    return _history(loop, messages)


def _history(loop: Callable[[str], list[object]], size: int) -> History:
    messages = [message for number in range(size // 4) for message in loop(f"call_{number}")]
    return History(messages, size // 4 * 3 * len(TEXT))


@dataclass(frozen=True)
class Case:
    title: str
    usual_size: int
    reply: Callable[[int], Reply]
    history: Callable[[int], History] = lambda _: NO_HISTORY
    api: Api = CHAT


def _short(protocol: str) -> Callable[[int], Reply]:
    return lambda _: replies.burst(protocol, 5)


CASES = {
    "events": Case("Events in an answer", 10_000, partial(replies.burst, "openai")),
    "event": Case("Bytes of one event, at once", 2_000_000, replies.one_event),
    "reads": Case("Bytes of one event, in 1 KB reads", 1_000_000, replies.one_event_in_small_reads),
    "arguments": Case("Fragments of tool arguments", 10_000, replies.tool_call),
    "repairs": Case("Events that each need a repair", 5_000, replies.broken_events),
    "glued": Case("Events glued into one line", 5_000, replies.glued_events),
    "comments": Case("Comment lines before an answer", 100_000, replies.comments),
    "newlines": Case("Raw newlines in one event", 10_000, replies.raw_newlines),
    "messages": Case("Messages, to OpenAI", 2_000, _short("openai"), chat_history),
    "translated": Case("Messages, to Anthropic", 2_000, _short("anthropic"), chat_history),
    "items": Case(
        "Items on /v1/responses, to Anthropic", 2_000, _short("anthropic"), responses_history, RESPONSES
    ),
    "claude": Case(
        "Messages on /v1/messages, to Anthropic", 2_000, _short("anthropic"), messages_history, MESSAGES
    ),
    "claude-translated": Case(
        "Messages on /v1/messages, to OpenAI", 2_000, _short("openai"), messages_history, MESSAGES
    ),
}
