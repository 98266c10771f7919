"""From a refusal to a mend.

Vendors word refusals freely, so a complaint is read for the fields and numbers that it names, and those are
compared with the body that was sent.
"""

import re
from typing import Any

from msgspec.structs import replace

from adapters.base import UpstreamRequest
from adapters.catalog.model_rules import BUDGETS, EFFORTS
from adapters.errors import Complaint, VendorError
from adapters.layout import Path, values_at
from adapters.mending import betas, bounds, wording
from adapters.mending.hints import HINTS, REASONING, Asked, Place, digest, places_of
from adapters.mending.mends import Change, Condition, Mend, with_change
from adapters.replies.complaints import UNKNOWN_FIELD
from adapters.request import BETAS_HEADER

MIN_OUTPUT_LIMIT = 100  # A smaller bound is more likely misread than a model's limit.
MIN_ROOM = 256  # With less room for an answer, the prompt is too long.
MAX_KEY_LENGTH = 100  # Of a key that a mend holds, since a mend is remembered.
MAX_KEYS = 100  # Each key of an object is looked for in the complaint, so a larger one is not mended.
FRACTIONS = ("temperature", "top_p", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty")
KEPT = ("max_tokens", "store", "prompt_cache_retention")  # Never left out for another hint's sake.
OBJECTS = ("thinking", "stream_options", "metadata")  # The hints that may have keys of their own.


def find_mend(error: VendorError, sent: UpstreamRequest, request: Asked) -> Mend | None:
    """A mend that changes `sent`, or None if the client should get the refusal."""
    if moved := _to_other_protocol(error, sent):
        return moved
    if error.status not in (400, 422) or not error.ends_tries:
        return None
    if (room := _room_for_output(error, sent)) is not None:
        changes = _token_limit_of(room, sent) if room >= MIN_ROOM else []
    elif error.code == "context_length_exceeded":
        return None
    else:
        changes = _changes_for(error, sent)
    useful = [change for change in dict.fromkeys(changes) if with_change(change, sent, request) is not sent]
    return Mend(tuple(useful), is_lasting=room is None) if useful else None


def _to_other_protocol(error: VendorError, sent: UpstreamRequest) -> Mend | None:
    """The other protocol loses nothing, so it wins over other advice, such as to stop reasoning."""
    if sent.other_path and error.status in (400, 404, 422):
        for text, _, _ in error.complaints:
            if wording.advises_path(sent.other_path, text):
                has_tools = wording.TOOLS.search(text) and places_of("tools", sent)
                return Mend(moves="with_tools" if has_tools else "all")
    return None


def _room_for_output(error: VendorError, sent: UpstreamRequest) -> int | None:
    """None unless the token limit is more than the prompt leaves of the window."""
    for _, limit in places_of("max_tokens", sent):
        for complaint in error.complaints if type(limit) is int else ():
            if (room := bounds.room_for_output(limit, complaint.text)) is not None and room < limit:
                return room
    return None


def _token_limit_of(most: int, sent: UpstreamRequest) -> list[Change]:
    """Claude's budget for thinking has to stay below the limit, and has a minimum."""
    changes = [Change("max_tokens", path, most=most) for path, _ in places_of("max_tokens", sent)]
    for path, budget in places_of("thinking_budget", sent):
        if type(budget) is int and budget >= most and path[:-1] in sent.layout.paths("thinking"):
            if most // 2 >= BUDGETS["minimal"]:
                changes.append(Change("thinking_budget", path, most=most // 2, only_value=digest(budget)))
            else:
                [thinking] = values_at(sent.fields, path[:-1])
                changes.append(Change("thinking", path[:-1], only_value=digest(thinking)))
    return changes


def _changes_for(error: VendorError, sent: UpstreamRequest) -> list[Change]:
    changes: list[Change] = []
    for complaint in error.complaints:
        if betas.REFUSED.search(complaint.text):
            changes += _without_betas(complaint.text, betas.betas_in(sent))
        elif (found := Diagnosis(complaint, sent).changes()) is not None:
            changes += found
        else:
            return []
    return changes


def _without_betas(complaint: str, sent: list[str]) -> list[Change]:
    """Leaves out the betas that are named.

    If none is, it guesses, but only for requests with the same betas.
    """
    if named := betas.named_in(complaint, sent):
        return [Change(BETAS_HEADER, betas=named)]
    is_unnamed = sent and "beta flag" in complaint
    return [Change(BETAS_HEADER, betas=betas.suspects(sent), only_value=digest(sent))] if is_unnamed else []


class Diagnosis:
    """One complaint, and the request that it is about."""

    def __init__(self, complaint: Complaint, sent: UpstreamRequest) -> None:
        self._sent = sent
        self._path = complaint.path.removeprefix("body.")
        self._text = wording.without_asides(complaint.text)
        self._fault = f"{self._path}: {self._text[: wording.before_advice(self._text)]}"
        self._code_and_text = f"{complaint.code}\n{self._text}"
        self._is_unknown = bool(UNKNOWN_FIELD.search(self._code_and_text))
        self._is_unsupported = bool(wording.UNSUPPORTED.search(self._code_and_text))
        self._mentions = wording.mentions(self._text)
        # The last step of a path is the most exact: `reasoning.summary` is not about all of `reasoning`.
        self._pointed_at = [m.hint for m in wording.mentions(f".{self._path}") if self._was_sent(m.hint)][-1:]

    def changes(self) -> list[Change] | None:
        """None if the request would be refused again, whatever is mended."""
        if len(self._sent.fields) > MAX_KEYS or self._names_a_lookalike():
            return None
        for name in OBJECTS:
            for place in places_of(name, self._sent):
                if isinstance(place.value, dict) and len(place.value) > MAX_KEYS:
                    return None
                if member := self._member_named(place):
                    return self._without_member(name, place, member)
        if self._is_about_meaning():
            return None
        subjects = self._pointed_at or self._subjects()
        mentioned = [name for name in HINTS if any(m.hint == name for m in self._mentions)]
        pair = [name for name in mentioned if name not in REASONING and self._was_sent(name)]
        if subjects and len(pair) > 1 and wording.NOT_TOGETHER.search(self._text):
            kept, other = pair[:2] if pair[1] not in KEPT else pair[1::-1]
            paths = () if other in KEPT else self._sent.layout.paths(other)
            return [Change(other, path, conditions=(Condition(kept),)) for path in paths]
        return [
            replace(change, conditions=self._conditions(name, mentioned))
            for name in subjects
            for place in self._places_meant(name)
            for change in self._changes_at(name, place)
        ]

    def _was_sent(self, name: str) -> bool:
        return bool(places_of(name, self._sent))

    def _names_a_lookalike(self) -> bool:
        """Whether the fault is in a client's stray field that is named like a hint, such as `include_usage`
        at the top level. The real hint must then stay.
        """
        others = (key for key in self._sent.fields if key not in self._sent.layout.roots)
        named = (
            key for key in others if key in self._fault and wording.named_at(key, self._fault) is not None
        )
        return any("include_usage" in key or wording.mentions(key) for key in named)

    def _member_named(self, place: Place) -> Path:
        """The key within this hint that is at fault, unless that key is a hint itself."""
        if not isinstance(place.value, dict):
            return ()
        if steps := wording.steps_after(place.path[-1], self._fault):
            member = _followed(steps, place.value)
        else:
            found = ((wording.named_at(key, self._fault), key) for key in place.value)
            member = tuple(key for _, key in sorted(pair for pair in found if pair[0] is not None)[:1])
            if not (self._is_unknown or self._is_unsupported):
                return ()
        is_about_mode = member == ("type",) and not self._is_unknown
        return () if is_about_mode or place.path + member in self._sent.layout.all_paths else member

    def _without_member(self, name: str, place: Place, member: Path) -> list[Change] | None:
        values = values_at(place.value, member)
        if not (values and self._is_unsupported and len(".".join(member)) <= MAX_KEY_LENGTH):
            return None
        return [Change(name, place.path, member, only_value=None if self._is_unknown else digest(values[0]))]

    def _is_about_meaning(self) -> bool:
        root, layout = re.split(r"\W", self._path)[0], self._sent.layout
        if wording.MEANING.search(self._path):
            return True
        if self._pointed_at:
            return self._pointed_at != ["strict"] and bool(re.search(r"\btool(s|_?[cC]onfig)\b", self._path))
        is_other_field = root in self._sent.fields and root not in layout.roots
        return is_other_field or bool(wording.MEANING.search(self._text))

    def _subjects(self) -> list[str]:
        """The first hint that the text finds fault with, and those listed with it."""
        advice = wording.before_advice(self._text)
        faulted = [mention for mention in self._mentions if mention.start < advice] or self._mentions
        sent = [mention for mention in faulted if self._was_sent(mention.hint)]
        if wording.TOOLS.search(f"{self._path} {self._text}"):  # Any other name there may be a tool's.
            sent = [m for m in sent if m.hint in ("strict", "reasoning_effort", "parallel_tool_calls")]
        if any(mention.hint != "thinking" for mention in faulted):  # As in "no top_p while thinking".
            sent = [mention for mention in sent if mention.hint != "thinking"]
        if not wording.OBJECTS.search(self._text):
            return []
        if not sent:  # A vendor may say "reasoning" of whichever field asked for it.
            is_about_thinking = {mention.hint for mention in faulted} == {"thinking"}
            return [name for name in REASONING if is_about_thinking and self._was_sent(name)][:1]
        listed = sent[:1]
        for mention in faulted[faulted.index(sent[0]) + 1 :]:
            if not wording.are_listed(self._text, listed[-1], mention):
                break
            listed.append(mention)
        return [mention.hint for mention in listed if mention in sent]

    def _places_meant(self, name: str) -> list[Place]:
        """A hint may stand in two places, as `thinking` and `reasoning` do, and only one be refused."""
        places = list({place.path: place for place in places_of(name, self._sent)}.values())
        words = re.findall(r"\w+", self._fault)
        named = [each for each in places if any(wording.is_same_key(each.path[-1], word) for word in words)]
        return named or places

    def _conditions(self, name: str, mentioned: list[str]) -> tuple[Condition, ...]:
        """What was refused only beside another field is mended only there."""
        others = {other for other in mentioned if other in REASONING or self._was_sent(other)}
        if name not in REASONING and (others & {*REASONING} or wording.CONDITIONAL.search(self._text)):
            others |= {*REASONING, "temperature"} if name == "top_p" else {*REASONING}
        elif name in REASONING or not re.search(r"\bwith\b(?! (this|the))", self._text):
            others = set()
        conditions = [Condition.as_in(self._sent, other) for other in sorted(others - {name})]
        has_tools = name != "strict" and wording.TOOLS.search(self._text) and self._was_sent("tools")
        return (*conditions, Condition("tools")) if has_tools else tuple(conditions)

    def _changes_at(self, name: str, place: Place) -> list[Change]:
        if name == "max_tokens":
            return self._lowered(place.value) or self._renamed(place.path)
        change = self._change(name, place.value)
        return [replace(change, path=place.path)] if change else []

    def _change(self, name: str, value: Any) -> Change | None:
        if self._is_unknown:
            return Change(name)
        if name == "prompt_cache_retention":  # Without it, the vendor may keep the prompt for longer.
            return None
        if name == "store":  # Without `store: false`, a vendor may keep the conversation.
            return Change(name, only_value=digest(True))
        if name == "strict":
            return Change(name) if self._is_unsupported else None
        if name == "reasoning_effort" and (level := self._nearest_level(str(value))):
            return Change(name, value=level, only_value=digest(value))
        if name == "thinking" and isinstance(value, dict) and (mode := self._mode_in_place_of(value)):
            return Change(name, mode=mode, only_value=digest(value.get("type")))
        if name in (*FRACTIONS, "top_k", "thinking_budget") and (bounded := self._bounded(name, value)):
            return bounded
        if name in ("thinking", "thinking_budget") and not wording.UNSUPPORTED.search(self._text):
            return Change(name, only_value=digest(value)) if value == 0 else None
        return Change(name, only_value=None if self._refuses_any_value(name, value) else digest(value))

    def _refuses_any_value(self, name: str, value: Any) -> bool:
        if isinstance(value, str):
            quotes_it = value.lower() in re.findall(r"\w+", self._text.lower())
        else:
            quotes_it = name == "thinking" or bounds.quotes(value, self._text)
        is_about_value = quotes_it or wording.ABOUT_THE_VALUE.search(self._code_and_text.replace("_", " "))
        return self._is_unsupported and not is_about_value

    def _lowered(self, limit: Any) -> list[Change]:
        # What is left of the window differs from one request to the next, so it is no limit of the model's.
        if type(limit) is not int or re.search(r"input tokens|remaining", self._text):
            return []
        most = bounds.nearest_allowed(limit, self._text, 1) or bounds.only_value(self._text)
        return _token_limit_of(int(most), self._sent) if most and MIN_OUTPUT_LIMIT <= most < limit else []

    def _renamed(self, path: Path) -> list[Change]:
        """Where a protocol has two names for the limit, they are the first two of its layout."""
        names = [each[0] for each in self._sent.layout.paths("max_tokens")[:2] if len(each) == 1]
        if len(names) < 2 or path[0] not in names:
            return []
        other = names[1 - names.index(path[0])]
        named = re.findall("|".join(names), f"{self._path} {self._text}")
        is_other_refused = named[:1] == [other] and not wording.recommends(other, self._text)
        is_refused = (other in named or self._is_unsupported) and not is_other_refused
        return [Change("max_tokens", path, rename=other)] if is_refused else []

    def _nearest_level(self, sent: str) -> str | None:
        offered = [level for level in wording.levels(self._text) if level != sent.lower()]
        if sent.lower() not in EFFORTS or not offered or re.search(r"['\"`]default", self._text):
            return None
        ranks: dict[str, int] = {level: rank for rank, level in enumerate(EFFORTS)}
        nearest = min(reversed(offered), key=lambda level: abs(ranks[level] - ranks[sent.lower()]))
        return nearest.upper() if sent.isupper() else nearest

    def _mode_in_place_of(self, thinking: dict[str, Any]) -> str | None:
        """Thinking that was turned off is left out instead, which asks for no more than the model's least."""
        return wording.advised_mode(self._text) if thinking.get("type") == "enabled" else None

    def _bounded(self, name: str, value: Any) -> Change | None:
        """The nearest value that the complaint allows, if it says which those are."""
        if type(value) not in (int, float):
            return None
        if (decimals := bounds.decimal_places(self._text)) is not None and round(value, decimals) != value:
            return Change(name, decimals=decimals)
        nearest = bounds.nearest_allowed(value, self._text, 0.01 if name in FRACTIONS else 1)
        if nearest is not None and HINTS[name].is_valid(nearest):
            return Change(name, most=nearest) if nearest < value else Change(name, least=nearest)
        only = bounds.only_value(self._text)
        return Change(name, value=only) if only != value and HINTS[name].is_valid(only) else None


def _followed(steps: list[str], value: Any) -> Path:
    """The keys that these steps name. Pydantic puts an object's `type` among them, as a step of its own."""
    keys: list[str] = []
    for step in steps:
        if isinstance(value, dict) and step != value.get("type"):
            keys.append(next((key for key in value if wording.is_same_key(key, step)), step))
            value = value.get(keys[-1])
    return tuple(keys)
