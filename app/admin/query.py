"""A request's query and body. Whatever is wrong with either raises a 4xx that names it."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, msgpack
from starlette.requests import Request

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json, load
from app.settings.base import suggestion
from app.store.history.model import LAST_POSITION

Parsed = TypeVar("Parsed")

DEFAULT_LIMIT, MAX_LIMIT = 100, 1000
MAX_BODY_BYTES = 256 * 1024


class Query:
    """An empty parameter is the same as none, since that is how a form sends a blank field."""

    def __init__(self, request: Request, *names: str) -> None:
        """With `names`, no others may be there: a misspelt filter would quietly match everything."""
        self.given = {name: value for name, value in request.query_params.items() if value}
        for name in self.given.keys() - names if names else ():
            raise RequestError(
                f"There is no parameter {name[:50]!r}. {suggestion(name[:50], names)}", name[:50]
            )

    def text(self, name: str, default: str = "") -> str:
        return self.given.get(name, default)

    def texts(self, names: Collection[str]) -> dict[str, str]:
        return {name: self.given[name] for name in names if name in self.given}

    def choice(self, name: str, choices: Collection[str], default: str = "") -> str:
        if name in self.given and self.given[name].lower() not in choices:
            raise RequestError(f"`{name}` must be one of: {', '.join(choices)}.", name)
        return self.text(name, default).lower()

    def parsed(self, name: str, parse: Callable[[str], Parsed], default: str) -> Parsed:
        try:
            return parse(self.text(name, default))
        except ValueError as error:
            raise RequestError(f"`{name}`: {error}", name) from None

    def flag(self, name: str) -> bool | None:
        return {"true": True, "false": False}.get(self.choice(name, ("true", "false")))

    @property
    def limit(self) -> int:
        return self._number("limit", MAX_LIMIT, f"a number from 1 to {MAX_LIMIT}") or DEFAULT_LIMIT

    @property
    def after(self) -> int | None:
        return self._number("after", LAST_POSITION, "the `next` of the page before")

    def usage_after(self, labels: int) -> tuple[tuple[str, ...], ...]:
        """What `usage_cursor` was given, for rows with so many labels."""
        if not (text := self.text("after")):
            return (), ()
        with suppress(ValueError, DecodeError):
            start, last = msgpack.decode(bytes.fromhex(text), type=list[tuple[str, ...]])
            if len(start) in (0, labels) and len(last) == labels:
                return start, last
        raise RequestError("`after` must be the `next` of the page before.", "after")

    def _number(self, name: str, most: int, wanted: str) -> int | None:
        if not (text := self.text(name)):
            return None
        if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
            raise RequestError(f"`{name}` must be {wanted}.", name)
        return int(text)


def usage_cursor(start: tuple[str, ...], last: tuple[str, ...]) -> str:
    """From the labels after which the stretch of rows began, and those of the page's last row."""
    return msgpack.encode((start, last)).hex()


async def json_body(request: Request, seconds: float) -> Json:
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_BODY_BYTES:
                    raise GatewayError(413, "request_too_large", f"The body is over {MAX_BODY_BYTES} bytes.")
        fields = load(bytes(body).removeprefix(BOM_UTF8))
    except TimeoutError:
        raise GatewayError(408, "request_timeout", f"The body did not arrive within {seconds:g} s.") from None
    except ValueError as error:
        raise RequestError(f"The body is not JSON: {error}", code="invalid_json") from None
    if not isinstance(fields, dict):
        raise RequestError("The body must be a JSON object.", code="invalid_json")
    return fields
