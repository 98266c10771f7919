"""A store runs steps. Each step is written twice: in SQL for the embedded store, and in Lua for Valkey."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

Given = ParamSpec("Given")
Result = TypeVar("Result")

TIMEOUT = 0.9  # For a call, so that a request waits less than a second for a store that hangs.


class StoreError(Exception):
    """The call failed or took too long. It may have taken effect all the same."""


class UnusableStoreError(StoreError):
    """Someone has to change the store or the settings."""


class Scripts(Protocol):
    async def run(self, script: str, given: object = (), *blobs: bytes) -> Any:
        """Runs a script such as `answers/save` atomically, after `start.lua` and its folder's `shared.lua`.

        The script has `given`, in which a struct is an array of its fields. Lua's MessagePack has no type
        for bytes, so those go beside it, from ARGV[2] on.
        """


class Store(Protocol):
    async def check(self) -> None:
        """Connects, and sets an empty store up or migrates an older one. The first step does so too."""

    async def take(
        self, step: "Step[Given, Result]", /, *given: Given.args, **named: Given.kwargs
    ) -> Result: ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Step(Generic[Given, Result]):
    """`await step(store, ...)` takes it. Whatever goes wrong, it raises `StoreError`.

    A step must be safe to take again after a failure, which may have come after its effect.
    """

    # It gets the time, and runs in a thread, as one transaction.
    on_sqlite: Callable[Concatenate[Connection, float, Given], Result]
    on_valkey: Callable[Concatenate[Scripts, Given], Awaitable[Result]]
    # A slow step only reads, and holds up no other. On Valkey it must read in pages, with a script for each.
    is_slow: bool = False

    def __call__(self, store: Store, /, *given: Given.args, **named: Given.kwargs) -> Awaitable[Result]:
        return store.take(self, *given, **named)


def bad_data(error: Exception) -> StoreError:
    return StoreError(f"the store holds something that cannot be read ({type(error).__name__}: {error}).")
