"""What a client of the gateway would have got for a capture. The relay's own answer and sink decide that."""

import asyncio

from starlette.types import Message

from adapters.deltas import Delta
from adapters.errors import truncated
from app.capture.format import Capture, Ending, Head
from app.doctor.apis import NamedApi
from app.doctor.reading import Reader
from app.relay.answer import Answer
from app.relay.sink import Sink
from app.upstream.playback import Read


class Recorder:
    """In the place of the client, it notes what is sent at the capture's own times."""

    def __init__(self) -> None:
        self.now = 0.0
        self.head = Head(status=200)
        self.reads: list[Read] = []

    async def receive(self) -> Message:
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = {"content-type": dict(message["headers"])[b"content-type"].decode()}
            self.head = Head(status=message["status"], headers=headers, at=self.now)
        elif message["body"]:
            self.reads.append((self.now, message["body"]))


def normalized(capture: Capture, vendor: str, api: NamedApi) -> Capture:
    """A capture does not hold its request, so a plain question stands in for that."""
    request, writer = api.client_api.accept(api.streamed(api.question("?"), "replay"), {}, "replay")
    client = Recorder()
    answer = Answer(writer, Sink(client.receive, client.send, None, api.client_api), is_streamed=True)
    asyncio.run(_play(capture, Reader(capture, vendor, request.api), answer, client))
    return Capture(client.head, client.reads, Ending("clean", capture.ending.at))


async def _play(capture: Capture, reader: Reader, answer: Answer, client: Recorder) -> None:
    normalizer, times = reader.pipeline.answer, [*(at for at, _ in capture.reads), capture.ending.at]
    waiting: list[Delta] = []
    for at, deltas in zip(times, reader.read(capture.cuts), strict=False):
        client.now = at
        waiting += deltas
        if normalizer.is_ended:
            answer.put_last(waiting)
            await answer.finish()
            return
        if normalizer.has_output:
            if not answer.put(waiting):
                await answer.drain()
            waiting = []
    client.now = capture.ending.at
    await answer.fail(reader.error or truncated("the capture holds only the start of the stream"))
