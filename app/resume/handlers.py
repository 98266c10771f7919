"""The handler for requests that may be resumable: it starts an answer, or joins the one that has the key."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.apis.base import ClientApi
from app.encryption import Cipher, new_secret
from app.errors import as_error, shutting_down
from app.offload import offload_if
from app.relay.job import Exchange
from app.resume import errors
from app.resume.archive import Archive
from app.resume.cursor import Cursor
from app.resume.endings import error_frames
from app.resume.frames import EventId, Splitter
from app.resume.head import Head, head_for
from app.resume.reader import Reader
from app.resume.sink import StoringSink
from app.resume.transcript import Transcript
from app.settings.root import Settings
from app.upstream.caller import whose_share

# The plain handler: it reads and admits a request, and returns the work that answers it.
Generate = Callable[[ClientApi, Exchange, Json], Awaitable[None]]

KEY, LAST_EVENT_ID = "idempotency-key", "last-event-id"


def never_resume(generate: Generate, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
    """The handler when resuming is off. It refuses to resume, or a client would splice two answers."""
    if exchange.headers.get(LAST_EVENT_ID) and exchange.headers.get(KEY):
        raise errors.not_found()
    return generate(api, exchange, body)


class Resuming:
    def __init__(self, generate: Generate, settings: Settings, archive: Archive) -> None:
        self._generate = generate
        self._settings = settings.resume
        self._archive = archive
        self._whose_share = whose_share(settings)
        self._needs_the_store = bool(settings.store and settings.store.on_failure == "refuse")

    def answer(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        is_background = api.asks_for_background(body)
        if is_background or exchange.headers.get(KEY) or exchange.headers.get(LAST_EVENT_ID):
            return self._answer(api, exchange, body, is_background)
        return self._generate(api, exchange, body)

    async def _answer(self, api: ClientApi, exchange: Exchange, body: Json, is_background: bool) -> None:
        asked = exchange.caller, exchange.headers.get(KEY, ""), exchange.record.route, body, is_background
        head, cipher = await offload_if(exchange.body.is_large(), head_for, *asked)
        work: Awaitable[None]
        if last_id := exchange.headers.get(LAST_EVENT_ID):
            last = EventId.parse(last_id)
            work = self._join(last.answer_id, head, cipher, exchange, last)
        else:
            work = await self._claim(api, exchange, body, head, cipher)
        del body, asked  # A long stream should not hold a long prompt.
        await work

    async def _claim(
        self, api: ClientApi, exchange: Exchange, body: Json, head: Head, cipher: Cipher
    ) -> Awaitable[None]:
        """Asks the store who has the key, and returns the work that follows from that."""
        client = self._whose_share(exchange.caller)
        transcript = Transcript(exchange.record.id, new_secret(), head, self._settings, client)
        head.set_secret(transcript.secret, cipher)
        try:
            answer_id = await self._archive.begin(transcript)
        except GatewayError:
            if self._needs_the_store or head.is_background:
                raise
            return self._generate(api, exchange, body)
        if answer_id != transcript.id:
            return self._join(answer_id, head, cipher, exchange)
        api = api.for_storing(transcript.secret, head.is_background)
        return self._write(api, exchange, body, transcript)

    async def _join(
        self, answer_id: str, asked: Head, cipher: Cipher, exchange: Exchange, last: EventId | None = None
    ) -> None:
        """Sends the answer to a request that was made before, from its start or after the event `last`."""
        exchange.body.release()
        splitter = Splitter(1, last.line) if last else Splitter()
        with self._archive.cursor(answer_id, last.offset if last else 0) as cursor:
            await cursor.open()
            if not asked.key or cursor.head.key != asked.key:
                raise errors.not_found()
            if cursor.head.request != asked.request:
                raise errors.key_reused()
            cursor.unlock(cursor.head.secret_for(cipher), (last and last.within) or 0)
            exchange.record.resumed = cursor.answer_id
            exchange.sink.headers["idempotent-replayed"] = "true"
            await Reader(cursor, exchange.sink, splitter).send_as_asked()

    async def _write(self, api: ClientApi, exchange: Exchange, body: Json, transcript: Transcript) -> None:
        """The request lasts until the answer has ended, whether or not its client stays."""
        sink = StoringSink(transcript, self._archive.saver, api)
        reading = asyncio.create_task(_read_first(self._archive.first_cursor(transcript), exchange))
        try:
            if transcript.stop_reason:
                raise transcript.stop_reason
            work = self._generate(api, replace(exchange, sink=sink), body)
            del body
            await work
        except (Exception, asyncio.CancelledError) as failure:
            error = as_error(failure, transcript.id) if isinstance(failure, Exception) else shutting_down()
            exchange.record.note_error(error)
            if not sink.status:
                await sink.refuse(error)
            elif not transcript.is_whole:
                await sink.end(error_frames(transcript.id, transcript.secret, transcript.head, error, b""))
        exchange.body.release()
        await reading


async def _read_first(cursor: Cursor, exchange: Exchange) -> None:
    """Sends the answer to the client that asked. If that one leaves, the answer has not failed."""
    try:
        with cursor:
            await Reader(cursor, exchange.sink, Splitter()).send_as_asked()
    except GatewayError as error:
        exchange.record.detached = True
        if exchange.sink.status is None:
            await exchange.sink.refuse(error)
