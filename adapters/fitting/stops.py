"""Which stop sequences a vendor gets, and which the gateway applies for it."""

from typing import cast

from msgspec.structs import replace

from adapters.errors import RequestError
from adapters.request import Parameters, Request

# The gateway looks for each of these in each piece of text.
MAX_STOPS = 32
MAX_STOP_LENGTH = 256


def split_stops(request: Request, most: int | None, max_bytes: int | None) -> tuple[Request, list[str]]:
    """The request with the sequences that are within the vendor's limits, and the other sequences."""
    given = request.params["stop"]
    stops = [given] if isinstance(given, str) else given
    taken = [stop for stop in stops if not max_bytes or len(stop.encode()) <= max_bytes][:most]
    if len(taken) == len(stops):
        return request, []
    left = sorted({*stops} - {*taken, ""})
    if len(left) > MAX_STOPS or any(len(stop) > MAX_STOP_LENGTH for stop in left):
        message = (
            f"The gateway applies `stop` for this vendor, and takes up to {MAX_STOPS} sequences "
            f"of up to {MAX_STOP_LENGTH} characters."
        )
        raise RequestError(message, "stop")
    params = {name: value for name, value in request.params.items() if name != "stop"}
    return replace(request, params=cast(Parameters, params | {"stop": taken} if taken else params)), left
