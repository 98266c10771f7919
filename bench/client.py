"""A client that only notes bytes and their times, and leaves reading them until later."""

import asyncio
from dataclasses import dataclass, field
from typing import Self, cast

import httptools
from msgspec.json import decode

from bench.replies import STAMP, Reply, now_us


@dataclass
class Answer:
    expected: Reply
    pieces: list[tuple[int, bytes]] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def body(self) -> bytes:
        return b"".join(piece for _, piece in self.pieces)

    def delays_ms(self) -> list[float]:
        """From the upstream's write of each paced event to the client's read."""
        return [(read - int(sent)) / 1000 for read, piece in self.pieces for sent in STAMP.findall(piece)]

    def is_whole(self) -> bool:
        text, arguments, is_finished = [], [], False
        for line in self.body.splitlines():
            event = decode(line[6:]) if line.startswith(b"data: {") else {}
            if event.get("type") == "response.output_text.delta":
                text.append(event["delta"])
            is_finished |= event.get("type") == "response.completed"
            for choice in event.get("choices", []):
                text.append(choice["delta"].get("content") or "")
                calls = choice["delta"].get("tool_calls") or []
                arguments += [call["function"].get("arguments", "") for call in calls]
                is_finished |= choice.get("finish_reason") in ("stop", "tool_calls")
        return (
            is_finished
            and STAMP.sub(b"", "".join(text).encode()) == self.expected.text
            and "".join(arguments).encode() == self.expected.arguments
        )


@dataclass(frozen=True)
class Question:
    request: bytes
    expected: Reply


class Client(asyncio.Protocol):
    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)

    @classmethod
    async def connect(cls, port: int) -> Self:
        _, client = await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port)
        return client

    def ask(self, question: Question) -> Answer:
        self._answer = Answer(question.expected)
        self.transport.write(question.request)
        return self._answer

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._answer.ended.set()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._answer.pieces.append((now_us(), body))

    def on_message_complete(self) -> None:
        if not self._parser.should_keep_alive():
            self.transport.close()
        self._answer.ended.set()
