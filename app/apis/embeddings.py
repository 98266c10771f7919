"""OpenAI's Embeddings API: its request, and its response from an upstream's batches."""

import math
import struct
from base64 import b64encode
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from adapters.base import EmbeddingRequest, Embeddings
from adapters.errors import RequestError, malformed
from adapters.json_values import Json, encode, non_null_except, without_nulls
from app.apis.reading import ModelName, checked, checked_vendor_params

MAX_INPUTS = 16_384

Text = Annotated[str, Meta(min_length=1)]
Dimensions = Annotated[int, Meta(ge=1, lt=2**31)]
Tokens = Annotated[list[Annotated[int, Meta(ge=0, lt=2**32)]], Meta(min_length=1)]


class Body(Struct):
    model: ModelName
    input: Text | Annotated[list[Any], Meta(min_length=1)]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: Dimensions | None = None
    vendor_params: Json | None = None


class Batch(Struct):
    """Vectors are kept as the client gets them: as Python's floats they would take far more room."""

    vectors: list[Raw]
    lengths: set[int]
    prompt_tokens: int | None
    model: str | None
    dollars: float | None


class EmbeddingWriter:
    def __init__(self, request: EmbeddingRequest, as_base64: bool) -> None:
        self._request = request
        self._as_base64 = as_base64

    def batch(self, embeddings: Embeddings) -> Batch:
        """Raises what reading raises, for anything but rows of finite numbers."""
        vectors = msgspec.convert(embeddings.vectors, list[list[float]])
        if not all(vector and math.isfinite(sum(vector)) for vector in vectors):
            raise malformed("a vector is empty, or holds what is not a number")
        written = [Raw(encode(_base64(vector) if self._as_base64 else vector)) for vector in vectors]
        tokens = msgspec.convert(embeddings.prompt_tokens, int | None, strict=False)
        return Batch(written, set(map(len, vectors)), tokens, embeddings.model, embeddings.dollars)

    def whole(self, batches: Sequence[Batch], model: str, prompt_tokens: int) -> bytes:
        vectors = [vector for batch in batches for vector in batch.vectors]
        lengths = {length for batch in batches for length in batch.lengths}
        asked, dimensions = len(self._request.inputs), self._request.dimensions
        if len(vectors) != asked:
            raise malformed(f"it gave {len(vectors)} vectors for {asked} inputs")
        if len(lengths) > 1:
            raise malformed("its vectors differ in length")
        if dimensions and dimensions not in lengths:
            raise malformed(f"its vectors have {lengths.pop()} numbers, and `dimensions` is {dimensions}")
        return encode(self.fields(vectors, model, prompt_tokens))

    def fields(self, vectors: list[Raw], model: str, prompt_tokens: int) -> Json:
        """The response. Another API has its own."""
        data = [{"object": "embedding", "index": at, "embedding": v} for at, v in enumerate(vectors)]
        # Clients read `usage` without looking, so it is there also when the vendor did not count.
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), prompt_tokens)
        return {"object": "list", "data": data, "model": model, "usage": usage}


def accept(fields: Json) -> tuple[EmbeddingRequest, EmbeddingWriter]:
    body = checked(without_nulls(fields), Body)
    params, own = non_null_except(fields, *Body.__struct_fields__), checked_vendor_params(body.vendor_params)
    request = EmbeddingRequest(body.model, _inputs(body.input), body.dimensions, params, own)
    return request, EmbeddingWriter(request, body.encoding_format == "base64")


def _inputs(given: str | list[Any]) -> list[str] | list[list[int]]:
    if isinstance(given, str):
        return [given]
    if isinstance(given[0], int):
        return [checked(given, Tokens, "input")]
    if len(given) > MAX_INPUTS:
        raise RequestError(f"`input` has {len(given)} entries, and the limit is {MAX_INPUTS}.", "input")
    if isinstance(given[0], list):
        return checked(given, list[Tokens], "input")
    return checked(given, list[str], "input")


def _base64(vector: list[float]) -> str:
    return b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
