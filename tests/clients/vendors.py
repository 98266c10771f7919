"""What the scripted models say in each vendor's protocol, and what that vendor must get back."""

import base64
import json
import random

from tests.support.samples import anthropic_block, anthropic_message, sse

THOUGHT = "Two cities, so two calls. "
PREAMBLE = "I will look."


def signature_of(length):
    return base64.b64encode(random.Random(length).randbytes(length // 4 * 3)).decode()


def events(stream):
    return [event + b"\n\n" for event in stream.split(b"\n\n")[:-1]]


def texts_of(content):
    return [content] if isinstance(content, str) else [block["text"] for block in content if "text" in block]


class Anthropic:
    """Each answer is a list of events, so that a test can cut it or pause it."""

    name = "anthropic"
    model = "claude-sonnet-4-6"
    ending = 2  # How many events close an answer.
    too_long = {"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}

    def says(self, *words, thought=None):
        blocks = [self._thinking(thought, signature_of(200))] if thought else []
        return events(anthropic_message(*blocks, self._text(len(blocks), words)))

    def calls(self, calls, state_bytes=400):
        """The state is the thinking and its signature, half each."""
        self.thought = THOUGHT * (state_bytes // 2 // len(THOUGHT))
        self.signature = signature_of(state_bytes - len(self.thought))
        blocks = [self._thinking(self.thought, self.signature), self._text(1, [PREAMBLE])]
        for number, (name, arguments) in enumerate(calls):
            text = json.dumps(arguments)
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in (text[:5], text[5:])]
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            blocks.append(anthropic_block(len(blocks), block, *deltas))
        return events(anthropic_message(*blocks, stop="tool_use"))

    def results(self, first, second, calls):
        """The tools' results in the second request, once all else in it is as the vendor demands."""
        *before, answer, results = second["messages"]
        assert (before, second.get("system"), second["tools"]) == (
            first["messages"],
            first.get("system"),
            first["tools"],
        )
        uses = [
            {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
            for number, (name, arguments) in enumerate(calls)
        ]
        thinking = {"type": "thinking", "thinking": self.thought, "signature": self.signature}
        assert answer == {
            "role": "assistant",
            "content": [thinking, {"type": "text", "text": PREAMBLE}, *uses],
        }
        assert [block["tool_use_id"] for block in results["content"]] == [use["id"] for use in uses]
        return [json.dumps(block["content"]) for block in results["content"]]

    def turns(self, request):
        """As (whether it is the model's, its texts)."""
        return [(turn["role"] == "assistant", texts_of(turn["content"])) for turn in request["messages"]]

    def schema(self, request):
        return request["output_config"]["format"]["schema"]

    def _thinking(self, thought, signature):
        deltas = [
            {"type": "thinking_delta", "thinking": thought},
            {"type": "signature_delta", "signature": signature},
        ]
        return anthropic_block(0, {"type": "thinking", "thinking": "", "signature": ""}, *deltas)

    def _text(self, index, words):
        deltas = [{"type": "text_delta", "text": word} for word in words]
        return anthropic_block(index, {"type": "text", "text": ""}, *deltas)


class Gemini:
    name = "gemini"
    model = "gemini-3-pro-preview"
    ending = 1
    too_long = {
        "code": 400,
        "status": "INVALID_ARGUMENT",
        "message": "The input token count (9) exceeds the maximum number of tokens allowed (8).",
    }

    def says(self, *words, thought=None):
        thoughts = [{"text": thought, "thought": True}] if thought else []
        return self._answer([*thoughts, *({"text": word} for word in words)])

    def calls(self, calls, state_bytes=400):
        """The state is the signature, which only the first of parallel calls has."""
        self.signature = signature_of(state_bytes)
        return self._answer([{"text": THOUGHT, "thought": True}, {"text": PREAMBLE}, *self._calls(calls)])

    def results(self, first, second, calls):
        *before, answer, results = second["contents"]
        assert (before, second["tools"]) == (first["contents"], first["tools"])
        responses = [part["functionResponse"] for part in results["parts"]]
        asked = [part["functionCall"] for part in answer["parts"] if "functionCall" in part]
        assert [call.pop("id", None) for call in asked] == [response.get("id") for response in responses]
        assert answer == {"role": "model", "parts": [{"text": PREAMBLE}, *self._calls(calls)]}
        assert [response["name"] for response in responses] == [name for name, _ in calls]
        return [json.dumps(response["response"]) for response in responses]

    def turns(self, request):
        return [
            (turn["role"] == "model", [part["text"] for part in turn["parts"]])
            for turn in request["contents"]
        ]

    def schema(self, request):
        assert request["generationConfig"]["responseMimeType"] == "application/json"
        return request["generationConfig"]["responseJsonSchema"]

    def _calls(self, calls):
        parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
        parts[0]["thoughtSignature"] = self.signature
        return parts

    def _answer(self, parts):
        candidates = [{"content": {"role": "model", "parts": [part]}} for part in [*parts, {"text": ""}]]
        candidates[-1]["finishReason"] = "STOP"
        usage = {"promptTokenCount": 3, "candidatesTokenCount": 5, "totalTokenCount": 8}
        return [sse({"candidates": [candidate], "usageMetadata": usage}) for candidate in candidates]


VENDORS = [Anthropic, Gemini]
