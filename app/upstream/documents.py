"""Replies that are one JSON document and no stream: a page of models, a batch of vectors."""

from collections.abc import Callable
from typing import TypeVar

from adapters.errors import WRONG_SHAPE, GatewayError, malformed
from adapters.json_values import Json
from adapters.replies.vendor_errors import vendor_error
from app.upstream.reply import Reply

Content = TypeVar("Content")


async def read_document(reply: Reply, max_bytes: int, read: Callable[[Json], Content]) -> Content:
    """What `read` makes of the reply, which is then closed. Any error is fit for the client."""
    try:
        payload = await reply.json(max_bytes)
        if payload.get("error"):
            raise vendor_error(payload)
        try:
            return read(payload)
        except WRONG_SHAPE as error:
            raise malformed("the reply does not have the shape that its protocol gives it") from error
    except GatewayError as error:
        raise reply.cleaned(error) from None
    finally:
        reply.body.close()
