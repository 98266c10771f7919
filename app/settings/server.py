"""`[server]`: where the gateway listens, whom it serves, and within which limits."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from app.settings.addresses import is_loopback
from app.settings.base import Seconds, SecondsOrOff, Section
from app.settings.keys import Key, keys_in_file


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

    max_request_bytes: PositiveInt = 64 * 2**20
    max_held_bytes: PositiveInt = 256 * 2**20
    max_open_requests: PositiveInt = 8192
    request_timeout: Seconds = 120
    client_read_timeout: Seconds = 180
    shutdown_delay: SecondsOrOff = 0
    shutdown_timeout: SecondsOrOff = 300

    @model_validator(mode="after")
    def _read_keys(self) -> Self:
        if self.client_keys_file:
            self.client_keys += keys_in_file(self.client_keys_file, "client_keys_file")
        return self

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)
