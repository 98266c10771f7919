"""`embedContent` and `batchEmbedContents`."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from adapters.base import EmbeddingRequest
from adapters.errors import RequestError
from adapters.gemini.spelling import camel, listed
from adapters.json_values import Json, non_null_except
from app.apis.embeddings import MAX_INPUTS, Dimensions, EmbeddingWriter
from app.apis.gemini.history import Content
from app.apis.reading import ModelName, checked, checked_vendor_params


class Batch(Struct):
    requests: Annotated[list[Json], Meta(min_length=1, max_length=MAX_INPUTS)]


class Entry(Struct, rename="camel"):
    content: Content
    output_dimensionality: Dimensions | None = None


class Writer(EmbeddingWriter):
    def __init__(self, request: EmbeddingRequest, is_batch: bool) -> None:
        super().__init__(request, as_base64=False)
        self._is_batch = is_batch

    def fields(self, vectors: list[Raw], model: str, prompt_tokens: int) -> Json:
        embeddings = [{"values": vector} for vector in vectors]
        fields: Json = {"embeddings": embeddings} if self._is_batch else {"embedding": embeddings[0]}
        return fields | {"usageMetadata": {"promptTokenCount": prompt_tokens}} if prompt_tokens else fields


def accept(body: Json, model: str, is_batch: bool) -> tuple[EmbeddingRequest, Writer]:
    given = checked(body, Batch).requests if is_batch else [body]
    original = [non_null_except(camel(fields), "model", "vendorParams") for fields in given]
    entries = [
        checked(fields, Entry, f"requests[{at}]" if is_batch else "") for at, fields in enumerate(original)
    ]
    if len(sizes := {entry.output_dimensionality for entry in entries}) > 1:
        raise RequestError("`outputDimensionality` must be the same in all `requests`.", "requests")
    contents = [listed(entry.content.parts) for entry in entries]
    request = EmbeddingRequest(
        checked(model, ModelName, "model"),
        ["\n".join(part["text"] for part in parts if _is_text(part)) for parts in contents],
        sizes.pop(),
        _params(original),
        checked_vendor_params(checked(camel(body).get("vendorParams", {}), Json, "vendor_params")),
        original=original,
        has_media=not all(_is_text(part) for parts in contents for part in parts),
    )
    return request, Writer(request, is_batch)


def _params(entries: list[Json]) -> Json:
    """The names of Google's own fields, and the task if all the entries have the same one."""
    read = Entry.__struct_encode_fields__
    params: Json = {name: True for fields in entries for name in fields if name not in read}
    task = entries[0].get("taskType")
    is_shared = isinstance(task, str) and all(fields.get("taskType") == task for fields in entries)
    return params | {"taskType": task} if is_shared else params


def _is_text(part: Json) -> bool:
    return isinstance(part.get("text"), str)
