"""Keeps the credentials that an upstream echoes out of replies, logs and captures."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

# Shorter values are placeholders such as `none` or `EMPTY`, and to blot them out would garble messages.
MIN_LENGTH = 8
# The start of a key is redacted from this length on. Less is mostly a prefix, such as `sk-ant-api03-`.
MIN_CUT_LENGTH = 16
MAX_NAME_LENGTH = 200
# Text is searched this far past the place of its cut, which is room for any key in any spelling.
OVERLAP = 32 * 1024
BLOT = "\0"


class Secrets:
    def __init__(self, values: Sequence[str], doubtful: Sequence[str] = ()) -> None:
        """Each whole value is a secret and, as in `Bearer KEY`, so is its last word.

        A `doubtful` one is of a header that may as well hold something harmless, such as an app's name.
        """
        self._certain, self._has_doubtful = values, bool(doubtful)
        self._secrets: list[str] = []
        for value in (*values, *doubtful):
            for form in (value, value.rpartition(" ")[2]):
                if len(form) >= MIN_LENGTH and form not in self._secrets:
                    self._secrets.append(form)

    @property
    def certain(self) -> "Secrets":
        """Without the doubtful values. A good answer may hold one by chance, such as an app's name."""
        return Secrets(self._certain) if self._has_doubtful else self

    def also_in_lower_case(self) -> "Secrets":
        """For errors, which may quote a vendor's word in lower case, as when its finish becomes a code."""
        return Secrets([*self._secrets, *map(str.lower, self._secrets)])

    def redact(self, text: str, limit: int = MAX_NAME_LENGTH) -> str:
        """The cut to `limit` comes after the search, so that it cannot leave part of a key."""
        if len(text) < MIN_LENGTH or (len(text) <= limit and BLOT not in text and not self._may_hold(text)):
            return text
        text = self._masked(text[: limit + OVERLAP].replace(BLOT, "\ufffd"), BLOT)[:limit]
        return re.sub(f"{BLOT}+", "[redacted]", text) if BLOT in text else text

    def redact_within(self, value: Any, sparing: Container[str] = ()) -> Any:
        """A JSON value with every string redacted and none cut, but for those in the fields to spare."""
        if isinstance(value, str):
            return self.redact(value, len(value))
        if isinstance(value, dict):
            return {
                self.redact_within(name): inner if name in sparing else self.redact_within(inner, sparing)
                for name, inner in value.items()
            }
        return [self.redact_within(inner, sparing) for inner in value] if isinstance(value, list) else value

    def may_be_in(self, json: bytes) -> bool:
        """A quick check before `redact_within`. If it returns False, this JSON holds no secret."""
        for secret in self._secrets:
            if secret[:MIN_LENGTH].encode() in json:
                return True
        return b"%" in json or b"\\\\" in json

    def mask(self, body: bytes) -> bytes:
        """With stars in place of the keys, so that every byte keeps its offset."""
        return self._masked(body.decode("latin-1"), "*").encode("latin-1")

    def _may_hold(self, text: str) -> bool:
        """Quick, and never wrong when it says no."""
        for secret in self._secrets:
            if secret[:MIN_LENGTH] in text:
                return True
        return "\\" in text or "%" in text

    def _masked(self, text: str, blot: str) -> str:
        has_escapes = "\\" in text or "%" in text
        for secret in self._secrets:
            if has_escapes or secret[:MIN_LENGTH] in text:
                pieces, at = [], 0
                for start, end in _echoes(secret, text):
                    pieces += [text[at:start], blot * (end - start)]
                    at = end
                text = "".join(pieces) + text[at:]
        return text


def _echoes(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the secret stands: whole, cut short by the upstream, or broken off at the end of the text."""
    opening = re.compile(_spellings(secret[0], "") + "".join(map(_spellings, secret[1:MIN_LENGTH])))
    at = 0
    while found := opening.search(text, at):
        end, length = found.end(), MIN_LENGTH
        while length < len(secret) and (more := re.compile(_spellings(secret[length])).match(text, end)):
            end, length = more.end(), length + 1
        if length >= min(len(secret), MIN_CUT_LENGTH) or end == len(text):
            yield found.start(), (at := end)
        else:
            at = found.start() + 1


def _spellings(character: str, backslashes: str = r"\\*") -> str:
    """A character may be escaped for JSON, also for JSON inside JSON, or for a URL."""
    code = ord(character)
    return rf"(?:\\{backslashes}u(?i:{code:04x})|%(?i:{code:02x})|{backslashes}{re.escape(character)})"
