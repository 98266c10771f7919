"""One request and its response, as a handler gets them."""

from collections.abc import Callable, Mapping, Sequence
from urllib.parse import quote

from msgspec import Struct

from app.apis.base import NO_URL, Url
from app.observability.record import Record
from app.relay.sink import Sink
from app.upstream.caller import Caller

MAX_HEADER_LENGTH = 1024


class Exchange(Struct, frozen=True):
    caller: Caller
    headers: Mapping[str, str]
    sink: Sink
    record: Record
    url: Url = NO_URL
    release_body: Callable[[], None] = lambda: None  # Called once the prompt is no longer held.
    has_large_body: Callable[[], bool] = lambda: False  # Then the work on it is offloaded.

    def name_changes(self, dropped: Sequence[str], adjusted: Sequence[str]) -> None:
        """Tell the client which of its fields did not go upstream as they were."""
        for header, fields in (("x-ssegate-dropped", dropped), ("x-ssegate-adjusted", adjusted)):
            if fields:
                names = ", ".join(quote(name, safe="[]") for name in fields)
                self.sink.headers[header] = names[:MAX_HEADER_LENGTH]
            else:
                self.sink.headers.pop(header, None)
