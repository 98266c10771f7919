"""A scripted model on each upstream protocol. An answer is a list of events, so that a test can cut it."""

import json

from tests.clients.vendors import PREAMBLE, THOUGHT, Anthropic, Gemini, events, signature_of
from tests.doctor.streams import call_piece, frame
from tests.support.messages import ON_BEDROCK, invoked
from tests.support.responses import function_call, message, reasoning, responses_stream
from tests.support.samples import DONE, chunk, sse, typed

SIGNATURE = signature_of(400)


def halves(arguments):
    text = json.dumps(arguments)
    return text[:5], text[5:]


class ClaudeOnVertex(Anthropic):
    name = "vertex"


class ClaudeOnBedrock(Anthropic):
    name, model = "bedrock", ON_BEDROCK
    too_long = {"message": "Input is too long for requested model."}

    def says(self, *words):
        return list(map(invoked, super().says(*words)))

    def calls(self, calls):
        return list(map(invoked, super().calls(calls)))


class Chat:
    """It interleaves its calls, and gives them the same ids in every answer."""

    name, model, signature = "openai-compatible", "some-model", None
    too_long = {
        "message": "request (9 tokens) exceeds the available context size (8 tokens), try increasing it"
    }

    def says(self, *words):
        return [*map(chunk, words), chunk(finish="stop"), DONE]

    def calls(self, calls):
        numbered = list(enumerate(calls))
        heads = [
            call_piece(halves(arguments)[0], at, name, f"call_{at}") for at, (name, arguments) in numbered
        ]
        tails = [call_piece(halves(arguments)[1], at) for at, (_, arguments) in numbered]
        return [chunk(reasoning_content=THOUGHT), *heads, *tails, chunk(finish="tool_calls"), DONE]


class Responses:
    name, model, signature = "openai-responses", "gpt-5.5", SIGNATURE
    too_long = {"message": "Your input exceeds the context window of this model."}

    def says(self, *words):
        whole = events(responses_stream(message("".join(words))))
        place = {"output_index": 0, "item_id": "msg_1"}
        deltas = [typed("response.output_text.delta", **place, delta=word) for word in words]
        return [*whole[:2], *deltas, *whole[3:]]

    def calls(self, calls):
        items = [function_call(at, json.dumps(call[1]), name=call[0]) for at, call in enumerate(calls)]
        return events(responses_stream(reasoning(THOUGHT, secret=SIGNATURE), *items))


class Converse:
    name, model, signature = "bedrock", "us.openai.gpt-5.5", SIGNATURE
    too_long = ClaudeOnBedrock.too_long

    def says(self, *words):
        return self._answer([self._delta(0, text=word) for word in words], "end_turn")

    def calls(self, calls):
        frames = [
            self._delta(0, reasoningContent=part) for part in ({"text": THOUGHT}, {"signature": SIGNATURE})
        ]
        frames.append(frame("contentBlockStop", contentBlockIndex=0))
        for at, (name, arguments) in enumerate(calls, 1):
            use = {"toolUseId": f"tooluse_{at}", "name": name}
            frames.append(frame("contentBlockStart", contentBlockIndex=at, start={"toolUse": use}))
            frames += [self._delta(at, toolUse={"input": half}) for half in halves(arguments)]
        return self._answer(frames, "tool_use")

    def _delta(self, index, **delta):
        return frame("contentBlockDelta", contentBlockIndex=index, delta=delta)

    def _answer(self, frames, reason):
        usage = frame("metadata", usage={"inputTokens": 3, "outputTokens": 5})
        return [
            frame("messageStart", role="assistant"),
            *frames,
            frame("messageStop", stopReason=reason),
            usage,
        ]


class Cohere:
    name, model, signature = "cohere", "command-a-03-2025", None
    too_long = {"message": "too many tokens: total number of tokens in the prompt cannot exceed 8"}

    def says(self, *words):
        return self._answer(
            [self._event("content-delta", content={"text": word}) for word in words], "COMPLETE"
        )

    def calls(self, calls):
        said = [self._event("tool-plan-delta", tool_plan=PREAMBLE)]
        for at, (name, arguments) in enumerate(calls):
            call = {"id": f"{name}_{at}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            said.append(self._event("tool-call-start", at, tool_calls=call))
        return self._answer(said, "TOOL_CALL")

    def _event(self, kind, index=0, **message):
        return typed(kind, index=index, delta={"message": message})

    def _answer(self, said, reason):
        return [typed("message-start", id="c1"), *said, typed("message-end", delta={"finish_reason": reason})]


class Ollama:
    name, model, signature = "ollama", "qwen3", None
    too_long = "the input length exceeds the context length"

    def says(self, *words):
        return [*(self._line({"content": word}) for word in words), self._line({}, done=True)]

    def calls(self, calls):
        asked = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
        return [
            self._line({"thinking": THOUGHT}),
            self._line({"tool_calls": asked}),
            self._line({}, done=True),
        ]

    def _line(self, message, done=False):
        line = {"model": self.model, "message": {"role": "assistant"} | message, "done": done}
        return json.dumps(line, ensure_ascii=False).encode() + b"\n"


class DashScope:
    name, model, signature = "dashscope", "qwen-plus", None
    too_long = {"code": "InvalidParameter", "message": "Range of input length should be [1, 8]"}

    def says(self, *words):
        return [*(self._event({"content": word}) for word in words), self._event({}, "stop")]

    def calls(self, calls):
        asked = [
            {"index": at, "id": f"call_{at}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for at, (name, arguments) in enumerate(calls)
        ]
        return [self._event({"reasoning_content": THOUGHT}), self._event({"tool_calls": asked}, "tool_calls")]

    def _event(self, message, finish="null"):
        return sse({"output": {"choices": [{"message": message, "finish_reason": finish}]}}, "result")


PROTOCOLS = [
    *(Anthropic, ClaudeOnVertex, ClaudeOnBedrock),
    *(Chat, Responses, Gemini, Converse, Cohere, Ollama, DashScope),
]
