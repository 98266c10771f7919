"""`[server]`: where the gateway listens, whom it serves, and within which limits."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from app.settings.addresses import is_loopback
from app.settings.base import Seconds, SecondsOrOff, Section
from app.settings.keys import Key, client_keys_in_file, keys_in_file, keys_in_variable

MIN_ADMIN_KEY = 16


def _origin(text: str) -> str:
    origin = text.lower().rstrip("/")
    if origin != "*" and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/\s*@?#]+", origin):
        raise ValueError("an origin is a scheme and a host with no path, such as https://app.example.com")
    return origin


def _host_name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+(:\d+)?", text, re.ASCII):
        raise ValueError("give a host's name alone, such as gateway.example.com")
    return text.lower().partition(":")[0].removesuffix(".")


def _listening_host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*(%[\w.-]+)?", text, re.ASCII | re.IGNORECASE):
        raise ValueError("give an address or a name alone, such as 127.0.0.1 or ::1. The port goes in `port`")
    return text


class ServerSettings(Section):
    host: Annotated[str, AfterValidator(_listening_host)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    workers: PositiveInt = 1
    log_format: Literal["auto", "json", "text"] = "auto"

    client_keys: list[Key] = []
    client_keys_file: Path | None = None
    allow_anonymous: bool = False
    allowed_hosts: list[Annotated[str, AfterValidator(_host_name)]] = []
    cors_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    metrics_key: Key | None = None
    public_metrics: bool = False
    admin_key: Key | None = None
    admin_key_env: str | None = None
    admin_key_file: Path | None = None

    max_request_bytes: PositiveInt = 64 * 2**20
    max_request_values: PositiveInt = 1_000_000
    max_held_bytes: PositiveInt = 256 * 2**20
    max_open_requests: PositiveInt = 8192
    request_timeout: Seconds = 120
    client_read_timeout: Seconds = 180
    shutdown_delay: SecondsOrOff = 0
    shutdown_timeout: SecondsOrOff = 300

    _notes: list[str] = []

    @model_validator(mode="after")
    def _read_keys(self) -> Self:
        if self.client_keys_file:
            keys, self._notes = client_keys_in_file(self.client_keys_file, "client_keys_file")
            self.client_keys += keys
        return self

    @property
    def notes(self) -> list[str]:
        return self._notes

    @model_validator(mode="after")
    def _read_admin_key(self) -> Self:
        if sum(map(bool, (self.admin_key, self.admin_key_env, self.admin_key_file))) > 1:
            raise ValueError("set only one of `admin_key`, `admin_key_env` and `admin_key_file`.")
        found = [self.admin_key] if self.admin_key else []
        if self.admin_key_env:
            found = keys_in_variable(self.admin_key_env, "admin_key_env")
        elif self.admin_key_file:
            found = keys_in_file(self.admin_key_file, "admin_key_file")
        if len(found) > 1:
            raise ValueError(f"there is one admin key, and {len(found)} were given.")
        if found and len(found[0]) < MIN_ADMIN_KEY:
            advice = "Make one with `openssl rand -hex 24`."
            raise ValueError(f"the admin key needs at least {MIN_ADMIN_KEY} characters. {advice}")
        self.admin_key = found[0] if found else None
        return self

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)
