"""Stored responses in Valkey: what goes to the scripts beside this, and what comes back."""

from collections.abc import Sequence

from msgspec import convert

from app.store.base import Scripts
from app.store.conversations.model import PAGE_BYTES, PAGE_ROWS, Entry, Outcome, Stretch, Terms

PAGE = (PAGE_ROWS, PAGE_BYTES)


async def save(scripts: Scripts, entry: Entry, terms: Terms) -> Outcome:
    given = (entry.address, entry.previous, entry.client, entry.size, list(entry.items), terms, PAGE)
    word = await scripts.run("conversations/save", given, entry.turn, entry.details, *entry.items.values())
    outcome: Outcome = convert(word.decode(), Outcome)
    return outcome


async def follow(scripts: Scripts, address: str, keep: float, wants_turns: bool) -> Stretch | None:
    found = await scripts.run("conversations/follow", (address, keep, wants_turns, PAGE))
    return Stretch(found[0], found[1].decode()) if found else None


async def read(scripts: Scripts, address: str) -> tuple[bytes, bytes] | None:
    turn, details = await scripts.run("conversations/read", address)
    return (turn, details) if turn else None


async def read_items(scripts: Scripts, addresses: Sequence[str], keep: float) -> list[bytes]:
    return list(await scripts.run("conversations/read_items", (addresses[:PAGE_ROWS], keep, PAGE_BYTES)))


async def delete(scripts: Scripts, address: str) -> bool:
    return bool(await scripts.run("conversations/delete", address))


async def sweep(scripts: Scripts) -> bool:
    return bool(await scripts.run("conversations/sweep", PAGE))
