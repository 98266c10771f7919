"""Fetches, cancels or erases an answer of /v1/responses by its id."""

import re

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json
from app.apis.base import Url
from app.encryption import SECRET
from app.relay.job import Exchange
from app.resume import errors
from app.resume.archive import Archive
from app.resume.cursor import Cursor
from app.resume.endings import failed_response
from app.resume.frames import ANSWER_ID, Splitter, response_in
from app.resume.head import owner_of
from app.resume.reader import Reader, while_connected

# A cursor at this offset gets an answer's head and state, and none of its body.
PAST_THE_END = 10**12


async def retrieve(archive: Archive, exchange: Exchange, path: Json) -> None:
    is_stream, events_had = read_query(exchange.url)
    answer_id, secret = _parts_of(path["id"])
    with archive.cursor(answer_id, 0 if is_stream else PAST_THE_END) as cursor:
        await _open(cursor, secret, exchange)
        if is_stream:
            await Reader(cursor, exchange.sink, Splitter(events_had)).send()
        else:
            await _send_as_it_stands(archive, cursor, exchange)


async def cancel(archive: Archive, exchange: Exchange, path: Json) -> None:
    """It answers once the response has ended, which may be as `completed` after all."""
    answer_id, secret = _parts_of(path["id"])
    with archive.cursor(answer_id, PAST_THE_END) as cursor:
        await _open(cursor, secret, exchange)
        await _stop(archive, cursor, exchange)
        await _send_as_it_stands(archive, cursor, exchange)


async def erase(archive: Archive, exchange: Exchange, response_id: str) -> bool:
    """Returns whether this client had such an answer. One that is still being written is cancelled first."""
    try:
        answer_id, secret = _parts_of(response_id)
        with archive.cursor(answer_id, PAST_THE_END) as cursor:
            await _open(cursor, secret, exchange, only_background=False)
            await _stop(archive, cursor, exchange)
    except GatewayError as error:
        if error.status == 404:
            return False
        raise
    await archive.delete(answer_id)
    return True


async def _open(cursor: Cursor, secret: str, exchange: Exchange, only_background: bool = True) -> None:
    await cursor.open()
    head = cursor.head
    is_callers = head.owner == owner_of(exchange.caller) and head.has_secret(secret)
    if not is_callers or (only_background and not head.is_background):
        raise errors.not_found()
    cursor.unlock(secret)
    exchange.record.resumed = cursor.answer_id


async def _stop(archive: Archive, cursor: Cursor, exchange: Exchange) -> None:
    await archive.cancel(cursor.answer_id)
    async with while_connected(exchange.sink):
        await cursor.wait_until_over()


async def _send_as_it_stands(archive: Archive, at_end: Cursor, exchange: Exchange) -> None:
    """Sends the response from the last event or, if the answer has not ended, from the first."""
    if error := at_end.error:
        return await exchange.sink.respond(
            failed_response(at_end.answer_id, at_end.secret, at_end.head, error)
        )
    with archive.cursor(at_end.answer_id, at_end.head.last_event if at_end.has_ended else 0) as cursor:
        cursor.unlock(at_end.secret)
        async with while_connected(exchange.sink):
            event = await cursor.read_event()
    return await exchange.sink.respond(response_in(event))


def _parts_of(response_id: str) -> tuple[str, str]:
    """The answer's id and its secret, which an id of version 0.2 lacks."""
    if not (found := re.fullmatch(f"resp_({ANSWER_ID})({SECRET})?", response_id)):
        raise errors.not_found()
    return found[1], found[2] or ""


def read_query(url: Url) -> tuple[bool, int]:
    """Whether a GET asks for a stream, and how many events its client has had."""
    fields = url.query
    stream, after = fields.get("stream", "false").lower(), fields.get("starting_after", "-1")
    if stream not in ("true", "false", "1", "0"):
        raise RequestError("Invalid `stream`: It must be true or false.", "stream")
    if not re.fullmatch("-1|[0-9]{1,12}", after):
        raise RequestError("Invalid `starting_after`: It must be a `sequence_number`.", "starting_after")
    return stream in ("true", "1"), int(after) + 1
