"""Resumable answers in Valkey: what goes to the scripts beside this, and what comes back."""

from collections.abc import Sequence
from io import BytesIO

from msgspec import msgpack

from app.store.answers.model import PAGE_BYTES, Opening, Page, Receipt, Terms, Update
from app.store.base import Scripts


async def begin(scripts: Scripts, opening: Opening, terms: Terms) -> tuple[str, bool]:
    answer_id, has_room = await scripts.run(
        "answers/begin", (opening.id, opening.key, opening.client, terms), opening.head
    )
    return answer_id.decode(), bool(has_room)


async def save(scripts: Scripts, updates: Sequence[Update], terms: Terms) -> list[Receipt]:
    described = [
        (u.id, len(u.head), u.offset, len(u.piece), u.state, u.is_lost, u.has_output, u.is_found_by_id)
        for u in updates
    ]
    joined = b"".join(part for update in updates for part in (update.head, update.piece))
    return msgpack.decode(await scripts.run("answers/save", (described, terms), joined), type=list[Receipt])


async def read(scripts: Scripts, places: Sequence[tuple[str, int]]) -> list[Page]:
    described, joined = await scripts.run("answers/read", (places, PAGE_BYTES))
    take = BytesIO(joined).read
    return [Page(state, take(head), take(piece)) for state, head, piece in msgpack.decode(described)]


async def cancel(scripts: Scripts, answer_id: str) -> None:
    await scripts.run("answers/cancel", answer_id)


async def delete(scripts: Scripts, answer_id: str) -> None:
    await scripts.run("answers/delete", answer_id)
