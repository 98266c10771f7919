"""What a text is embedded for. Cohere's models give a query another vector than a document."""

from adapters.base import EmbeddingRequest
from adapters.json_values import Json

USUAL = "search_document"
BY_GOOGLES_TASK = {
    "RETRIEVAL_DOCUMENT": "search_document",
    **dict.fromkeys(
        ("RETRIEVAL_QUERY", "CODE_RETRIEVAL_QUERY", "QUESTION_ANSWERING", "FACT_VERIFICATION"), "search_query"
    ),
    "CLASSIFICATION": "classification",
    "CLUSTERING": "clustering",
}


def input_type(request: EmbeddingRequest) -> tuple[Json, list[str]]:
    """The field for the body, and the names of the params that are dropped."""
    params = dict(request.params)
    if kind := BY_GOOGLES_TASK.get(str(params.get("taskType")).upper()):
        del params["taskType"]
    return {"input_type": params.pop("input_type", kind or USUAL)}, list(params)
