"""What a worker and the store tell each other about issued keys.

A key is never removed, only revoked. The store numbers the keys in the order in which they were issued, and
gives each change a version above all earlier ones, so a worker asks only for what came after its last read.
"""

from typing import Any, Literal

from msgspec import Struct

PAGE = 1000

Added = Literal["added", "name_taken", "digest_taken"]


class Key(Struct, frozen=True, omit_defaults=True, gc=False):
    """Times are seconds since 1970."""

    id: str
    client: str
    name: str
    digest: str  # The secret's SHA-256, in hex.
    created_at: float
    expires_at: float | None = None
    revoked_at: float | None = None
    models: tuple[str, ...] | None = None
    limits: dict[str, Any] = {}  # Those that are set, named as in a client's settings.

    @property
    def holder(self) -> str:
        """Only one key that is not revoked may have this. A client's name has no slash."""
        return f"{self.client}/{self.name}"

    def state(self, now: float) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"


class Stored(Struct, array_like=True, frozen=True, gc=False):
    number: int  # From 1.
    version: int  # By the store's clock, so that one which was restored from a backup repeats none.
    key: Key


class Changes(Struct, array_like=True):
    keys: list[Stored]  # At most a page, by version.
    # A worker whose copy differs in these two has to read all keys anew.
    unchanged: int  # The latest version among the keys that have not changed since the worker's last read.
    count: int  # Of all the keys.
