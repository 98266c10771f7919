"""An upstream's address: whether it is one, where else it may be given, and whose it is."""

import ipaddress
import os
import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from adapters.catalog.presets import Preset


def checked_address(url: str) -> str:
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


def address_in_variable(preset: Preset) -> str | None:
    if not preset.address_variable or not (text := os.environ.get(preset.address_variable, "").strip()):
        return None
    try:
        return checked_address(_completed(text, preset.base_url) if preset.base_url else text)
    except ValueError as error:
        raise ValueError(f"{preset.address_variable} is no address: {error}") from None


def _completed(text: str, usual_url: str) -> str:
    """A local server reads the same variable for where to listen, so it may be `0.0.0.0` or `:11435`."""
    usual, (scheme, _, rest) = urlsplit(usual_url), text.rpartition("://")
    place, slash, path = rest.partition("/")
    place = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:\d+$|$)", str(usual.hostname), place)
    if not scheme and not re.search(r":\d+$", place):
        place += f":{usual.port}"
    return f"{scheme or usual.scheme}://{place}{slash}{path}"


def may_get_usual_key(url: str, preset: Preset) -> bool:
    """A key that merely is in the environment goes only to its vendor, or to this machine."""
    address = urlsplit(url)
    host = address.hostname or ""
    hosts = (urlsplit(preset.base_url or "").hostname or "", *preset.other_hosts)
    return is_loopback(host) or (address.scheme == "https" and any(fnmatchcase(host, own) for own in hosts))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
