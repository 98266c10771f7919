"""Cancelling with a reason."""

import asyncio
from types import TracebackType

from adapters.errors import GatewayError


class CancelScope:
    """Inside `with scope:`, `cancel` raises its error from whatever is awaited. So does any later `with`."""

    __slots__ = ("_error", "_task")

    def __init__(self) -> None:
        self._task: asyncio.Task[object] | None = None
        self._error: GatewayError | None = None

    def cancel(self, error: GatewayError) -> None:
        if not self._error:
            self._error = error
            if self._task:
                self._task.cancel()

    def close(self) -> None:
        """Others may keep the error, and its traceback would hold the request in a reference cycle."""
        if self._error:
            self._error.__traceback__ = self._error.__context__ = None
        self._error = None

    def __enter__(self) -> None:
        if self._error:
            raise self._error
        self._task = asyncio.current_task()

    def __exit__(self, kind: type | None, failure: BaseException | None, trace: TracebackType | None) -> None:
        task, self._task = self._task, None
        if task and self._error and not task.uncancel() and kind is asyncio.CancelledError:
            raise self._error from None
