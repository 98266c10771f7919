"""A key's fields, as the admin API and `ssegate keys` take and show them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, WithJsonSchema

from adapters.errors import RequestError
from adapters.json_values import Json
from app.settings.base import suggestion
from app.settings.clients import Limits
from app.store.keys.model import Key

MAX_NAME = 128
STATES = ("active", "expired", "revoked")
RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def time_text(seconds: float | None) -> str | None:
    return (
        None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    )


def _seconds(text: object) -> float:
    if isinstance(text, str) and RFC_3339.fullmatch(text.upper()):
        with suppress(ValueError, OverflowError):
            time_text(seconds := datetime.fromisoformat(text.upper()).timestamp())
            return seconds
    raise ValueError("give a time with its zone, such as 2027-03-14T00:00:00Z")


def _digest(text: object) -> str:
    if isinstance(text, str) and re.fullmatch("[0-9a-fA-F]{64}", text):
        return text.lower()
    raise ValueError("give the secret's SHA-256 as 64 hex digits")


Time = Annotated[float, BeforeValidator(_seconds), WithJsonSchema({"type": "string", "format": "date-time"})]
ModelName = Annotated[str, StringConstraints(min_length=1, max_length=200)]


class Terms(Limits):
    """What can be changed in a key. A request must pass both these and its client's."""

    expires_at: Time | None = None
    models: Annotated[list[ModelName], Field(max_length=200)] | None = None

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Null is the same as no value. Raises a 400."""
        for name in given.keys() - cls.model_fields.keys():
            if name in NewKey.model_fields:
                raise RequestError(f"A key's `{name}` cannot be changed. Issue a new key.", name)
            hint = suggestion(name[:100], cls.model_fields)
            raise RequestError(f"A key has no field {name[:100]!r}. {hint}", name[:100])
        try:
            return cls.model_validate(
                {n: value for n, value in given.items() if value is not None}, strict=True
            )
        except ValidationError as error:
            problem = error.errors()[0]
            name, reason = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
            raise RequestError(f"`{name}`: {reason}.", name) from None

    def as_stored(self) -> Json:
        return {
            "expires_at": self.expires_at,
            "models": None if self.models is None else tuple(self.models),
            "limits": self.model_dump(include=set(Limits.model_fields), exclude_defaults=True),
        }


class NewKey(Terms):
    """A key to issue. With a `digest`, it is one that another gateway has issued."""

    client: Annotated[str, StringConstraints(max_length=200)]
    name: Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME)]
    digest: Annotated[str, BeforeValidator(_digest)] | None = None


def limits_of(key: Key) -> Limits:
    return _limits(tuple(key.limits.items()))


@lru_cache(maxsize=1024)
def _limits(values: tuple[tuple[str, Any], ...]) -> Limits:
    """Most keys have the same few, and a request should not pay for making them."""
    return Limits.model_construct(**dict(values))


def terms_of(key: Key) -> Json:
    models = None if key.models is None else list(key.models)
    return {"expires_at": time_text(key.expires_at), "models": models, **dict(limits_of(key))}


def shown(key: Key, spent_usd: float | None) -> Json:
    return {
        "id": key.id,
        "client": key.client,
        "name": key.name,
        "created_at": time_text(key.created_at),
        **terms_of(key),
        "revoked": key.revoked_at is not None,
        "revoked_at": time_text(key.revoked_at),
        "spent_usd": spent_usd,
    }
