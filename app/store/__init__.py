"""What workers share. Each folder is a part with steps of its own, and `base` says what a step is."""

import asyncio
from contextlib import suppress

from app.settings.store import StoreSettings
from app.store.base import Store, StoreError, UnusableStoreError


def open_store(settings: StoreSettings | None) -> Store:
    """It connects when it is first used. Without settings it is SQLite in this worker's memory."""
    if settings and settings.url:
        from app.store.valkey import ValkeyStore

        return ValkeyStore(settings.url.get_secret_value())
    from app.store.sqlite import SqliteStore

    return SqliteStore(settings.path if settings else None)


def why_unusable(settings: StoreSettings) -> str | None:
    """For start-up: a fault that waiting will not cure. A store that is merely down is no such fault."""

    async def look() -> str | None:
        store = open_store(settings)
        try:
            await store.check()
        except StoreError as error:
            return str(error) if isinstance(error, UnusableStoreError) else None
        finally:
            with suppress(StoreError):
                await store.close()
        return None

    return asyncio.run(look())
