"""The items that led to a response, as `GET /v1/responses/ID/input_items` gives them."""

import re

from adapters.errors import RequestError
from adapters.json_values import Json
from adapters.openai_responses.vocabulary import kind_of
from app.apis.base import Url
from app.apis.responses.output import ID_PREFIXES
from app.conversations.links import Link

USUAL_LIMIT, MAX_LIMIT = 20, 100
# An input item that came without an id gets one of its response's id and its place there.
INPUT_ID = re.compile(r"[a-z]+_([0-9a-f]{56})_([0-9]{1,9})")


class Query:
    def __init__(self, url: Url) -> None:
        fields = url.query
        order, limit = fields.get("order", "desc"), fields.get("limit", str(USUAL_LIMIT))
        if order not in ("asc", "desc"):
            raise RequestError("Invalid `order`: It must be asc or desc.", "order")
        if not (re.fullmatch("[0-9]{1,3}", limit) and 1 <= int(limit) <= MAX_LIMIT):
            raise RequestError(f"Invalid `limit`: It must be from 1 to {MAX_LIMIT}.", "limit")
        self.is_newest_first, self.limit, self.after = order == "desc", int(limit), fields.get("after")


def page_of(chain: list[Link], query: Query) -> Json:
    """All that the model was given: the earlier turns, and then the last response's own input."""
    items: dict[str, Json] = {}
    for link in chain:
        for at, item in enumerate(link.input + (link.output if link is not chain[-1] else [])):
            own_id = item.get("id")
            is_usable = own_id and isinstance(own_id, str) and own_id not in items
            items[str(own_id) if is_usable else _input_id(link, at, item)] = item
    ids = list(reversed(items) if query.is_newest_first else items)
    if query.after and query.after not in items:
        raise RequestError("Invalid `after`: This response has no such input item.", "after")
    start = ids.index(query.after) + 1 if query.after else 0
    shown = ids[start : start + query.limit]
    return {
        "object": "list",
        "data": [_as_listed(items[item_id]) | {"id": item_id} for item_id in shown],
        "first_id": shown[0] if shown else None,
        "last_id": shown[-1] if shown else None,
        "has_more": start + query.limit < len(ids),
    }


def place_of(item_id: str) -> tuple[str, int] | None:
    """For an id that `page_of` made: the response's id, and the item's place in its input."""
    found = INPUT_ID.fullmatch(item_id)
    return (f"resp_{found[1]}", int(found[2])) if found else None


def _input_id(link: Link, at: int, item: Json) -> str:
    return f"{ID_PREFIXES.get(kind_of(item), 'item')}_{link.id.removeprefix('resp_')}_{at}"


def _as_listed(item: Json) -> Json:
    """A request may give a message in a short form, which the SDK does not take in a list."""
    if kind_of(item) == "message":
        item = item | {"type": "message", "content": item.get("content") or []}
        if isinstance(text := item["content"], str):
            said = {"type": "output_text", "annotations": []} if item["role"] == "assistant" else {}
            item["content"] = [{"type": "input_text", "text": text} | said]
    return item | {"status": item.get("status") or "completed"}
