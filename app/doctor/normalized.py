"""What a client of the gateway would have got for a capture."""

from adapters.deltas import Delta
from adapters.errors import truncated
from adapters.json_values import encode
from app.apis.chat.writer import ChatWriter
from app.capture.format import Capture, Ending, Head
from app.doctor.reading import Reader
from app.upstream.playback import Read


def normalized(capture: Capture, vendor: str) -> Capture:
    """A failure before any output is an error status with a JSON body, and a later one a last frame."""
    reader, writer = Reader(capture, vendor), ChatWriter("chatcmpl-replay", "replay", include_usage=True)
    answer, end = reader.pipeline.answer, capture.ending.at
    reads: list[Read] = []
    waiting: list[Delta] = []
    for at, deltas in zip([*(at for at, _ in capture.reads), end], reader.read(capture.cuts), strict=False):
        waiting += deltas
        if answer.has_output or answer.is_ended:
            reads.append((at, writer.write(waiting)))
            waiting = []
    if not answer.is_ended:
        error = reader.error or truncated("the capture holds only the start of the stream")
        if not reads:
            head = Head(status=error.status, headers={"content-type": "application/json"}, at=end)
            return Capture(head, [(end, encode({"error": error.fields()}))], Ending("clean", end))
        reads.append((end, writer.fail(error)))
    head = Head(status=200, headers={"content-type": "text/event-stream; charset=utf-8"}, at=reads[0][0])
    return Capture(head, [read for read in reads if read[1]], Ending("clean", end))
