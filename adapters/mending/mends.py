"""A mend, and what it does to a request."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from adapters.base import Adapter, UpstreamRequest
from adapters.json_values import encode, non_null_except
from adapters.layout import REMOVED, Path, edited
from adapters.mending.betas import betas_in, with_betas
from adapters.mending.hints import Asked, clients_name, digest, is_valid, places_of
from adapters.request import Request


class Condition(Struct, frozen=True):
    """Another field that was part of what the vendor refused."""

    name: str  # Of a hint, or "tools".
    values: bytes | None = None  # The digest of its values, or None if it only has to be there.

    @classmethod
    def as_in(cls, sent: UpstreamRequest, name: str) -> "Condition":
        return cls(name, digest([place.value for place in places_of(name, sent)]))

    def holds(self, sent: UpstreamRequest) -> bool:
        return self == self.as_in(sent, self.name) if self.values else bool(places_of(self.name, sent))


class Change(Struct, frozen=True):
    """Leaves out what is at `path`, unless one of the fields from `rename` to `betas` says otherwise."""

    hint: str
    path: Path = ()
    member: Path = ()  # Leads on from `path` to the one key that was refused, in a hint that is an object.
    rename: str = ""
    value: str | float | None = None
    mode: str = ""  # The `type` that thinking gets, with no budget.
    least: float | None = None
    most: float | None = None
    decimals: int | None = None
    betas: tuple[str, ...] = ()  # Those to leave out.
    only_value: bytes | None = None  # The digest of the refused value, if others may be fine.
    conditions: tuple[Condition, ...] = ()

    @property
    def leaves_out(self) -> bool:
        has_number = (self.value, self.least, self.most, self.decimals) != (None,) * 4
        return not (self.rename or self.mode or self.betas or has_number)

    def made_of(self, old: Any) -> Any:
        if self.leaves_out:
            return REMOVED
        if self.mode:
            return non_null_except(old, "budget_tokens") | {"type": self.mode}
        if self.decimals is not None:
            return round(old, self.decimals)
        if self.least is not None:
            return max(old, self.least)
        return self.value if self.most is None else min(old, self.most)


class Mend(Struct, frozen=True):
    """The changes that follow from one refusal, which may have named several hints."""

    changes: tuple[Change, ...] = ()
    is_lasting: bool = True  # If not, it fits only this request, and must not be remembered.
    # Which requests go to the vendor's other protocol, which takes what this one refused.
    moves: Literal["none", "with_tools", "all"] = "none"

    @property
    def fields(self) -> tuple[str, ...]:
        """Names from a fixed set, so they are fit for a log and for a metric's label."""
        return tuple(dict.fromkeys(change.hint for change in self.changes)) or ("protocol",)


def mended_adapter(adapter: Adapter, mends: Iterable[Mend], request: Request) -> Adapter:
    """The adapter that is to send the request, in place of the one that `for_request` gave."""
    is_moved = any(mend.moves == "all" or (mend.moves == "with_tools" and request.tools) for mend in mends)
    return (is_moved and adapter.other_protocol(request)) or adapter


def apply_mends(sent: UpstreamRequest, mends: Iterable[Mend], request: Asked) -> UpstreamRequest:
    """The request with each mend that applies to it, in order. It is `sent` itself if none does."""
    mended, dropped, adjusted = sent, list(sent.dropped), list(sent.adjusted)
    for change in (change for mend in mends for change in mend.changes):
        if (changed := with_change(change, mended, request)) is not mended:
            mended = changed
            if name := _name_for_client(change, request):
                (dropped if change.leaves_out else adjusted).append(name)
    if mended is sent:
        return sent
    return replace(
        mended,
        body=encode(mended.fields),
        dropped=list(dict.fromkeys(dropped)),
        adjusted=[name for name in dict.fromkeys(adjusted) if name not in dropped],
    )


def with_change(change: Change, sent: UpstreamRequest, request: Asked) -> UpstreamRequest:
    """With other `fields` or `headers`, which are not yet encoded. It is `sent` itself if nothing changes."""
    if change.betas:
        betas = betas_in(sent)
        kept = [beta for beta in betas if beta not in change.betas]
        return (
            with_betas(kept, sent) if kept != betas and change.only_value in (None, digest(betas)) else sent
        )
    if not all(condition.holds(sent) for condition in change.conditions):
        return sent

    def applies_to(value: Any) -> bool:
        refused = value.get("type") if change.mode and isinstance(value, dict) else value
        is_same = change.only_value is None or change.only_value == digest(refused)
        return is_same and bool(change.member or is_valid(change.hint, value, request))

    if change.rename:
        [key] = change.path
        if not applies_to(sent.fields.get(key)):
            return sent
        fields = {change.rename if name == key else name: value for name, value in sent.fields.items()}
    else:
        path = change.path + change.member
        fields = edited(sent.fields, path, lambda old: change.made_of(old) if applies_to(old) else old)
    return sent if fields is sent.fields else replace(sent, fields=fields)


def _name_for_client(change: Change, request: Asked) -> str | None:
    if change.betas:
        return change.hint if isinstance(request, Request) and change.hint in request.headers else None
    return clients_name(change.hint, change.path + change.member, request)
