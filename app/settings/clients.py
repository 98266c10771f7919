"""`[clients.NAME]`: a named client, its keys, and what it may use."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from app.settings.base import Section
from app.settings.keys import Key, keys_in_file, keys_in_variable


class ClientSettings(Section):
    """A client may have several keys, so that one can be replaced while the other still works."""

    keys: list[Key] = []
    keys_env: str | None = None
    keys_file: Path | None = None
    models: list[str] | None = None

    @model_validator(mode="after")
    def _read_keys(self) -> Self:
        if self.keys_env:
            self.keys += keys_in_variable(self.keys_env, "keys_env")
        if self.keys_file:
            self.keys += keys_in_file(self.keys_file, "keys_file")
        if not self.keys:
            raise ValueError("it has no key. Set `keys`, `keys_env` or `keys_file`.")
        return self
