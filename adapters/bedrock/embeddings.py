"""Converse has no embeddings: each maker's model is invoked with a body of its own."""

from adapters.base import EmbeddingRequest, Embeddings
from adapters.cohere.input_type import input_type
from adapters.errors import unsupported
from adapters.json_values import Json, merged, without_nulls
from adapters.translation.text_batches import text_batches

COHERE_BATCH_SIZE = 96


def embedding_bodies(request: EmbeddingRequest, model: str, vendor: str) -> tuple[list[Json], list[str]]:
    """The bodies, and the names of the params that they leave out."""
    is_cohere = "cohere." in model
    write = _cohere if is_cohere else _nova if "amazon.nova" in model else _titan
    if request.dimensions and ("titan-embed-text-v1" in model or (is_cohere and "-v3" in model)):
        raise unsupported("dimensions", vendor, "`dimensions` on this model")
    batches = text_batches(request, vendor, COHERE_BATCH_SIZE if is_cohere else 1)
    purpose, dropped = input_type(request) if is_cohere else ({}, list(request.params))
    bodies = (without_nulls(write(texts, request.dimensions) | purpose) for texts in batches)
    return [merged(body, request.vendor_params) for body in bodies], dropped


def _titan(texts: list[str], dimensions: int | None) -> Json:
    return {"inputText": texts[0], "dimensions": dimensions}


def _cohere(texts: list[str], dimensions: int | None) -> Json:
    return {"texts": texts, "output_dimension": dimensions}


def _nova(texts: list[str], dimensions: int | None) -> Json:
    text = {"truncationMode": "NONE", "value": texts[0]}
    fields = {"embeddingPurpose": "GENERIC_INDEX", "embeddingDimension": dimensions, "text": text}
    return {"taskType": "SINGLE_EMBEDDING", "singleEmbeddingParams": without_nulls(fields)}


def read_vectors(payload: Json) -> Embeddings:
    if "embedding" in payload:
        return Embeddings([payload["embedding"]], payload.get("inputTextTokenCount"))
    entries = payload["embeddings"]
    if isinstance(entries, dict):
        entries = entries["float"]
    vectors = [entry["embedding"] if isinstance(entry, dict) else entry for entry in entries]
    return Embeddings(vectors, payload.get("inputTokenCount"))
