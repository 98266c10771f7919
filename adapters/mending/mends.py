"""A mend, and what it does to a request."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from adapters.base import UpstreamRequest
from adapters.json_values import Json, encode
from adapters.mending.betas import betas_in, set_betas
from adapters.mending.hints import TOOL_LISTS, Place, client_name, digest, is_valid, places_of, read_body
from adapters.request import Request


class Condition(Struct, frozen=True):
    """Another field that was part of what the vendor refused."""

    name: str  # Of a hint, or "tools".
    values: bytes | None = None  # The digest of its values, or None if it only has to be there.

    @classmethod
    def as_in(cls, body: Json, name: str) -> "Condition":
        return cls(name, digest([place.value for place in places_of(name, body)]))

    def holds(self, body: Json) -> bool:
        if self.name == "tools":
            return any(key in body for key in TOOL_LISTS)
        return self == self.as_in(body, self.name) if self.values else bool(places_of(self.name, body))


class Change(Struct, frozen=True):
    """Leaves a hint out, unless it has a `rename`, a `level`, a bound or `betas`."""

    hint: str
    rename: tuple[str, str] | None = None
    level: str | None = None
    least: float | None = None
    most: float | None = None
    betas: tuple[str, ...] = ()  # Those to leave out.
    only_value: bytes | None = None  # The digest of the refused value, if others may be fine.
    conditions: tuple[Condition, ...] = ()

    @property
    def leaves_out(self) -> bool:
        return not self.betas and (self.rename, self.level, self.least, self.most) == (None,) * 4


class Mend(Struct, frozen=True):
    """The answer to one refusal, which may have named several hints."""

    changes: tuple[Change, ...]

    @property
    def fields(self) -> tuple[str, ...]:
        """Names from a fixed set, so they are fit for a log and for a metric's label."""
        return tuple(change.hint for change in self.changes)


def apply_mends(sent: UpstreamRequest, mends: Iterable[Mend], request: Request) -> UpstreamRequest:
    """The request with each mend that applies to it, in order. It is `sent` itself if none does."""
    if not (changes := [change for mend in mends for change in mend.changes]):
        return sent
    body, headers = read_body(sent.body), dict(sent.headers)
    if not (made := [change for change in changes if _apply(change, body, headers, request)]):
        return sent
    dropped, adjusted = list(sent.dropped), list(sent.adjusted)
    for change in made:
        if name := change.hint if change.hint in request.headers else client_name(change.hint, request):
            (dropped if change.leaves_out else adjusted).append(name)
    return replace(
        sent,
        body=encode(body),
        headers=headers,
        dropped=list(dict.fromkeys(dropped)),
        adjusted=[name for name in dict.fromkeys(adjusted) if name not in dropped],
    )


def _apply(change: Change, body: Json, headers: dict[str, str], request: Request) -> bool:
    if change.betas:
        return _leave_out_betas(change, body, headers)
    if not all(condition.holds(body) for condition in change.conditions):
        return False
    places = [
        place
        for place in places_of(change.hint, body)
        if is_valid(change.hint, place.value, request) and change.only_value in (None, digest(place.value))
    ]
    return sum(_change(change, place, body) for place in places) > 0


def _leave_out_betas(change: Change, body: Json, headers: dict[str, str]) -> bool:
    sent = betas_in(body, headers)
    kept = [beta for beta in sent if beta not in change.betas]
    if kept == sent or change.only_value not in (None, digest(sent)):
        return False
    set_betas(kept, body, headers)
    return True


def _change(change: Change, place: Place, body: Json) -> bool:
    holder, key, value = place.holder, place.key, place.value
    if change.leaves_out:
        _remove(place, body)
        return True
    if change.rename:
        old, new = change.rename
        if key == old:
            holder[new] = holder.pop(old)
        return key == old
    holder[key] = change.level or _clamped(value, change.least, change.most)
    return bool(holder[key] != value)


def _clamped(value: Any, least: float | None, most: float | None) -> Any:
    if least is not None and value < least:
        return least
    return most if most is not None and value > most else value


def _remove(place: Place, body: Json) -> None:
    del place.holder[place.key]
    if not place.holder and len(place.path) == 2 and body.get(place.path[0]) is place.holder:
        del body[place.path[0]]  # A vendor that refuses a field may not know its section either.
