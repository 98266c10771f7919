"""The store for replicas, on Valkey or Redis. It runs Lua scripts, each of which is atomic."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import msgpack
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.commands.core import AsyncScript

from app.store import migrations
from app.store.base import TIMEOUT, Given, Result, Step, StoreError, UnusableStoreError, bad_data

FOLDER = Path(__file__).parent
MAX_CONNECTIONS = 16
NEWER_SCHEMA, OLDER_SCHEMA = "NEWERSCHEMA ", "OLDERSCHEMA "
LASTING_FAULTS = (exceptions.AuthenticationError, exceptions.NoPermissionError)
LASTING_WORDS = (
    "DB index is out of range",
    "not allowed in cluster mode",
    "CERTIFICATE_VERIFY_FAILED",
    "ACL failure in script",
)


class ValkeyStore:
    def __init__(self, url: str) -> None:
        # The one retry is for a connection that the server closed while it was idle.
        retry = Retry(NoBackoff(), 1, (exceptions.ConnectionError,))
        self._pool = BlockingConnectionPool.from_url(
            url, max_connections=MAX_CONNECTIONS, retry=retry, protocol=2, socket_timeout=None
        )
        self._redis = Redis.from_pool(self._pool)
        self._scripts: dict[str, AsyncScript] = {}

    async def check(self) -> None:
        words = await self._call(self._redis.execute_command("HELLO", 2))  # type: ignore[no-untyped-call]
        if (mode := words[words.index(b"mode") + 1].decode()) != "standalone":
            raise UnusableStoreError(f"the server is in {mode} mode. Give the URL of a single primary.")
        await self._call(self._migrate())

    async def take(self, step: Step[Given, Result], /, *given: Given.args, **named: Given.kwargs) -> Result:
        try:
            return await step.on_valkey(self, *given, **named)
        except StoreError:
            raise
        except Exception as error:
            raise bad_data(error) from error

    async def run(self, script: str, given: object = (), *blobs: bytes) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self._redis.register_script(_source(script))
        return await self._call(self._run(self._scripts[script], (msgpack.encode(given), *blobs)))

    async def close(self) -> None:
        await self._redis.aclose()

    async def _run(self, script: AsyncScript, arguments: tuple[bytes, ...]) -> Any:
        try:
            return await script(args=arguments)
        except exceptions.ResponseError as error:
            if not str(error).startswith(OLDER_SCHEMA):
                raise
        await self._migrate()
        return await script(args=arguments)

    async def _migrate(self) -> None:
        await self._redis.register_script(_migration())(args=[msgpack.encode(())])

    async def _call(self, call: Awaitable[Result]) -> Result:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await call
        except (exceptions.RedisError, OSError) as error:
            # After a failover the address leads to the new primary, and open connections to the old one.
            with suppress(exceptions.RedisError, OSError):
                await self._pool.disconnect(inuse_connections=False)
            raise _explained(error) from None


def _explained(error: Exception) -> StoreError:
    if isinstance(error, TimeoutError):
        return StoreError(f"Valkey or Redis did not answer within {TIMEOUT} s.")
    if (text := str(error)).startswith(NEWER_SCHEMA):
        return migrations.newer_schema(text.removeprefix(NEWER_SCHEMA)[:20])
    is_lasting = isinstance(error, LASTING_FAULTS) or any(words in text for words in LASTING_WORDS)
    return (UnusableStoreError if is_lasting else StoreError)(f"Valkey or Redis: {text[:200]}")


def _start(is_migration: bool) -> str:
    constants = f"{migrations.latest_version()}, {str(is_migration).lower()}"
    return f"local SCHEMA_VERSION, IS_MIGRATION = {constants}\n{(FOLDER / 'start.lua').read_text()}"


def _source(script: str) -> str:
    path = FOLDER / f"{script}.lua"
    shared = [each.read_text() for each in path.parent.glob("shared.lua")]
    return "\n".join([_start(is_migration=False), *shared, path.read_text()])


def _migration() -> str:
    steps = (
        f"if version < {number} then\n{script}\nredis.call('SET', key('migrated'), {number})\nend"
        for number, script in [*migrations.scripts(), (migrations.latest_version(), "")]
    )
    return "\n".join([_start(is_migration=True), *steps])
