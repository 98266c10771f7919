"""Slows down whoever guesses at the admin key. Each worker counts for itself."""

from ipaddress import ip_address, ip_network
from math import ceil
from time import monotonic

from adapters.errors import GatewayError
from app.observability.log import log

MAX_GUESSES, WINDOW = 10, 60
MAX_SOURCES = 100  # Any further ones are counted as one, so that many addresses do not make many guesses.


class Throttle:
    def __init__(self) -> None:
        # When each source's window ends, and its wrong guesses. One that is repeated counts once, so that
        # a script which still has the old key does not lock its owner out.
        self._sources: dict[str, tuple[float, set[int]]] = {}

    def check(self, address: str) -> None:
        """Raises a 429."""
        ends, guesses = self._sources.get(self._source_of(address), (0, set()))
        if len(guesses) >= MAX_GUESSES:
            wait = ceil(ends - monotonic())
            message = f"Too many wrong admin keys have come from this address. Try again in {wait} s."
            raise GatewayError(429, "rate_limit_exceeded", message, headers={"retry-after": str(wait)})

    def note_wrong(self, address: str, guess: str) -> None:
        _, guesses = self._sources.setdefault(self._source_of(address), (monotonic() + WINDOW, set()))
        guesses.add(hash(guess))
        if len(guesses) == MAX_GUESSES:
            log.warning("admin_throttled", address=address)

    def _source_of(self, address: str) -> str:
        now = monotonic()
        for ended in [source for source, (ends, _) in self._sources.items() if ends <= now]:
            del self._sources[ended]
        if ":" in address:  # One machine may have a whole /64.
            mapped = getattr(ip_address(address), "ipv4_mapped", None)
            address = str(mapped or ip_network((address.partition("%")[0], 64), strict=False))
        return address if address in self._sources or len(self._sources) < MAX_SOURCES else "others"
