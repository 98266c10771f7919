"""The failures that the gateway itself raises while it serves a request."""

import os
import traceback
from asyncio import CancelledError

from adapters.errors import GatewayError, UpstreamError, upstream_error


class UpstreamTimeoutError(UpstreamError):
    def __init__(self, name: str, message: str) -> None:
        """`name` is that of the setting without `_timeout`, such as "network"."""
        message = f"{message} (`{name}_timeout`)"
        super().__init__(504, f"upstream_{name}_timeout", message, kind="upstream_error")
        self.transient = name != "total"


class InternalError(GatewayError):
    """A bug. Only its type and place in the code are kept, since its own text may quote a prompt."""

    def __init__(self, bug: Exception, request_id: str) -> None:
        super().__init__(500, "internal_error", f"The gateway failed. Its log has request {request_id}.")
        frames = traceback.extract_tb(bug.__traceback__)[-4:]
        places = (f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
        self.place = f"{type(bug).__name__} at {' < '.join(places)}"


class EndedKeyError(GatewayError):
    """An issued key that no longer works. The log names it, for the operator."""

    def __init__(self, message: str, client: str, key: str) -> None:
        super().__init__(401, "invalid_api_key", message, headers={"www-authenticate": "Bearer"})
        self.client, self.key = client, key


class LostRaceError(GatewayError):
    """Ends the slower of two hedged attempts. No client ever sees it."""

    def __init__(self, was_overtaken: bool) -> None:
        code = "upstream_overtaken" if was_overtaken else "hedge_cancelled"
        super().__init__(504, code, "another target answered first")
        self.was_overtaken = was_overtaken


def as_error(failure: Exception | CancelledError, request_id: str) -> GatewayError:
    """An error that is safe to keep: a traceback would hold the prompt, in a reference cycle."""
    if isinstance(failure, CancelledError):
        return shutting_down()
    error = failure if isinstance(failure, GatewayError) else InternalError(failure, request_id)
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


def unreachable(message: str, status: int = 502) -> UpstreamError:
    return upstream_error("upstream_unreachable", message, status=status, transient=True)


def client_left() -> GatewayError:
    return GatewayError(499, "client_closed", "The client closed the connection.")


def shutting_down() -> GatewayError:
    message = "The gateway shut down before the answer was finished."
    return GatewayError(503, "gateway_shutting_down", message, headers={"retry-after": "1"})


def overloaded(message: str) -> GatewayError:
    return GatewayError(503, "gateway_overloaded", message, headers={"retry-after": "1"})
