"""What is stored of an answer beside its body: who may read it, and how its response begins."""

from hashlib import sha256

from msgspec import Struct, json, msgpack

from adapters.json_values import Json
from app.upstream.caller import Caller


class Head(Struct):
    # These three are digests, since the store holds no key and no prompt.
    owner: str
    key: str  # Empty for a background response without an `Idempotency-Key`.
    request: str
    is_background: bool = False
    model: str = ""
    created: int = 0
    # These are known once the response has begun.
    status: int = 0
    headers: dict[str, str] = {}
    is_stream: bool = False
    last_event: int = 0  # Where it begins in the body, once the answer has ended.


encode_head = msgpack.Encoder().encode
decode_head = msgpack.Decoder(Head).decode


def owner_of(caller: Caller) -> str:
    """A named client may change its keys, and still find its answers."""
    return _digest(caller.name, None if caller.name else caller.key, caller.vendor_key)


def head_for(caller: Caller, key: str, route: str, body: Json) -> Head:
    owner = owner_of(caller)
    if not key:
        return Head(owner, "", "")
    # With the key in it, the request's digest cannot be used to test guesses at the prompt.
    return Head(owner, _digest(owner, key), _digest(key, route, body))


def _digest(*parts: object) -> str:
    return sha256(json.encode(parts, order="sorted")).hexdigest()[:40]
