"""The list of models in Anthropic's shape."""

from adapters.errors import RequestError
from adapters.json_values import Json, without_nulls
from app.apis.base import ListedModel


def model_entry(model: ListedModel) -> Json:
    """The epoch is Anthropic's own way to say that a date is not known."""
    known = {"type": "model", "id": model.name, "display_name": model.name}
    window = without_nulls(dict.fromkeys(("max_input_tokens", "context_window"), model.context_window))
    return known | window | {"created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}


def model_page(models: list[ListedModel], asked: dict[str, str]) -> Json:
    """Without a `limit`, one page has them all."""
    by_name = {model.name: model for model in models}
    names = list(by_name)
    limit = asked.get("limit", str(len(names) or 1))
    if not (limit.isdecimal() and len(limit) < 10 and int(limit) > 0):
        raise RequestError("Invalid `limit`: It must be a positive number.", "limit")
    for cursor in ("after_id", "before_id"):
        if cursor in asked:
            if asked[cursor] not in names:
                raise RequestError(f"Invalid `{cursor}`: The list has no such model.", cursor)
            at = names.index(asked[cursor])
            names = names[at + 1 :] if cursor == "after_id" else names[:at]
    page = names[-int(limit) :] if "before_id" in asked else names[: int(limit)]
    return {
        "data": [model_entry(by_name[name]) for name in page],
        "has_more": len(page) < len(names),
        "first_id": page[0] if page else None,
        "last_id": page[-1] if page else None,
    }
