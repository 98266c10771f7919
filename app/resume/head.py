"""What is stored of an answer beside its body: who may read it, and how its response begins."""

import time
from hashlib import blake2b, sha256

from msgspec import Struct, json, msgpack

from adapters.json_values import Json
from app.apis.reading import MAX_MODEL_LENGTH
from app.encryption import Cipher
from app.resume import errors
from app.upstream.caller import Caller


class Head(Struct):
    # These three are digests, so that the store holds no client key, `Idempotency-Key` or prompt.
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
    is_stream: bool = False  # False for an HTTP error. A background response is always stored as a stream.
    last_event: int = 0  # Where the last event begins in the body, once the answer has ended.
    # The body is encrypted under a random secret. A response's id ends with that secret, and a request that
    # is sent again can decrypt it. Version 0.2 did not encrypt, so its answers have neither of these.
    secret_digest: str = ""
    encrypted_secret: bytes = b""

    def set_secret(self, secret: str, of_request: Cipher) -> None:
        self.secret_digest = _digest(secret)
        if self.key:
            self.encrypted_secret = of_request.encrypt(secret.encode())

    def has_secret(self, secret: str) -> bool:
        return self.secret_digest == (secret and _digest(secret))

    def secret_for(self, of_request: Cipher) -> str:
        if not self.secret_digest:
            return ""
        if not (secret := of_request.decrypt(self.encrypted_secret)):
            raise errors.not_kept()
        return secret.decode()


_decode = msgpack.Decoder(Head | tuple[Head]).decode


def encode_head(head: Head) -> bytes:
    """Wraps the head in an array. Version 0.2 cannot read that, and so never sends an encrypted body on."""
    return msgpack.encode((head,))


def decode_head(packed: bytes) -> Head:
    stored: Head | tuple[Head] = _decode(packed)
    return stored if isinstance(stored, Head) else stored[0]


def owner_of(caller: Caller) -> str:
    """A digest of who owns an answer. A named client's key is no part of it, so that keys can rotate."""
    if caller.key_id:
        return _digest(caller.identity, caller.vendor_key)
    return _digest(caller.name, None if caller.name else caller.key, caller.vendor_key)


def head_for(caller: Caller, key: str, route: str, body: Json, is_background: bool) -> tuple[Head, Cipher]:
    """A new head, and the cipher for the answer's secret. Only the same key and request give that cipher."""
    owner, model = owner_of(caller), body.get("model")
    # The digest covers the `Idempotency-Key` too, so whoever reads the store cannot test guesses at the
    # prompt.
    request = json.encode((key, route, body), order="sorted") if key else b""
    head = Head(
        owner,
        key and _digest(owner, key),
        key and sha256(request).hexdigest()[:40],
        route,
        model[:MAX_MODEL_LENGTH] if isinstance(model, str) else "",
        int(time.time()),
        is_background,
        wants_stream=body.get("stream") is True,
    )
    return head, Cipher("request", owner, blake2b(request).hexdigest())


def _digest(*parts: object) -> str:
    return sha256(json.encode(parts, order="sorted")).hexdigest()[:40]
