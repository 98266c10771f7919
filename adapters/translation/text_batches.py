"""The inputs of an embedding request, for a vendor that takes text only, and so many at a time."""

from typing import cast

from adapters.base import EmbeddingRequest
from adapters.errors import unsupported


def refuse_media(request: EmbeddingRequest, vendor: str) -> None:
    if request.has_media:
        raise unsupported("content", vendor, "anything but text in `content` on this model")


def text_batches(request: EmbeddingRequest, vendor: str, size: int) -> list[list[str]]:
    refuse_media(request, vendor)
    if not all(isinstance(text, str) for text in request.inputs):
        advice = "Send text. In LangChain, set `check_embedding_ctx_length=False`."
        raise unsupported("input", vendor, "token arrays as `input`", advice)
    texts = cast(list[str], request.inputs)
    return [texts[at : at + size] for at in range(0, len(texts), size)]
