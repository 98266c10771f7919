"""Stand-ins for text. Each has the same length in bytes, and trips a parser where the text did."""

import re
import string
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

# By width in UTF-8, so that a character which the network cut in two is still cut in two.
WIDE = {1: "x", 2: "é", 3: "文", 4: "😀"}
# These are kept. Some parsers end lines at the first two.
# The last shows that text was garbled before it got here.
TELLING = "\u2028\u2029\ufffd"
# A stream may end inside `true`, `false` or `null`.
CUT_LITERAL = rb"(?:t|tr|tru|f|fa|fal|fals|n|nu|nul|-)\Z"

_ASCII = bytes(
    byte if byte > 127 or byte in b"\0\t\n\r" else 1 if byte < 32 else ord("x") for byte in range(256)
)
_NON_ASCII = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]?|[\xe0-\xef][\x80-\xbf]{0,2}|[\xf0-\xf4][\x80-\xbf]{0,3}|[\x80-\xff]"
)
_MARKUP = re.compile(
    rb"((?:<|\\u003[cC])/?think(?:>|\\u003[eE])|[\r\n]data: ?|\\u[0-9a-fA-F]{0,4}|\\(?:[ -~]|\Z)?)"
)
_DIGITS = bytes.maketrans(b"0123456789", b"1111111111")


def mask_text(text: bytes) -> bytes:
    masked = text.translate(_ASCII)
    return masked if masked.isascii() else _NON_ASCII.sub(lambda found: _mask_wide(found[0]), masked)


def mask_string(inside: bytes) -> bytes:
    """What stands between the quotes of a JSON string. An escape stays an escape of its kind."""
    return mask_around(_MARKUP, inside, mask_text, _mask_markup)


def mask_number(number: bytes) -> bytes:
    return number.translate(_DIGITS)


def mask_around(
    pattern: re.Pattern[bytes],
    text: bytes,
    between: Callable[[bytes], bytes],
    matched: Callable[[bytes], bytes] = bytes,
) -> bytes:
    """`pattern` is one group. What it matches is kept, unless `matched` says otherwise."""
    parts = pattern.split(text)
    parts[::2], parts[1::2] = map(between, parts[::2]), map(matched, parts[1::2])
    return b"".join(parts)


def mask_code_unit(digits: bytes) -> bytes:
    """The hexadecimal digits of a `\\u` escape."""
    if len(digits) < 4:
        return b"0" * len(digits)
    character = chr(int(digits, 16))
    if character in TELLING or character in '\t\n\r"\\':
        return digits
    if "\ud800" <= character <= "\udfff":
        return b"d83d" if character < "\udc00" else b"de00"
    return b"%04x" % ord(WIDE[len(character.encode())])


def _mask_markup(markup: bytes) -> bytes:
    if markup.startswith(b"\\u") and len(markup) <= 6:
        return b"\\u" + mask_code_unit(markup[2:])
    is_invalid_escape = len(markup) == 2 and markup[1:] not in b'"\\/bfnrt'
    return b"\\?" if is_invalid_escape else markup


@lru_cache(maxsize=4096)
def _mask_wide(sequence: bytes) -> bytes:
    try:
        return sequence if sequence.decode() in TELLING else WIDE[len(sequence)].encode()
    except UnicodeDecodeError as error:
        if error.reason != "unexpected end of data":
            return b"\xff" * len(sequence)
        width = 2 if sequence[0] < 0xE0 else 3 if sequence[0] < 0xF0 else 4
        return WIDE[width].encode()[: len(sequence)]


class Aliases:
    """Makes masks differ where their texts do, by a serial number that says nothing else of the text."""

    _SIGNS = (string.ascii_letters.replace("x", "") + string.digits).encode()
    # Where a mask has room for the number, best first, and the bytes that may stand there.
    _ROOM = (
        (re.compile(rb".*?(x{1,4})[^x]*+\Z", re.DOTALL), _SIGNS),
        (re.compile(rb".*(?:\xc3|\xe6\x96|\xf0\x9f\x98)([\x80-\xbf])", re.DOTALL), bytes(range(0x80, 0xC0))),
        (re.compile(rb".*\\u65(87)", re.DOTALL), b"0123456789abcdef"),
    )

    def __init__(self) -> None:
        self._given: dict[bytes, bytes] = {}
        self._taken: Counter[bytes] = Counter()

    def of(self, text: bytes, mask: bytes) -> bytes:
        if text not in self._given:
            self._given[text] = self._numbered(mask, self._taken[mask])
            self._taken[mask] += 1
        return self._given[text]

    def _numbered(self, mask: bytes, number: int) -> bytes:
        for pattern, signs in self._ROOM:
            if number and (room := pattern.match(mask)):
                numbered = bytearray(mask)
                for place in reversed(range(*room.span(1))):
                    if number:
                        number, sign = divmod(number - 1, len(signs))
                        numbered[place] = signs[sign]
                return bytes(numbered)
        return mask
