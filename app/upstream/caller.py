"""Who is asking, as far as routing and upstreams need to know."""

from collections.abc import Mapping

from msgspec import Struct


class Caller(Struct):
    name: str | None = None
    models: list[str] | None = None  # The names and globs that its key allows; None allows all.
    vendor_key: str | None = None  # Its own, for an upstream with `use_client_key`.
    headers: Mapping[str, str] = {}
    key: str | None = None  # The client key that it showed.
