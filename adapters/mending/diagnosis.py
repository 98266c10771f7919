"""From a refusal to a mend. A complaint is read beside the body that was sent, never by its sentence."""

import re
from typing import Any

from msgspec.structs import replace

from adapters.base import UpstreamRequest
from adapters.catalog.model_rules import EFFORTS
from adapters.errors import Complaint, VendorError
from adapters.json_values import Json
from adapters.mending import betas, wording
from adapters.mending.hints import HINTS, REASONING, SECTIONS, TOOL_LISTS, Place, digest, places_of, read_body
from adapters.mending.mends import Change, Condition, Mend, apply_mends
from adapters.replies.complaints import UNKNOWN_FIELD
from adapters.request import Request

OTHER_LIMIT_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
MIN_OUTPUT_LIMIT = 100  # A smaller number in a message is the start of a range, or no limit at all.
FRACTIONS = ("temperature", "top_p", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty")


def find_mend(error: VendorError, sent: UpstreamRequest, request: Request) -> Mend | None:
    """A mend that changes `sent`, or None if the client should get the refusal."""
    if error.status not in (400, 422) or not error.blames_request or error.code == "context_length_exceeded":
        return None
    body = read_body(sent.body)
    changes: list[Change] = []
    for complaint in error.complaints:
        if betas.REFUSED.search(complaint.text):
            changes += _without_betas(complaint.text, betas.betas_in(body, sent.headers))
            continue
        diagnosis = Diagnosis(complaint, body, is_chat="/chat/completions" in sent.url)
        if diagnosis.is_about_meaning():  # The request would be refused again, whatever else is mended.
            return None
        changes += diagnosis.changes()
    useful = [c for c in dict.fromkeys(changes) if apply_mends(sent, [Mend((c,))], request) is not sent]
    return Mend(tuple(useful)) if useful else None


def _without_betas(complaint: str, sent: list[str]) -> list[Change]:
    """A guess holds only for requests with the very same betas."""
    if named := betas.named_in(complaint, sent):
        return [Change(betas.HEADER, betas=named)]
    is_unnamed = sent and "beta flag" in complaint
    return [Change(betas.HEADER, betas=betas.suspects(sent), only_value=digest(sent))] if is_unnamed else []


class Diagnosis:
    """One complaint, and the body that it is about."""

    def __init__(self, complaint: Complaint, body: Json, is_chat: bool) -> None:
        self._body = body
        self._is_chat = is_chat
        self._path = complaint.path.removeprefix("body.")
        self._text = wording.without_asides(complaint.text)
        self._code_and_text = f"{complaint.code}\n{self._text}"
        self._mentions = wording.mentions(self._text)
        # The last step of a path is the most exact: `reasoning.summary` is not about all of `reasoning`.
        self._pointed_at = [m.hint for m in wording.mentions(f".{self._path}") if self._was_sent(m.hint)][-1:]

    def is_about_meaning(self) -> bool:
        root = re.split(r"\W", self._path)[0]
        if wording.MEANING.search(self._path):
            return True
        if self._pointed_at:
            return root in TOOL_LISTS and self._pointed_at != ["strict"]
        is_other_field = root in self._body and root not in SECTIONS and root not in TOOL_LISTS
        return is_other_field or bool(wording.MEANING.search(self._text))

    def changes(self) -> list[Change]:
        subjects = self._pointed_at or self._subjects()
        mentioned = [name for name in HINTS if any(m.hint == name for m in self._mentions)]
        pair = [name for name in mentioned if name not in REASONING and self._was_sent(name)]
        if subjects and len(pair) > 1 and wording.NOT_TOGETHER.search(self._text):
            kept, other = pair[:2] if pair[1] != "max_tokens" else pair[1::-1]
            return [Change(other, conditions=(Condition(kept),))]
        changes = (self._change(name, places_of(name, self._body)[0]) for name in subjects)
        return [replace(c, conditions=self._conditions(c.hint, mentioned)) for c in changes if c]

    def _was_sent(self, name: str) -> bool:
        return bool(places_of(name, self._body))

    def _subjects(self) -> list[str]:
        """The first hint that the text names, and those listed with it."""
        sent = [mention for mention in self._mentions if self._was_sent(mention.hint)]
        if wording.TOOLS.search(f"{self._path} {self._text}"):  # Any other name there may be a tool's.
            sent = [m for m in sent if m.hint in ("strict", "reasoning_effort", "parallel_tool_calls")]
        if any(mention.hint != "thinking" for mention in self._mentions):  # As in "no top_p while thinking".
            sent = [mention for mention in sent if mention.hint != "thinking"]
        if not wording.OBJECTS.search(self._text):
            return []
        if not sent:  # A vendor may say "reasoning" of whichever field asked for it.
            is_about_thinking = {mention.hint for mention in self._mentions} == {"thinking"}
            return [name for name in REASONING if is_about_thinking and self._was_sent(name)][:1]
        listed = sent[:1]
        for mention in self._mentions[self._mentions.index(sent[0]) + 1 :]:
            if not wording.are_listed(self._text, listed[-1], mention):
                break
            listed.append(mention)
        return [mention.hint for mention in listed if mention in sent]

    def _conditions(self, name: str, mentioned: list[str]) -> tuple[Condition, ...]:
        """What was refused only beside another field is mended only there."""
        others = {other for other in mentioned if other in REASONING or self._was_sent(other)}
        if name not in REASONING and (others & {*REASONING} or wording.CONDITIONAL.search(self._text)):
            others |= {*REASONING, "temperature"} if name == "top_p" else {*REASONING}
        elif name in REASONING or not re.search(r"\bwith\b(?! (this|the))", self._text):
            others = set()
        conditions = [Condition.as_in(self._body, other) for other in sorted(others - {name})]
        has_tools = (
            name != "strict" and wording.TOOLS.search(self._text) and Condition("tools").holds(self._body)
        )
        return (*conditions, Condition("tools")) if has_tools else tuple(conditions)

    def _change(self, name: str, place: Place) -> Change | None:
        value = place.value
        if name == "max_tokens":
            return self._lowered(value) or self._renamed(place.key)
        if UNKNOWN_FIELD.search(self._code_and_text):
            return Change(name)
        if name == "store":  # Without `store: false`, a vendor may keep the conversation.
            return Change(name, only_value=digest(True))
        if name == "strict":
            return Change(name) if wording.UNSUPPORTED.search(self._code_and_text) else None
        if name == "reasoning_effort" and (level := self._nearest_level(str(value))):
            return Change(name, level=level, only_value=digest(value))
        if name in (*FRACTIONS, "top_k", "thinking_budget") and (bounded := self._bounded(name, value)):
            return bounded
        if name in ("thinking", "thinking_budget") and not wording.UNSUPPORTED.search(self._text):
            return Change(name, only_value=digest(value)) if value == 0 else None
        return Change(name, only_value=None if self._refuses_any_value(name, value) else digest(value))

    def _refuses_any_value(self, name: str, value: Any) -> bool:
        if isinstance(value, str):
            quotes_it = value.lower() in re.findall(r"\w+", self._text.lower())
        else:
            quotes_it = name == "thinking" or value in wording.numbers(self._text)
        is_about_value = quotes_it or wording.ABOUT_THE_VALUE.search(self._code_and_text.replace("_", " "))
        return bool(wording.UNSUPPORTED.search(self._code_and_text)) and not is_about_value

    def _lowered(self, limit: Any) -> Change | None:
        if type(limit) is not int or re.search(r"input tokens|remaining|model.len", self._text):
            return None  # What is left of the context differs from one request to the next.
        lower = [n for n in wording.numbers(self._text) if type(n) is int and MIN_OUTPUT_LIMIT <= n <= limit]
        most = max((n for n in lower if n < limit), default=None)
        if most is None:
            return Change("max_tokens", most=limit - 1) if self._is_open_end(limit) else None
        return Change("max_tokens", most=most - wording.is_excluded(most, self._text))

    def _is_open_end(self, limit: int) -> bool:
        """The limit that was sent may itself be the end that a range leaves out."""
        return wording.is_excluded(limit, self._text) or f"{limit} (exclusive)" in self._text

    def _renamed(self, key: str) -> Change | None:
        other = OTHER_LIMIT_NAME.get(key)
        named = re.findall(r"max_(?:completion_)?tokens", f"{self._path} {self._text}")
        is_refused = other in named or wording.UNSUPPORTED.search(self._code_and_text)
        if not (self._is_chat and other and is_refused):
            return None
        if named[:1] != [other] or wording.recommends(other, self._text):
            return Change("max_tokens", rename=(key, other))
        return None

    def _nearest_level(self, sent: str) -> str | None:
        offered = [level for level in wording.levels(self._text) if level != sent.lower()]
        if sent.lower() not in EFFORTS or not offered or re.search(r"['\"`]default", self._text):
            return None
        ranks: dict[str, int] = {level: rank for rank, level in enumerate(EFFORTS)}
        nearest = min(reversed(offered), key=lambda level: abs(ranks[level] - ranks[sent.lower()]))
        return nearest.upper() if sent.isupper() else nearest

    def _bounded(self, name: str, value: Any) -> Change | None:
        """The nearest value that the complaint allows, if it gives a range or the only value."""
        if type(value) not in (int, float):
            return None
        step = 0.01 if name in FRACTIONS else 1
        numbers = [number for number in wording.numbers(self._text) if HINTS[name].is_valid(number)]
        others = [number for number in numbers if number != value]
        if len(set(others)) == 1 and wording.names_one_value(self._text):
            return Change(name, least=others[0], most=others[0])
        bounds = [n for n in numbers if n != value or wording.is_excluded(n, self._text)]
        if bounds and value >= (most := max(bounds)) and (value > min(bounds) or value > 0):
            return Change(name, most=round(most - step * wording.is_excluded(most, self._text), 6))
        if bounds and value <= (least := min(bounds)):
            return Change(name, least=round(least + step * wording.is_excluded(least, self._text), 6))
        return Change(name, least=step) if value == 0 and "positive" in self._text else None
