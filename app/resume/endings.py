"""Errors in each client API's form, for an answer whose own writer cannot end it."""

from adapters.errors import GatewayError
from app.apis import APIS
from app.apis.responses import ResponsesApi
from app.apis.responses.handling import Handling
from app.apis.responses.writer import ResponsesWriter
from app.resume.head import Head
from app.resume.responses import last_event_in, response_in


def error_frames(answer: str, secret: str, head: Head, error: GatewayError, last_events: bytes) -> bytes:
    """`last_events` are those that the client got last. A response's events are numbered on from them."""
    if not isinstance(api := APIS[head.route], ResponsesApi):
        return api.error_frame(error)
    handling = Handling(secret, is_resumable=True, is_background=head.is_background)
    writer = ResponsesWriter(answer, {"model": head.model}, {}, handling)
    writer.take_over(head.created, last_event_in(last_events).sequence_number + 1 if last_events else 0)
    return writer.fail(error)


def failed_response(answer: str, secret: str, head: Head, error: GatewayError) -> bytes:
    return response_in(error_frames(answer, secret, head, error, b""))
