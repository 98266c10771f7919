"""`[clients.NAME]`: a named client, its keys, and what it may use."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from app.settings.base import Section
from app.settings.keys import Key, client_keys_in_file, keys_in_variable

Limit = Annotated[int, Field(gt=0, le=10**12)]
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key", "x-ssegate-vendor-key", "cookie")


class Limits(Section):
    """Those of a client, or of a key that was issued to one of its people."""

    requests_per_minute: Limit | None = None
    tokens_per_minute: Limit | None = None
    max_open_requests: Limit | None = None
    budget_usd: Annotated[float, Field(ge=0, le=1e9)] | None = None
    budget_period: Literal["month", "week", "day"] = "month"

    @property
    def has_budget(self) -> bool:
        return self.budget_usd is not None

    @property
    def has_limits(self) -> bool:
        return bool(
            self.requests_per_minute or self.tokens_per_minute or self.max_open_requests or self.has_budget
        )


class ClientSettings(Limits):
    """A client may have several keys, so that one can be replaced while the other still works."""

    keys: list[Key] = []
    keys_env: str | None = None
    keys_file: Path | None = None
    models: list[str] | None = None
    user_from: str | None = None

    @field_validator("user_from")
    @classmethod
    def _check_user_from(cls, text: str | None) -> str | None:
        if text is None:
            return None
        place, _, header = (part.strip() for part in text.lower().partition(":"))
        if (place, header) == ("body", ""):
            return place
        if place != "header" or not re.fullmatch(r"[a-z0-9_.-]+", header):
            raise ValueError('give "body", or "header:NAME" as in "header:x-end-user".')
        if header in KEY_HEADERS:
            raise ValueError("that header holds a secret, which would be logged and stored.")
        return f"header:{header}"

    _notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        return self._notes

    @model_validator(mode="after")
    def _read_keys(self) -> Self:
        if self.keys_env:
            self.keys += keys_in_variable(self.keys_env, "keys_env")
        if self.keys_file:
            keys, self._notes = client_keys_in_file(self.keys_file, "keys_file")
            self.keys += keys
        return self
