"""A client of the ASGI application, and what it makes of a response on each API."""

import asyncio
import weakref
from dataclasses import dataclass, field
from functools import partial

from msgspec.json import decode, encode

from app.server.http.line import LINE, Line

NOTE = {"name": "note", "parameters": {"type": "object", "properties": {"from": {"type": "integer"}}}}


@dataclass
class Reading:
    text: str = ""
    arguments: str = ""  # Of all calls, joined.
    error: str | None = None  # Its code.
    endings: int = 0  # How often the response said that the answer was whole.
    openings: int = 0


class Api:
    """Its `tools` offer the tool `note`, and its `stop_field` takes stop sequences."""

    stop_field = "stop"

    def request(self, question):
        """Its address and its body."""
        return self.path, question

    def events(self, content):
        lines = content[: content.rfind(b"\n\n") + 1].split(b"\n")
        return [decode(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: {")]


class Chat(Api):
    path = "/v1/chat/completions"
    tools = ({"type": "function", "function": NOTE},)

    def question(self, model, prompt, stream):
        return {"model": model, "stream": stream, "messages": [{"role": "user", "content": prompt}]}

    def read_event(self, event, reading):
        for choice in event.get("choices", ()):
            delta = choice.get("delta") or choice.get("message") or {}
            reading.text += delta.get("content") or ""
            reading.arguments += "".join(c["function"]["arguments"] for c in delta.get("tool_calls") or ())
            reading.openings += "role" in delta
            reading.endings += bool(choice.get("finish_reason"))

    read_body = read_event


class Responses(Api):
    path = "/v1/responses"
    tools = ({"type": "function", **NOTE},)
    stop_field = None

    def question(self, model, prompt, stream):
        return {"model": model, "stream": stream, "input": prompt}

    def read_event(self, event, reading):
        kind = event["type"]
        reading.text += event["delta"] if kind == "response.output_text.delta" else ""
        reading.arguments += event["delta"] if kind == "response.function_call_arguments.delta" else ""
        reading.openings += kind == "response.created"
        reading.endings += kind in ("response.completed", "response.incomplete")

    def read_body(self, body, reading):
        for item in body["output"]:
            if item["type"] == "message":
                reading.text += "".join(part["text"] for part in item["content"])
            reading.arguments += item.get("arguments", "")
        reading.openings = reading.endings = 1


class Messages(Chat):
    path = "/v1/messages"
    tools = ({"name": "note", "input_schema": NOTE["parameters"]},)
    stop_field = "stop_sequences"

    def question(self, model, prompt, stream):
        return super().question(model, prompt, stream) | {"max_tokens": 1000}

    def read_event(self, event, reading):
        if event["type"] == "content_block_delta":
            reading.text += event["delta"].get("text", "")
            reading.arguments += event["delta"].get("partial_json", "")
        reading.openings += event["type"] == "message_start"
        reading.endings += event["type"] == "message_stop"

    def read_body(self, body, reading):
        for block in body["content"]:
            reading.text += block.get("text", "")
            reading.arguments += encode(block["input"]).decode() if "input" in block else ""
        reading.openings = reading.endings = 1


class Gemini(Api):
    is_resumable = False
    tools = ({"functionDeclarations": [NOTE]},)

    def __init__(self, query):
        self._query = query

    def question(self, model, prompt, stream):
        return {"model": model, "stream": stream, "contents": [{"parts": [{"text": prompt}]}]}

    def request(self, question):
        method = f"streamGenerateContent{self._query}" if question["stream"] else "generateContent"
        config = {"topP": question.get("top_p"), "stopSequences": question.get("stop")}
        body = {"contents": question["contents"], "tools": question.get("tools"), "generationConfig": config}
        return f"/v1beta/models/{question['model']}:{method}", body

    def events(self, content):
        """In both forms each is on a line of its own. No other line may hold anything."""
        lines = [line for line in content.split(b"\n")[:-1] if line]
        assert not any(line.startswith(b'data: {"error"') for line in lines), "Gemini CLI would ignore it"
        if not self._query:
            assert not content.endswith(b"]") or len(decode(content)) == len(lines)
            return [decode(line[1:]) for line in lines]
        return [decode(line.removeprefix(b"data: ")) for line in lines]

    def read_event(self, event, reading):
        [candidate] = event["candidates"]
        assert not reading.endings and candidate["content"]["parts"]
        for part in candidate["content"]["parts"]:
            reading.text += "" if part.get("thought") else part.get("text", "")
            reading.arguments += (
                encode(part["functionCall"]["args"]).decode() if "functionCall" in part else ""
            )
        reading.openings = 1
        reading.endings += "finishReason" in candidate

    read_body = read_event


class Plain(Api):
    """Any other route. Its body is given whole, and tests read its response themselves."""

    def __init__(self, path):
        self.path = path


APIS = {"chat": Chat(), "responses": Responses(), "messages": Messages()}
APIS |= {"gemini": Gemini("?alt=sse"), "gemini-array": Gemini("")}


@dataclass(eq=False)
class Client:
    api: object
    body: dict
    headers: dict = field(default_factory=dict)
    stalls: tuple = ()  # The spans of time, from its start, in which it reads nothing.
    leaves_after: float | None = None
    method: str = "POST"
    sends_at_once = True  # Its body is at the server when its request begins.

    def __post_init__(self):
        self.status = self.task = self.started = self.left_at = self.ended_at = self._lent = None
        self.response_headers = {}
        self.pieces = []  # With the time at which each came.
        self._address, body = self.api.request(self.body)
        self._request = [{"type": "http.request", "body": encode(body), "more_body": False}]

    @property
    def content(self):
        return b"".join(piece for _, piece in self.pieces)

    @property
    def is_still_held(self):
        """Whether the gateway still refers to the request, be it only from a reference cycle."""
        return bool(self._lent and self._lent())

    async def ask(self, application):
        self._loop, self._is_over = asyncio.get_running_loop(), asyncio.Event()
        self.started = self._loop.time()
        self._line = Line(self._send_now, has_whole_request=self.sends_at_once)
        headers = {"host": "localhost", "content-type": "application/json"} | self.headers
        path, _, query = self._address.partition("?")
        scope = {
            "type": "http",
            "method": self.method,
            "path": path,
            "query_string": query.encode(),
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
            LINE: self._line,
        }
        timer = self.leaves_after is not None and self._loop.call_later(self.leaves_after, self._leave)
        send = partial(self._send)
        self._lent = weakref.ref(send)
        try:
            await application(scope, self._receive, send)
        finally:
            self._is_over.set()
            if timer:
                timer.cancel()

    def read(self, content=None):
        """A frame that lacks its end is left out, as any client would leave it."""
        reading, content = Reading(), self.content if content is None else content
        is_stream = self.status == 200 and "content-length" not in self.response_headers
        events = self.api.events(content) if is_stream else [decode(content)] if content else []
        for event in events:
            if error := event.get("error"):
                assert not reading.error, "two errors"
                reading.error = (
                    error["details"][0]["reason"] if "status" in error else error.get("code") or error["type"]
                )
            elif not (reading.error and event.get("type") == "response.failed"):
                assert not reading.error, "an event after the error"
                (self.api.read_event if is_stream else self.api.read_body)(event, reading)
        return reading

    def _leave(self):
        if not self._is_over.is_set():
            self.left_at = self._loop.time()
            self._line.note_lost()
            self._is_over.set()

    def _stalled_for(self):
        now = self._loop.time() - self.started
        return max((end - now for start, end in self.stalls if start <= now < end), default=0)

    async def _receive(self):
        if self._request:
            return self._request.pop()
        await self._is_over.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        """As uvicorn's: it waits before it writes, and drops what is sent to a client that has left."""
        while (seconds := self._stalled_for()) and self.left_at is None:
            try:
                async with asyncio.timeout(seconds):
                    await self._is_over.wait()
            except TimeoutError:
                pass
        if self.left_at is not None:
            return
        assert self.ended_at is None, "something was sent after the response's end"
        if message["type"] == "http.response.start":
            assert self.status is None, "the head was sent twice"
            self.status = message["status"]
            self.response_headers = {name.decode(): value.decode() for name, value in message["headers"]}
            return
        self.pieces.append((self._loop.time(), message["body"]))
        if not message.get("more_body"):
            self.ended_at = self._loop.time()
            self._is_over.set()

    def _send_now(self, piece):
        if self.left_at is not None or (self.stalls and self._stalled_for()):
            return False
        assert self.status and self.ended_at is None, "a piece was sent outside the response"
        self.pieces.append((self._loop.time(), piece))
        return True
