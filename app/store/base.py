"""The interface of a store. Each call is one atomic step, and is safe to make again after a failure."""

from collections.abc import Sequence
from typing import Protocol

from app.store.answers import Opening, Page, Receipt, Terms, Update
from app.store.counts import Report, Spend, Standing

SCHEMA_VERSION = 1
TIMEOUT = 0.9  # For any call, so that a request waits less than a second for a store that hangs.


class StoreError(Exception):
    """The call failed or took too long. It may have taken effect all the same."""


class UnusableStoreError(StoreError):
    """Someone has to change the store or the settings."""


def newer_schema(version: object) -> UnusableStoreError:
    return UnusableStoreError(
        f"the store has schema version {version}, and this ssegate knows only {SCHEMA_VERSION}. "
        "Upgrade ssegate, or give it a store of its own."
    )


class Store(Protocol):
    async def check(self) -> None:
        """Connects, and sets an empty store up."""

    async def report(self, report: Report) -> Sequence[Standing]:
        """Adds what a worker's clients have used, and answers each of its claims, in order."""

    async def spend(self, period: str) -> Sequence[Spend]:
        """By client and model, for a month such as `2026-03` or a day such as `2026-03-14`."""

    async def spent(self, period: str, client: str) -> int:
        """One client's cost in that period."""

    async def begin_answer(self, opening: Opening, terms: Terms) -> tuple[str, bool]:
        """The id of the answer that has the key, this one or an earlier, and whether there is room left."""

    async def save_answers(self, updates: Sequence[Update], terms: Terms) -> Sequence[Receipt]:
        """It also drops answers that have expired."""

    async def read_answers(self, places: Sequence[tuple[str, int]]) -> Sequence[Page]:
        """A page for each id, from the offset beside it."""

    async def cancel_answer(self, answer: str) -> None:
        """Its writer learns of it from the next receipt."""

    async def close(self) -> None: ...
