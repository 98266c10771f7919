"""What can be learned of a JSON text, or repaired in it, without decoding it.

Each job goes in short steps, so a thread that does it on a large text lets the event loop cut in.
"""

import re
from collections.abc import Iterator

STEP = 256 * 1024
# An escaped backslash is swapped for these, which no JSON text holds. Each backslash then begins an escape.
BACKSLASH, HIDDEN = b"\\\\", b"\0\0"
HIGH, LOW = rb"[89abAB][\da-fA-F]{2}", rb"[c-fC-F][\da-fA-F]{2}"
LONE_SURROGATE = re.compile(rb"\\u[dD](?:%b(?!\\u[dD]%b)|(?<!\\u[dD]%b\\u[dD])%b)" % (HIGH, LOW, HIGH, LOW))
PAIR_LENGTH = len(rb"\ud83d\ude00")
# To decode a whole number takes time in the square of its length, so a very long one counts as many values.
LONG_NUMBER, LONG_NUMBER_WEIGHT = b"0" * 400, 100
AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# How a character beyond U+FFFF, such as an emoji, begins: in UTF-8, or escaped.
WIDE_STARTS = (*(bytes([first]) for first in range(0xF0, 0xF5)), rb"\ud8", rb"\ud9", rb"\uda", rb"\udb")


def count_values(text: bytes, limit: int) -> int:
    """The number of objects, arrays, strings, numbers and literals. It may stop once that is past `limit`."""
    count, last = 1, b""
    for parts, begins_in_string in _cut_at_quotes(text):
        # With each string reduced to a quote, and no blanks, what is left is the text's structure.
        structure = b'"'.join(parts[begins_in_string::2]).translate(None, b" \t\r\n")
        structure += b'"' * (len(parts) % 2 == begins_in_string)
        # A value follows each comma, and each opening bracket that is not closed at once.
        count += structure.count(b",") + structure.count(b"[") + structure.count(b"{")
        count -= (last + structure).count(b"[]") + (last + structure).count(b"{}")
        count += LONG_NUMBER_WEIGHT * structure.translate(AS_ZEROS).count(LONG_NUMBER)
        last = structure[-1:] or last
        if count > limit + 1:  # The next step may take one back, for a bracket that it closes.
            break
    return count


def bytes_in_wide_strings(text: bytes) -> int:
    """Of the strings with a character beyond U+FFFF. Python gives four bytes to each character of those."""
    total, length, is_wide, tail = 0, 0, False, b""
    for parts, begins_in_string in _cut_at_quotes(text):
        may_be_wide = _has_wide(tail + b'"'.join(parts))
        for at in range(not begins_in_string, len(parts), 2):
            if at:  # A new string begins.
                total, length, is_wide, tail = total + length * is_wide, 0, False, b""
            length += len(parts[at])
            is_wide = is_wide or (may_be_wide and _has_wide(tail + parts[at]))
            tail = (tail + parts[at][-3:])[-3:]  # A step may end inside an escape.
    return total + length * is_wide


def _has_wide(text: bytes) -> bool:
    return (not text.isascii() or b"\\u" in text) and any(map(text.lower().__contains__, WIDE_STARTS))


def _cut_at_quotes(text: bytes) -> Iterator[tuple[list[bytes], bool]]:
    """For each step, its parts, of which every other one is in a string, and whether the first is."""
    is_in_string, carried = False, b""
    for start in range(0, len(text), STEP):
        piece = (carried + text[start : start + STEP]).replace(BACKSLASH, HIDDEN).replace(b'\\"', HIDDEN)
        carried = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.removesuffix(carried).split(b'"')
        yield parts, is_in_string
        is_in_string ^= len(parts) % 2 == 0


def without_lone_surrogates(text: bytes) -> bytes | bytearray:
    """Each escape of half a surrogate pair becomes that of U+FFFD."""
    if b"\0" in text:
        return text
    text, repaired = text.replace(BACKSLASH, HIDDEN), bytearray()
    for start in range(0, len(text), STEP):
        before = min(start, PAIR_LENGTH)  # A step sees a little of its neighbours, for a pair that it cuts.
        piece = rb"\ufffd".join(LONE_SURROGATE.split(text[start - before : start + STEP + PAIR_LENGTH]))
        repaired += piece[before : before + STEP].replace(b"\0", b"\\")
    return repaired
