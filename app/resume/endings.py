"""Errors in each client API's form, for an answer whose own writer cannot end it."""

from adapters.errors import GatewayError
from app.apis import APIS
from app.apis.base import StoredStream
from app.resume.frames import last_data_in, response_in
from app.resume.head import Head


def error_frames(answer_id: str, secret: str, head: Head, error: GatewayError, last_events: bytes) -> bytes:
    """`last_events` are those that the client got last."""
    api = APIS[head.route].for_storing(secret, head.is_background)
    return api.error_frames(
        error, StoredStream(answer_id, head.model, head.created, last_data_in(last_events))
    )


def failed_response(answer_id: str, secret: str, head: Head, error: GatewayError) -> bytes:
    return response_in(error_frames(answer_id, secret, head, error, b""))
