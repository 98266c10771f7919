"""Why an answer cannot be resumed, or was stopped."""

from adapters.errors import GatewayError


def not_found() -> GatewayError:
    message = "This client has no such answer. It may have expired (`resume.keep`)."
    return GatewayError(404, "answer_not_found", message)


def key_reused() -> GatewayError:
    message = "This `Idempotency-Key` was used for another request. Give each request a key of its own."
    return GatewayError(422, "idempotency_key_reused", message)


def not_kept() -> GatewayError:
    message = (
        "The answer was not kept: it went past `resume.max_answer_bytes` or `resume.max_bytes`, "
        "or the store lost it. Ask again as a new request."
    )
    return GatewayError(410, "answer_not_kept", message)


def store_full() -> GatewayError:
    message = "The store has no room for another background response (`resume.max_bytes`). Try again later."
    return GatewayError(503, "store_full", message)


def unattended(seconds: float) -> GatewayError:
    return _abandoned(f"no one read it for {seconds:g} s (`resume.unattended`)")


def out_of_reach() -> GatewayError:
    return _abandoned("its client has left, and it could not be kept")


def writer_gone() -> GatewayError:
    return _abandoned("the gateway that was writing it has gone")


def cancelled() -> GatewayError:
    return GatewayError(409, "response_cancelled", "The response was cancelled.")


def _abandoned(reason: str) -> GatewayError:
    return GatewayError(502, "answer_abandoned", f"The answer is unfinished, since {reason}.")
