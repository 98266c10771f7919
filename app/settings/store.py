"""`[store]`: where counts, spend and resumable answers are kept, and what cannot do without one."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, SecretStr, model_validator

from app.settings.base import Section
from app.settings.clients import ClientSettings
from app.settings.keys import keys_in_file, secret_in_variable

FILE_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
CERTIFICATE_CHECKS = ("required", "optional", "none")
URL_OPTIONS = ("db", *FILE_OPTIONS, "ssl_cert_reqs", "ssl_check_hostname")
SET_A_STORE = 'Add a [store] with `path = "ssegate.db"`, or with the `url` of Valkey or Redis.'


class StoreSettings(Section):
    path: Path | None = None
    url: SecretStr | None = None  # It may hold a password.
    url_env: str | None = None
    url_file: Path | None = None
    on_failure: Literal["allow", "refuse"] = "allow"
    history: Annotated[int, Field(ge=0, le=10**6)] | None = None  # The default depends on the admin key.

    @model_validator(mode="after")
    def _settle(self) -> Self:
        if sum(bool(place) for place in (self.path, self.url, self.url_env, self.url_file)) != 1:
            raise ValueError("set exactly one of `path`, `url`, `url_env` and `url_file`.")
        if self.url_env:
            self.url = SecretStr(secret_in_variable(self.url_env, "url_env"))
        elif self.url_file:
            self.url = keys_in_file(self.url_file, "url_file")[0]
        if self.url:
            self.url = SecretStr(_checked_url(self.url.get_secret_value()))
        elif self.path:
            _check_path(self.path)
        return self


def _checked_url(text: str) -> str:
    scheme, _, rest = text.strip().partition("://")
    scheme = scheme.lower().replace("valkey", "redis")
    try:
        parts = urlsplit(url := f"{scheme}://{rest}")
        is_tcp = scheme in ("redis", "rediss") and parts.port != 0 and parts.hostname
    except ValueError:
        raise ValueError("the URL has a bad host or port. Percent-encode a password's `/?#[]`.") from None
    if not (is_tcp or (scheme == "unix" and parts.path)):
        raise ValueError("the URL must be like redis://HOST:6379, rediss://HOST:6379 or unix:///PATH.")
    if is_tcp and (database := parts.path.strip("/")) and not database.isdecimal():
        raise ValueError("the URL's path must be the number of a database, as in redis://HOST:6379/2.")
    options = parse_qsl(parts.query)
    for name, value in options:
        _check_option(scheme, name, value)
    _check_certificates(*map(dict(options).get, FILE_OPTIONS))
    return url


def _check_option(scheme: str, name: str, value: str) -> None:
    if name not in URL_OPTIONS:
        raise ValueError(f"the URL has an unknown option. It may have: {', '.join(URL_OPTIONS)}.")
    if name.startswith("ssl_") and scheme != "rediss":
        raise ValueError(f"the URL's `{name}` is an option of TLS, so the URL must begin with rediss://.")
    if name in FILE_OPTIONS and not (os.path.isfile(value) and os.access(value, os.R_OK)):
        raise ValueError(f"the URL's `{name}` names no file that can be read.")
    if name == "db" and not value.isdecimal():
        raise ValueError("the URL's `db` must be the number of a database.")
    if name == "ssl_cert_reqs" and value not in CERTIFICATE_CHECKS:
        raise ValueError(f"the URL's `{name}` must be one of: {', '.join(CERTIFICATE_CHECKS)}.")


def _check_certificates(authorities: str | None, certificate: str | None, key: str | None) -> None:
    """With a bad one, the store would seem to be down."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if authorities:
            context.load_verify_locations(authorities)
    except OSError:
        raise ValueError("the URL's `ssl_ca_certs` must name a file of certificates in PEM.") from None
    try:
        if certificate or key:
            context.load_cert_chain(certificate or "", key, password="")
    except OSError:
        advice = "must name a certificate and its key, in PEM and without a password"
        raise ValueError(f"the URL's `ssl_certfile` and `ssl_keyfile` {advice}.") from None


def _check_path(path: Path) -> None:
    if "redis:" in path.parts or "rediss:" in path.parts:
        raise ValueError("`path` names a file. The address of Valkey or Redis goes in `url`.")
    if os.path.isdir(path):
        raise ValueError("`path` names a folder. Name a file in it, such as ssegate.db.")
    if not os.path.isdir(path.parent):
        raise ValueError("`path` is in a folder that does not exist. Create the folder first.")


def check_without_store(
    clients: Mapping[str, ClientSettings], keeps: Mapping[str, float], workers: int
) -> None:
    """Without a store, everything is in the memory of one worker, and gone at a restart."""
    for name, client in clients.items():
        if not (client.keys or client.keys_file):
            advice = "Set `keys`, `keys_env` or `keys_file`, or add a [store] to issue keys from."
            raise ValueError(f"clients.{name}: it has no key. {advice}")
        if client.has_budget:
            raise ValueError(f"clients.{name}.budget_usd: a restart would forget the spend. {SET_A_STORE}")
        if client.has_limits and workers > 1:
            raise ValueError(f"clients.{name}: several workers must share its limits. {SET_A_STORE}")
    for section, keep in keeps.items():
        if keep and workers > 1:
            raise ValueError(f"{section}.keep: several workers must share the answers. {SET_A_STORE}")
