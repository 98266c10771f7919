"""A summary that a model wrote in place of a conversation, inside a `compaction` item.

Its `encrypted_content` is packed as reasoning state is, and is not encrypted. Users store it.
"""

from adapters.history.packed_ids import pack, unpack
from adapters.json_values import Json
from adapters.openai_responses.vocabulary import PACKED_CONTENT

ISSUER = "summary"  # Any vendor may read it.


def compaction_item(summary: str) -> Json:
    return {"type": "compaction", "encrypted_content": pack(PACKED_CONTENT, ISSUER, [{"text": summary}])}


def summary_in(item: Json) -> str | None:
    """None for a vendor's own item, which only that vendor can read."""
    content = item.get("encrypted_content")
    match unpack(content, ISSUER)[1] if isinstance(content, str) else None:
        case [{"text": str(summary)}]:
            return summary
    return None
