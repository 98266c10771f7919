"""A worker's room for open requests and for their bodies, and each client's share of it."""

from app.errors import overloaded
from app.offload import LARGE_BODY_BYTES
from app.settings.server import ServerSettings

# With several clients, each may take this fraction of the room that the others leave free. So a greedy client
# is refused while there is still room for the rest.
SHARE = 3 / 4


class Taken:
    __slots__ = ("bytes", "requests")

    def __init__(self) -> None:
        self.requests = self.bytes = 0


class Room:
    """One for each worker. It outlives a reload, so the limits are passed in with each call."""

    def __init__(self) -> None:
        self.total = Taken()
        self.by_client: dict[str, Taken] = {}  # Only those that have a request open.

    def enter(self, client: str, is_shared: bool, limits: ServerSettings) -> "Seat":
        """Raises a 503. The caller must leave the seat."""
        own, share = self.by_client.get(client) or Taken(), SHARE if is_shared else 1
        if self.total.requests >= (most := limits.max_open_requests):
            raise overloaded(f"{most} requests are open (`server.max_open_requests`).")
        left_by_others = most - self.total.requests + own.requests
        if own.requests and own.requests + 1 > share * left_by_others:
            raise overloaded(f"This client has {own.requests} open, its share of `server.max_open_requests`.")
        self.by_client[client] = own
        return Seat(self, client, share)


class Seat:
    """One request's part of the room. Bytes count as they arrive: a `Content-Length` reserves nothing."""

    __slots__ = ("_client", "_own", "_room", "_share", "_size")

    def __init__(self, room: Room, client: str, share: float) -> None:
        self._room, self._client, self._share = room, client, share
        self._own = room.by_client[client]
        self._size = 0
        self._own.requests += 1
        room.total.requests += 1

    def check_room(self, size: float, limits: ServerSettings) -> None:
        """Raises a 503. The largest request that is allowed always fits when it is alone."""
        others = self._room.total.bytes - self._own.bytes
        alone = max(self._share * limits.max_held_bytes, limits.max_request_bytes)
        if self._own.bytes + size > alone - self._share * others:
            whose = "This client's share has" if self._share < 1 else "The open requests leave"
            raise overloaded(f"{whose} no room for this request's body (`server.max_held_bytes`).")

    def add(self, size: int, limits: ServerSettings) -> None:
        self.check_room(size, limits)
        self._count(size)

    def is_large(self) -> bool:
        return self._size > LARGE_BODY_BYTES

    def release(self) -> None:
        """Gives the body's bytes back. It may be called more than once."""
        self._count(-self._size)

    def leave(self) -> None:
        if self._size:
            self.release()
        self._own.requests -= 1
        self._room.total.requests -= 1
        if not self._own.requests:
            del self._room.by_client[self._client]

    def _count(self, size: int) -> None:
        self._size += size
        self._own.bytes += size
        self._room.total.bytes += size
