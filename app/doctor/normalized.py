"""What a client of the gateway would have got for a capture, as the relay's own responder sends it."""

import asyncio

from adapters.deltas import Delta
from adapters.errors import truncated
from app.capture.format import Capture, Ending
from app.doctor.apis import NamedApi
from app.doctor.reading import Reader
from app.doctor.recorder import Recorder
from app.relay.responder import Responder


def normalized(capture: Capture, vendor: str, api: NamedApi) -> Capture:
    """A capture does not hold its request, so a plain question stands in for that."""
    body = api.streamed(api.question("?"), "replay")
    request, writer = api.client_api.accept(body, {}, "replay", api.url("replay"))
    client = Recorder(api.client_api)
    responder = Responder(writer, client, is_streamed=True)
    asyncio.run(_play(capture, Reader(capture, vendor, request.api, writer.stages()), responder, client))
    return Capture(client.head, client.reads, Ending("clean", capture.ending.at))


async def _play(capture: Capture, reader: Reader, responder: Responder, client: Recorder) -> None:
    times = [*(at for at, _ in capture.reads), capture.ending.at]
    unsent: list[Delta] = []
    for client.now, deltas in zip(times, reader.read(capture.cuts), strict=False):
        unsent += deltas
        if reader.pipeline.is_ended:
            return await responder.finish(unsent)
        if reader.pipeline.has_output:
            responder.write(unsent)
            unsent = []
    client.now = capture.ending.at
    return await responder.fail(reader.error or truncated("the capture holds only the start of the stream"))
