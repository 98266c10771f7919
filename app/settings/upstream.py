"""`[upstreams.NAME]`: a vendor, its address and its key."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, field_validator, model_validator

from adapters.base import DEFAULT_MAX_STATE_BYTES, Adapter
from adapters.catalog.options import Options
from adapters.catalog.presets import PRESETS, Preset
from adapters.registry import CHAT_PROTOCOLS, create_adapter, options_of
from app.settings.addresses import address_in_variable, checked_address, is_loopback, may_get_usual_key
from app.settings.base import suggestion
from app.settings.keys import Key, keys_in_file, keys_in_variable, secret_in_variable
from app.settings.stream import StreamSettings

KEY_SETTINGS = ("api_key", "api_key_env", "api_key_file")
IN_VARIABLES = ("base_url", "api_version", "region", "project", "location")
CONNECTION_HEADERS = (
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "expect",
)
VERTEX_ADDRESS = re.compile(r"//[^/]*aiplatform\.[^/]*googleapis\.com|/publishers/google\b", re.IGNORECASE)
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


def _storage_prefix(prefix: str) -> str:
    if not (found := re.fullmatch(r"(?:gs|s3)://([^\s*]*)", prefix)):
        raise ValueError("it is the start of an address, with no `*`, such as `gs://shared-docs/`")
    # A bucket's name alone would also allow each bucket whose name begins with it.
    return f"{prefix}/" if found[1] and "/" not in found[1] else prefix


HeaderName = Annotated[str, AfterValidator(_header_name)]


class UpstreamSettings(Options):
    vendor: str
    base_url: str | None = None
    # Each names a variable that holds the setting before its `_env`.
    base_url_env: str | None = None
    api_version_env: str | None = None
    region_env: str | None = None
    project_env: str | None = None
    location_env: str | None = None
    api_key: Key | None = None  # After validation, the key from whichever source.
    api_key_env: str | None = None
    api_key_file: Path | None = None
    use_client_key: bool = False
    headers: dict[HeaderName, Annotated[SecretStr, AfterValidator(_header_value)]] = {}
    forward_headers: list[Annotated[HeaderName, AfterValidator(_not_a_credential)]] = [
        "anthropic-beta",
        "traceparent",
    ]
    storage_prefixes: list[Annotated[str, AfterValidator(_storage_prefix)]] = []
    stream: StreamSettings = StreamSettings()

    def adapter(self, max_state_bytes: int = DEFAULT_MAX_STATE_BYTES) -> Adapter:
        return create_adapter(self.vendor, self.base_url, self, max_state_bytes)

    @model_validator(mode="before")
    @classmethod
    def _read_variables(cls, given: Any) -> Any:
        for name in IN_VARIABLES if isinstance(given, dict) else ():
            if isinstance(variable := given.get(f"{name}_env"), str):
                if given.get(name):
                    raise ValueError(f"`{name}` and `{name}_env` each give it. Keep one.")
                given = given | {name: secret_in_variable(variable, f"{name}_env")}
        return given

    @field_validator("vendor")
    @classmethod
    def _known_vendor(cls, vendor: str) -> str:
        for name in PRESETS:
            if _letters(name) == _letters(vendor):
                return name
        hint = suggestion(vendor, PRESETS)
        # Other tools have longer names for them, such as `hosted_vllm` and `vertex_ai`.
        if within := [name for name in PRESETS if name in re.split(r"[\s_-]", vendor.lower())]:
            hint = f"Did you mean `{min(within, key=lambda name: name == 'openai')}`?"
        raise ValueError(f"unknown vendor. {hint} An unlisted one is often `openai-compatible`.")

    @field_validator("base_url")
    @classmethod
    def _usable_address(cls, url: str | None) -> str | None:
        return None if url is None else checked_address(url)

    @model_validator(mode="after")
    def _settle(self) -> Self:
        preset = PRESETS[self.vendor]
        if ignored := sorted(
            self.model_fields_set & Options.model_fields.keys() - {*options_of(self.vendor)}
        ):
            its_own = ", ".join(options_of(self.vendor))
            raise ValueError(f"`{ignored[0]}` has no effect on {self.vendor}. Its options are: {its_own}.")
        own = preset.options.get("prefill")
        if preset.protocol not in CHAT_PROTOCOLS and self.prefill not in ("none", own):
            raise ValueError(f'`prefill` is "{own}" or "none" on {self.vendor}.')
        self._find_key(preset)
        self.base_url = self.base_url or address_in_variable(preset)
        if self.vendor == "gemini" and VERTEX_ADDRESS.search(self.base_url or ""):
            raise ValueError(
                '`base_url` is an address of Vertex AI, which has other paths. Set `vendor = "vertex"`.'
            )
        if self._falls_back_on_entra(preset):
            self.entra = True
        if self.api_key_env and self.api_key_env == preset.bearer_variable:
            self.auth_header = self.auth_header or "authorization"
        self.adapter().verify(has_key=bool(self.api_key) or self.use_client_key)
        return self

    def _find_key(self, preset: Preset) -> None:
        given = [f"`{name}`" for name in (*KEY_SETTINGS, "use_client_key", "entra") if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each give the key. Keep one.")
        if self.api_key_env:
            self.api_key = _only(keys_in_variable(self.api_key_env, "api_key_env"))
        elif self.api_key_file:
            self.api_key = _only(keys_in_file(self.api_key_file, "api_key_file"))
        elif not given:
            self._use_usual_key(preset)

    def _use_usual_key(self, preset: Preset) -> None:
        if variable := _first_set(preset.key_variables):
            if self.base_url and not may_get_usual_key(self.base_url, preset):
                raise ValueError(
                    f"`base_url` is not an https address of {self.vendor}, so {variable} is not sent there "
                    f'unasked. To send it, set `api_key_env = "{variable}"`. Or set another `api_key`.'
                )
            self.api_key, self.api_key_env = _only(keys_in_variable(variable, "vendor")), variable
        elif preset.needs_key and not (self.base_url or self._falls_back_on_entra(preset)):
            usual = f"Export {preset.key_variables[0]}, or set" if preset.key_variables else "Set"
            raise ValueError(f"it has no key. {usual} `api_key`, `api_key_env` or `api_key_file`.")

    def _falls_back_on_entra(self, preset: Preset) -> bool:
        """Unasked, the host's own identity is shown only to Azure, and only if nothing else authorizes."""
        if preset.protocol != "azure" or "entra" in self.model_fields_set:
            return False
        if self.api_key or self.use_client_key or not (url := self.base_url or address_in_variable(preset)):
            return False
        address = urlsplit(url)
        if re.search("key|auth", " ".join((*self.headers, address.query)).lower()):
            return False
        return may_get_usual_key(url, preset) and not is_loopback(address.hostname or "")


def usual_variable(vendor: str) -> str | None:
    """The variable that asks for this vendor: its key's or, if it can do without a key, its address's."""
    preset = PRESETS[vendor]
    return _first_set((*preset.key_variables, None if preset.needs_key else preset.address_variable))


def _letters(vendor: str) -> str:
    """Without case or separators, so that `LM Studio` and `llamacpp` find their presets."""
    return re.sub(r"[\s._-]", "", vendor.lower())


def _first_set(variables: Iterable[str | None]) -> str | None:
    return next((name for name in variables if name and os.environ.get(name, "").strip()), None)


def _only(keys: list[SecretStr]) -> SecretStr:
    if len(keys) > 1:
        raise ValueError(f"an upstream takes one key, and {len(keys)} were found.")
    return keys[0]
