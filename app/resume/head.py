"""What is stored of an answer beside its body: who may read it, and how its response begins."""

import time
from hashlib import sha256

from msgspec import Struct, json, msgpack

from adapters.json_values import Json
from app.apis.reading import MAX_MODEL_LENGTH
from app.upstream.caller import Caller


class Head(Struct):
    # These three are digests, since the store holds no key and no prompt.
    owner: str
    key: str  # Empty for a background response without an `Idempotency-Key`.
    request: str
    route: str
    model: str
    created: int
    is_background: bool
    wants_stream: bool
    # These are known once the response has begun.
    status: int = 0
    headers: dict[str, str] = {}
    is_stream: bool = False  # A refusal is none, and a background response always is one.
    last_event: int = 0  # Where it begins in the body, once the answer has ended.


encode_head = msgpack.Encoder().encode
decode_head = msgpack.Decoder(Head).decode


def owner_of(caller: Caller) -> str:
    """A named client may change its keys, and still find its answers."""
    return _digest(caller.name, None if caller.name else caller.key, caller.vendor_key)


def head_for(caller: Caller, key: str, route: str, body: Json, is_background: bool) -> Head:
    owner, model = owner_of(caller), body.get("model")
    return Head(
        owner,
        key and _digest(owner, key),
        key and _digest(key, route, body),  # With the key in it, it cannot confirm a guess at the prompt.
        route,
        model[:MAX_MODEL_LENGTH] if isinstance(model, str) else "",
        int(time.time()),
        is_background,
        wants_stream=body.get("stream") is True,
    )


def _digest(*parts: object) -> str:
    return sha256(json.encode(parts, order="sorted")).hexdigest()[:40]
