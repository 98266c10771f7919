"""The store for replicas, on Valkey or Redis. Each step is a Lua script, which the server runs atomically."""

import asyncio
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import Any

from msgspec import msgpack
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from app.store.answers import PAGE_BYTES, Opening, Page, Receipt, Terms, Update
from app.store.base import SCHEMA_VERSION, TIMEOUT, StoreError, UnusableStoreError, newer_schema
from app.store.counts import Report, Spend, Standing

SCRIPTS = ("check", "report", "spend", "spent", "begin", "save", "read", "cancel")
USE_ANSWERS = ("begin", "save")
MAX_CONNECTIONS = 16
NEWER_SCHEMA = "NEWERSCHEMA "
LASTING_FAULTS = (exceptions.AuthenticationError, exceptions.NoPermissionError)


class ValkeyStore:
    def __init__(self, url: str) -> None:
        # The one retry is for a connection that the server closed while it was idle.
        retry = Retry(NoBackoff(), 1, (exceptions.ConnectionError,))
        pool = BlockingConnectionPool.from_url(
            url, max_connections=MAX_CONNECTIONS, retry=retry, protocol=2, socket_timeout=None
        )
        self._redis = Redis.from_pool(pool)
        self._scripts = {name: self._redis.register_script(_source(name)) for name in SCRIPTS}

    async def check(self) -> None:
        await self._call("check", ())

    async def report(self, report: Report) -> Sequence[Standing]:
        return msgpack.decode(await self._call("report", report), type=list[Standing])

    async def spend(self, period: str) -> Sequence[Spend]:
        return msgpack.decode(await self._call("spend", period), type=list[Spend])

    async def spent(self, period: str, client: str) -> int:
        return int(await self._call("spent", (period, client)))

    async def begin_answer(self, opening: Opening, terms: Terms) -> tuple[str, bool]:
        answer, has_room = await self._call("begin", (opening.id, opening.key, terms), opening.head)
        return answer.decode(), bool(has_room)

    async def save_answers(self, updates: Sequence[Update], terms: Terms) -> Sequence[Receipt]:
        # Lua's MessagePack has no type for bytes, so they go beside it.
        described = [
            (u.id, len(u.head), u.offset, len(u.piece), u.state, u.is_lost, u.has_output, u.is_found_by_id)
            for u in updates
        ]
        joined = b"".join(part for update in updates for part in (update.head, update.piece))
        return msgpack.decode(await self._call("save", (described, terms), joined), type=list[Receipt])

    async def read_answers(self, places: Sequence[tuple[str, int]]) -> Sequence[Page]:
        described, joined = await self._call("read", (places, PAGE_BYTES))
        take = BytesIO(joined).read
        return [Page(state, take(head), take(piece)) for state, head, piece in msgpack.decode(described)]

    async def cancel_answer(self, answer: str) -> None:
        await self._call("cancel", answer)

    async def close(self) -> None:
        await self._redis.aclose()

    async def _call(self, script: str, given: object, *pieces: bytes) -> Any:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await self._scripts[script](args=(msgpack.encode(given), *pieces))
        except TimeoutError:
            raise StoreError(f"Valkey or Redis did not answer within {TIMEOUT} s.") from None
        except (exceptions.RedisError, OSError) as error:
            if (text := str(error)).startswith(NEWER_SCHEMA):
                raise newer_schema(text.removeprefix(NEWER_SCHEMA)[:20]) from None
            kind = UnusableStoreError if isinstance(error, LASTING_FAULTS) else StoreError
            raise kind(f"Valkey or Redis: {text[:200]}") from None


@cache
def _source(name: str) -> str:
    parts = ("start", "answers", name) if name in USE_ANSWERS else ("start", name)
    sources = ((files(__name__) / "scripts" / f"{part}.lua").read_text() for part in parts)
    return "\n".join([f"local SCHEMA_VERSION = {SCHEMA_VERSION}", *sources])
