"""The list of models in Google's shape."""

from adapters.errors import RequestError
from adapters.json_values import Json, without_nulls
from app.apis.base import ListedModel

# A vendor's list does not say which of these a model has, and clients hide a model that names none.
METHODS = ["generateContent", "countTokens", "embedContent"]


def model_entry(model: ListedModel) -> Json:
    entry = {"name": f"models/{model.name}", "displayName": model.name, "supportedGenerationMethods": METHODS}
    return entry | without_nulls({"inputTokenLimit": model.context_window})


def model_page(models: list[ListedModel], query: dict[str, str]) -> Json:
    """Without a `pageSize`, one page has them all. A page's token is its place in the list."""
    start, size = _number(query, "pageToken"), _number(query, "pageSize") or len(models)
    page: Json = {"models": [model_entry(model) for model in models[start : start + size]]}
    return page | {"nextPageToken": str(start + size)} if start + size < len(models) else page


def _number(query: dict[str, str], name: str) -> int:
    given = query.get(name) or "0"
    if not (given.isdecimal() and len(given) < 10):
        raise RequestError(f"Invalid `{name}`: It must be a number that is not negative.", name)
    return int(given)
