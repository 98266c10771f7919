"""What can be learned of a JSON text, or mended in it, without decoding it.

Both jobs go in short steps, so a thread that does them on a large text lets the event loop cut in.
"""

import re

STEP = 256 * 1024
# An escaped backslash is swapped for these, which no JSON text holds. Each backslash then begins an escape.
BACKSLASH, HIDDEN = b"\\\\", b"\0\0"
# Whole pairs, a bounded number at a time, or else half of one.
SURROGATES = re.compile(
    rb"\\u[dD](?:[89abAB]\w\w\\u[dD][c-fC-F]\w\w(?:\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w){0,999}"
    rb"|([89a-fA-F][\da-fA-F]{2}))"
)


def count_values(text: bytes, limit: int) -> int:
    """The number of objects, arrays, strings, numbers and literals. It may stop once that is past `limit`."""
    count, is_in_string, carried, last = 1, False, b"", b""
    for start in range(0, len(text), STEP):
        piece = (carried + text[start : start + STEP]).replace(BACKSLASH, b"").replace(b'\\"', b"")
        carried = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"')
        # With each string reduced to a quote, and no blanks, what is left is the text's structure.
        structure = b'"'.join(parts[is_in_string::2]).translate(None, b" \t\r\n")
        is_in_string ^= len(parts) % 2 == 0
        structure += b'"' * is_in_string
        # A value follows each comma, and each opening bracket that is not closed at once.
        count += structure.count(b",") + structure.count(b"[") + structure.count(b"{")
        count -= (last + structure).count(b"[]") + (last + structure).count(b"{}")
        last = structure[-1:] or last
        if count > limit + 1:  # The next step may take one back, for a bracket that it closes.
            break
    return count


def without_lone_surrogates(text: bytes) -> bytes:
    """Each escape of half a surrogate pair becomes that of U+FFFD."""
    if b"\0" in text:
        return text
    mended = bytearray(hidden := text.replace(BACKSLASH, HIDDEN))
    for found in SURROGATES.finditer(hidden):
        if found[1]:
            mended[found.start() : found.end()] = b"\\ufffd"
    del hidden
    return bytes(mended).replace(HIDDEN, BACKSLASH)
