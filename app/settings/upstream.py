"""`[upstreams.NAME]`: a vendor, its address and its key."""

import os
import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, field_validator, model_validator

from adapters.base import DEFAULT_MAX_STATE_BYTES, Adapter
from adapters.options import Options
from adapters.presets import PRESETS
from adapters.registry import create_adapter
from app.settings.base import canonical, suggestion
from app.settings.keys import Key, keys_in_file, keys_in_variable
from app.settings.stream import StreamSettings

KEY_SETTINGS = ("api_key", "api_key_env", "api_key_file")
CONNECTION_HEADERS = (
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "expect",
)
CLIENT_CREDENTIALS = ("authorization", "proxy-authorization", "cookie", "x-api-key", "x-ssegate-vendor-key")


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise ValueError("a header's name holds only letters, digits and dashes")
    if name.lower() in CONNECTION_HEADERS:
        raise ValueError("the gateway sets this header itself")
    return name.lower()


def _header_value(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[ -~]*", text := value.get_secret_value().strip()):
        raise ValueError("a header's value is one line of ASCII")
    return SecretStr(text)


def _not_a_credential(name: str) -> str:
    if name in CLIENT_CREDENTIALS:
        raise ValueError("a client's credentials are never forwarded. See `use_client_key`.")
    return name


HeaderName = Annotated[str, AfterValidator(_header_name)]


class UpstreamSettings(Options):
    vendor: str
    base_url: str | None = None
    api_key: Key | None = None  # After validation, the key from whichever source.
    api_key_env: str | None = None
    api_key_file: Path | None = None
    use_client_key: bool = False
    headers: dict[HeaderName, Annotated[SecretStr, AfterValidator(_header_value)]] = {}
    forward_headers: list[Annotated[HeaderName, AfterValidator(_not_a_credential)]] = [
        "anthropic-beta",
        "traceparent",
    ]
    stream: StreamSettings = StreamSettings()

    def adapter(self, max_state_bytes: int = DEFAULT_MAX_STATE_BYTES) -> Adapter:
        return create_adapter(self.vendor, self.base_url, self, max_state_bytes)

    @field_validator("vendor")
    @classmethod
    def _known_vendor(cls, vendor: str) -> str:
        for name in PRESETS:
            if canonical(name) == canonical(vendor.strip()):
                return name
        hint = suggestion(vendor, PRESETS)
        raise ValueError(f"unknown vendor. {hint} An unlisted one is often `openai-compatible`.")

    @field_validator("base_url")
    @classmethod
    def _usable_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            address = urlsplit(url := url.strip())
            is_usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            is_usable = False
        if not is_usable or not re.fullmatch(r"[!-~]+", url):
            raise ValueError("it must be http:// or https://, then a host, with no spaces.")
        if "@" in address.netloc:
            raise ValueError("it may not hold a user or password. Use `api_key` or `headers`.")
        return url

    @model_validator(mode="after")
    def _find_key(self) -> Self:
        given = [f"`{name}`" for name in (*KEY_SETTINGS, "use_client_key") if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each give the key. Keep one.")
        if self.api_key_env:
            self.api_key = _only(keys_in_variable(self.api_key_env, "api_key_env"))
        elif self.api_key_file:
            self.api_key = _only(keys_in_file(self.api_key_file, "api_key_file"))
        elif not given:
            self._use_usual_variable()
        self.adapter().verify(has_key=bool(self.api_key) or self.use_client_key)
        return self

    def _use_usual_variable(self) -> None:
        preset = PRESETS[self.vendor]
        if variable := usual_variable(self.vendor):
            self.api_key, self.api_key_env = _only(keys_in_variable(variable, "vendor")), variable
        elif preset.needs_key and not self.base_url:
            usual = f"Export {preset.key_variables[0]}, or set" if preset.key_variables else "Set"
            raise ValueError(f"it has no key. {usual} `api_key`, `api_key_env` or `api_key_file`.")


def usual_variable(vendor: str) -> str | None:
    """The first of the vendor's usual key variables that is set."""
    return next((name for name in PRESETS[vendor].key_variables if os.environ.get(name, "").strip()), None)


def _only(keys: list[SecretStr]) -> SecretStr:
    if len(keys) > 1:
        raise ValueError(f"an upstream takes one key, and {len(keys)} were found.")
    return keys[0]
