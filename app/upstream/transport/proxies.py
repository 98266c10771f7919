"""Which proxy, if any, the usual variables name for an origin."""

import ipaddress
import re
from collections.abc import Mapping

import httpx

PORTS = {"http": 80, "https": 443}


def port_of(url: httpx.URL) -> int:
    return url.port or PORTS[url.scheme]


def proxy_for(origin: httpx.URL, proxies: Mapping[str, str]) -> httpx.URL | None:
    """`proxies` has the variables by their first word, as urllib gives them. Raises ValueError."""
    address = proxies.get(origin.scheme) or proxies.get("all")
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if not address or any(_covers(entry, origin) for entry in exempt):
        return None
    try:
        proxy = httpx.URL(address if "://" in address else f"http://{address}")
    except httpx.InvalidURL:
        raise ValueError("the proxy variable holds no valid URL") from None
    if proxy.scheme not in PORTS:
        raise ValueError(f"the proxy variable names a {proxy.scheme} proxy, and only HTTP proxies work")
    return proxy


def _covers(entry: str, origin: httpx.URL) -> bool:
    """An entry of NO_PROXY is `*`, a domain, an address or a CIDR range, and may end in a port."""
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d{1,5})", entry):
        if int(with_port[2]) != port_of(origin):
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    host = origin.raw_host.decode().lower().rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:  # As in curl and Go, a name is not looked up to see if a range holds it.
        return f".{host}".endswith(f".{entry.lstrip('*').strip('.')}")
    try:
        return address in ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
    except ValueError:
        return False
