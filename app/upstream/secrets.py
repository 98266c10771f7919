"""Keeps the credentials that an upstream echoes out of errors, logs and captures."""

import re
from collections.abc import Iterable

# Shorter values are placeholders such as `none` or `EMPTY`, and to blot them out would garble messages.
MIN_LENGTH = 8
MAX_NAME_LENGTH = 200
# Text is searched this far past the place of its cut, which is room for any key in any spelling.
OVERLAP = 32 * 1024
BLOT = "\0"


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        """Each whole value is a secret and, as in `Bearer KEY`, so is its last word."""
        forms = (form for value in values for form in (value, value.rpartition(" ")[2]))
        self._secrets = [form for form in dict.fromkeys(forms) if len(form) >= MIN_LENGTH]

    def redact(self, text: str, limit: int = MAX_NAME_LENGTH) -> str:
        """The cut to `limit` comes after the search, so that it cannot leave part of a key."""
        if len(text) < MIN_LENGTH:
            return text
        text = self._masked(text[: limit + OVERLAP].replace(BLOT, "\ufffd"), BLOT)[:limit]
        return re.sub(f"{BLOT}+", "[redacted]", text) if BLOT in text else text

    def mask(self, body: bytes) -> bytes:
        """With stars in place of the keys, so that every byte keeps its offset."""
        return self._masked(body.decode("latin-1"), "*").encode("latin-1")

    def _masked(self, text: str, blot: str) -> str:
        has_escapes = "\\" in text or "%" in text
        for secret in self._secrets:
            if has_escapes:
                text = re.sub(_spellings(secret), lambda found: blot * len(found[0]), text)
            if (start := secret[:MIN_LENGTH]) in text:
                text = text.replace(secret, blot * len(secret))
                if (at := text.rfind(start)) >= 0 and secret.startswith(text[at:]):  # It ends inside the key.
                    text = text[:at].ljust(len(text), blot)
        return text


def _spellings(secret: str) -> str:
    """Any character may be escaped for JSON, also for JSON inside JSON, or for a URL."""

    def spellings(character: str, backslashes: str) -> str:
        code = ord(character)
        return rf"(?:{backslashes}{re.escape(character)}|\\{backslashes}u(?i:{code:04x})|%(?i:{code:02x}))"

    return spellings(secret[0], "") + "".join(spellings(character, r"\\*") for character in secret[1:])
