"""A request in the history: its log line, and the labels by which it is found."""

from collections.abc import Mapping
from datetime import UTC, datetime

from adapters.json_values import Json, as_text, decode, without_surrogates
from app.observability.record import Record
from app.store import history
from app.store.base import Store
from app.store.history.model import LAST_POSITION, Entry, Search

# The letter that begins a label, for each filter.
FILTERS = {
    "request_id": "i",
    "client": "c",
    "key": "k",
    "model": "m",
    "upstream": "u",
    "tried": "t",
    "error": "e",
}
FAILED = "failed"
# A position is the time in microseconds, and then random bits that part two requests of one microsecond.
RANDOM_BITS = 11
MAX_LINE = 32_000


def entry_of(record: Record, line: Json, ended: float) -> Entry:
    get = line.get
    labels = [FAILED if record.error else "ok", f"#{record.id}", f"i={record.id}"]
    for letter, value in (
        ("i", get("client_request_id")),
        ("i", get("upstream_request_id")),
        ("c", record.client),
        ("k", get("key")),
        ("m", get("model")),
        ("u", get("upstream")),
        ("e", record.error),
    ):
        if value:
            labels.append(f"{letter}={value}")
    for attempt in record.attempts:
        labels.append(f"t={attempt.upstream}")
    position = int(ended * 1e6) << RANDOM_BITS | int(record.id[-3:], 16) >> 1
    return Entry(position, _json(["", *labels]), _bounded(line))


def _bounded(line: Json) -> str:
    """A client chooses the fields that are dropped, and could fill the store with their names."""
    if len(text := _json(line)) <= MAX_LINE:
        return text
    return _json({name: value for name, value in line.items() if len(_json(value)) < MAX_LINE / 8})


def _json(value: object) -> str:
    try:
        return as_text(value)
    except UnicodeEncodeError:
        return as_text(without_surrogates(value))


async def find(
    store: Store, filters: Mapping[str, str], failed: bool | None, limit: int, before: int | None = None
) -> tuple[list[Json], int | None]:
    """The lines of the latest requests that pass every filter, and the position to go on from."""
    labels = [f"{FILTERS[name]}={value}" for name, value in filters.items()]
    if failed is not None:
        labels.append(FAILED if failed else "ok")
    return await _labelled(store, labels, limit, before)


async def with_id(store: Store, request_id: str) -> Json | None:
    """By the gateway's id alone, since a client can send any id as its own."""
    lines, _ = await _labelled(store, [f"#{request_id}"], 1, None)
    return lines[0] if lines else None


async def _labelled(
    store: Store, labels: list[str], limit: int, before: int | None
) -> tuple[list[Json], int | None]:
    # In JSON a quote within a text is escaped, so a comma and a quote can only begin a label.
    texts = [f",{_json(label)}" for label in labels]
    found = await history.search(store, Search(texts, limit + 1, LAST_POSITION if before is None else before))
    lines = [{"time": _time_of(position)} | decode(line) for position, line in found[:limit]]
    return lines, found[limit - 1][0] if len(found) > limit else None


def _time_of(position: int) -> str:
    """The time comes from the position, since a line of the text log has no `time` field."""
    return datetime.fromtimestamp((position >> RANDOM_BITS) / 1e6, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
