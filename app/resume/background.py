"""The handlers for GET /v1/responses/ID and POST /v1/responses/ID/cancel."""

import re
from urllib.parse import parse_qsl

from adapters.errors import RequestError
from adapters.json_values import Json
from app.relay.job import Exchange
from app.resume import errors
from app.resume.archive import Archive
from app.resume.cursor import Cursor
from app.resume.endings import failed_response
from app.resume.frames import ANSWER_ID, Splitter
from app.resume.head import owner_of
from app.resume.reader import Reader, while_connected
from app.resume.responses import response_in

# A cursor here gets an answer's head and state, and none of its body.
PAST_THE_END = 10**12


async def retrieve(archive: Archive, exchange: Exchange, path: Json) -> None:
    is_stream, events_had = _read_query(exchange.url.query_string)
    with archive.cursor(_answer_of(path["id"]), 0 if is_stream else PAST_THE_END) as cursor:
        await _open(cursor, exchange)
        if is_stream:
            await Reader(cursor, exchange.sink, Splitter(events_had)).send()
        else:
            await _send_as_it_stands(archive, cursor, exchange)


async def cancel(archive: Archive, exchange: Exchange, path: Json) -> None:
    """It answers once the response has ended, which may be as `completed` after all."""
    with archive.cursor(_answer_of(path["id"]), PAST_THE_END) as cursor:
        await _open(cursor, exchange)
        await archive.cancel(cursor.answer)
        async with while_connected(exchange.sink):
            await cursor.wait_until_over()
        await _send_as_it_stands(archive, cursor, exchange)


async def _open(cursor: Cursor, exchange: Exchange) -> None:
    await cursor.open()
    if not (cursor.head.is_background and cursor.head.owner == owner_of(exchange.caller)):
        raise errors.not_found()
    exchange.record.resumed = cursor.answer


async def _send_as_it_stands(archive: Archive, at_end: Cursor, exchange: Exchange) -> None:
    """The last event has the whole response. Until then, the first one stands for it."""
    if error := at_end.error:
        return await exchange.sink.respond(failed_response(at_end.answer, at_end.head, error))
    with archive.cursor(at_end.answer, at_end.head.last_event if at_end.has_ended else 0) as cursor:
        async with while_connected(exchange.sink):
            event = await cursor.read_event()
    return await exchange.sink.respond(response_in(event))


def _answer_of(response_id: str) -> str:
    if not (found := re.fullmatch(f"resp_({ANSWER_ID})", response_id)):
        raise errors.not_found()
    return found[1]


def _read_query(query: bytes) -> tuple[bool, int]:
    """Whether a GET asks for a stream, and how many events its client has had."""
    fields = dict(parse_qsl(query.decode("latin-1")))
    stream, after = fields.get("stream", "false").lower(), fields.get("starting_after", "-1")
    if stream not in ("true", "false", "1", "0"):
        raise RequestError("Invalid `stream`: It must be true or false.", "stream")
    if not re.fullmatch("-1|[0-9]{1,12}", after):
        raise RequestError("Invalid `starting_after`: It must be a `sequence_number`.", "starting_after")
    return stream in ("true", "1"), int(after) + 1
