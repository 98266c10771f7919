"""Issued keys in Valkey: what goes to the scripts beside this, and what comes back."""

from msgspec import json

from adapters.json_values import as_text
from app.store.base import Scripts
from app.store.keys.model import PAGE, Added, Changes, Key, Stored


async def add(scripts: Scripts, key: Key) -> Added:
    added: Added = (await scripts.run("keys/add", (key.id, key.digest, key.holder, as_text(key)))).decode()
    return added


async def replace(scripts: Scripts, old: Stored, key: Key) -> bool:
    given = (old.number, old.version, key.holder, key.revoked_at is not None, as_text(key))
    return bool(await scripts.run("keys/replace", given))


async def changes(scripts: Scripts, after: int) -> Changes:
    return json.decode(await scripts.run("keys/changes", (after, PAGE)), type=Changes)
