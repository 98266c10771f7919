"""What the gateway does with a response beside sending it. The response says so, and its ids depend on it."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from adapters.json_values import Json


class Handling(Struct, frozen=True):
    secret: str = ""  # It ends the response's id. What is kept of the response is encrypted under it.
    is_resumable: bool = False
    is_background: bool = False
    previous_id: str | None = None
    earlier_items: int = 0  # How many of the first items of `input` came from the store.
    # It gets the whole response before the client does, and says whether it has stored it.
    store: Callable[[Json], Awaitable[bool]] | None = None


ONLY_SENT = Handling()
