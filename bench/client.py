"""A client that only notes bytes and their times, and leaves reading them until later."""

import asyncio
import uuid
from dataclasses import dataclass, field
from typing import Self, cast

import httptools
from msgspec.json import decode

from bench.apis import Api
from bench.replies import STAMP, Reply, now_us


@dataclass(frozen=True)
class Question:
    api: Api
    head: bytes  # Without its last, blank line.
    body: bytes
    expected: Reply
    is_resumable: bool = False

    def request(self) -> list[bytes]:
        """Each has a key of its own, since a repeated one would get the stored answer."""
        key = f"idempotency-key: {uuid.uuid4()}\r\n" if self.is_resumable else ""
        return [self.head + key.encode() + b"\r\n", self.body]


@dataclass
class Answer:
    question: Question
    asked_us: int = field(default_factory=now_us)
    pieces: list[tuple[int, bytes]] = field(default_factory=list)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def body(self) -> bytes:
        return b"".join(piece for _, piece in self.pieces)

    def delays_ms(self) -> list[float]:
        """From the upstream's write of each paced event to the client's read."""
        return [(read - int(sent)) / 1000 for read, piece in self.pieces for sent in STAMP.findall(piece)]

    def seconds_to_first_output(self) -> float:
        first_word, body = self.question.expected.text.split()[0], b""
        for read, piece in self.pieces:
            if first_word in (body := body + piece):
                return (read - self.asked_us) / 1e6
        raise ValueError("the answer has no output")

    def is_whole(self) -> bool:
        question, lines = self.question, self.body.splitlines()
        found: dict[str, list[str]] = {"text": [], "arguments": [], "finish": []}
        events = [decode(line[6:]) for line in lines if line.startswith(b"data: {")]
        for event in events:
            for kind, piece in question.api.pieces(event):
                found[kind].append(piece)
        return (
            bool(found["finish"])
            and STAMP.sub(b"", "".join(found["text"]).encode()) == question.expected.text
            and "".join(found["arguments"]).encode() == question.expected.arguments
            and (not question.is_resumable or sum(line.startswith(b"id:") for line in lines) >= len(events))
        )


class Client(asyncio.Protocol):
    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)

    @classmethod
    async def connect(cls, port: int) -> Self:
        _, client = await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port)
        return client

    def ask(self, question: Question) -> Answer:
        self._answer = Answer(question)
        self.transport.writelines(question.request())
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
