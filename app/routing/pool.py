"""Orders a pool's members for one conversation, in the same way on every replica."""

from collections.abc import Mapping
from hashlib import blake2b
from math import log

from adapters.json_values import encode
from adapters.request import Request
from app.routing.health import Breaker
from app.routing.route import Target

# A member is passed over when it has more than a few open requests, and this many times its share of them.
A_FEW = 4
OVERLOAD = 1.25


def conversation_of(request: Request) -> bytes:
    """What every turn of a conversation shares. Only text counts, since clients move their cache marks."""
    if key := request.params.get("prompt_cache_key"):
        return encode(key)
    opening = blake2b()
    for message in request.messages:
        opening.update(encode((message.role, message.text)))
        if message.role == "user":
            break
    return opening.digest()


def members_in_order(
    weights: Mapping[Target, float], breakers: Mapping[Target, Breaker], conversation: bytes, now: float
) -> list[Target]:
    """Weighted rendezvous hashing: when a member comes or goes, only its own conversations move."""
    awake = [member for member in weights if not breakers[member].is_resting(now)]
    load = sum(breakers[member].open_attempts for member in awake)
    load_per_weight = load / sum(weights[member] for member in awake) if awake else 0

    def rank(member: Target) -> tuple[bool, float]:
        share = load_per_weight * weights[member]
        is_overloaded = breakers[member].open_attempts > max(A_FEW, OVERLOAD * share)
        digest = blake2b(encode((member.upstream.name, member.model)) + conversation, digest_size=6).digest()
        return is_overloaded, -log((int.from_bytes(digest) + 1) / 2**48) / weights[member]

    return sorted(weights, key=rank)
