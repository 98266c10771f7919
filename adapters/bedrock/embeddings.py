"""Converse has no embeddings: each maker's model is invoked with a body of its own."""

from adapters.base import EmbeddingRequest, Embeddings
from adapters.errors import unsupported
from adapters.json_values import Json, merged, without_nulls
from adapters.translation.text_batches import text_batches

COHERE_BATCH_SIZE = 96


def embedding_bodies(request: EmbeddingRequest, model: str, vendor: str) -> list[Json]:
    is_cohere = "cohere." in model
    write = _cohere if is_cohere else _nova if "amazon.nova" in model else _titan
    if request.dimensions and ("titan-embed-text-v1" in model or (is_cohere and "-v3" in model)):
        raise unsupported("dimensions", vendor, "`dimensions` on this model")
    batches = text_batches(request, vendor, COHERE_BATCH_SIZE if is_cohere else 1)
    return [
        merged(without_nulls(write(texts, request.dimensions)), request.vendor_params) for texts in batches
    ]


def _titan(texts: list[str], dimensions: int | None) -> Json:
    return {"inputText": texts[0], "dimensions": dimensions}


def _cohere(texts: list[str], dimensions: int | None) -> Json:
    return {"texts": texts, "input_type": "search_document", "output_dimension": dimensions}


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
