import asyncio

from app.apis.base import OPENAI
from app.server.http.line import Line
from app.server.http.sink import AsgiSink


class SlowClient:
    """Like uvicorn, it waits before it writes."""

    def __init__(self):
        self.content, self.is_reading = b"", asyncio.Event()
        self.sink = AsgiSink(None, self._send, Line(), OPENAI)

    async def _send(self, message):
        if "body" in message:
            await self.is_reading.wait()
            self.content += message["body"]

    async def begin_to_send(self, frames):
        assert not self.sink.write(frames)
        draining = asyncio.create_task(self.sink.drain())
        await asyncio.sleep(0)
        return draining


def test_bytes_that_come_during_a_send_follow_it_once():
    async def run():
        client = SlowClient()
        waits = [await client.begin_to_send(frames) for frames in (b"a", b"b", b"c")]
        client.is_reading.set()
        await asyncio.gather(*waits)
        assert (client.content, client.sink.is_behind) == (b"abc", False)

    asyncio.run(run())


def test_a_cancelled_wait_loses_nothing():
    async def run():
        client = SlowClient()
        (await client.begin_to_send(b"a")).cancel()
        client.is_reading.set()
        await client.sink.end(b"b")
        assert client.content == b"ab"

    asyncio.run(run())
