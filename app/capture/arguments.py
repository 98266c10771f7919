"""Masks a tool call's arguments: JSON text inside JSON strings, so its quotes and escapes are escaped."""

import re

from app.capture.masks import CUT_LITERAL, Aliases, mask_around, mask_code_unit, mask_number, mask_string

_QUOTE, _BACKSLASH = rb'(?:\\"|\\u0022)', rb"(?:\\\\|\\u005[cC])"
_INSIDE = rb"(?:[^\\]++|%b(?:\\?.)?|(?!%b)\\.?)*+" % (_BACKSLASH, _QUOTE)
_TOKEN = re.compile(
    rb"(?P<opening>%b)(?P<inside>%b)(?P<closing>%b?)" % (_QUOTE, _INSIDE, _QUOTE)
    + rb"|(?P<shape>(?:[{}\[\]:, \t\r\n]|\\[nrt])++|(?:true|false|null)\b|%b)" % CUT_LITERAL
    + rb"|(?P<number>-?\d[\d.]*+(?:[eE][+-]?\d++)?)"
    + rb"|\\u\w{0,4}|\\.?|[^\\{}\[\]:,]++",
    re.DOTALL,
)
_ESCAPE = re.compile(rb"(%b(?:u[0-9a-fA-F]{0,4}|%b|%b|\\/|[bfnrt/])?)" % (_BACKSLASH, _QUOTE, _BACKSLASH))
_CODE_UNIT = re.compile(rb"(?<=[\\cC]u)[0-9a-fA-F]*\Z")


def mask_arguments(text: bytes, aliases: Aliases) -> bytes:
    """`text` is all the pieces of a call, joined. Keys and values that differ still do."""

    def mask(token: re.Match[bytes]) -> bytes:
        if token["opening"]:
            masked = mask_around(_ESCAPE, token["inside"], mask_string, _mask_escape)
            inside = aliases.of(token["inside"], masked) if token["closing"] else masked
            return token["opening"] + inside + token["closing"]
        return token["shape"] or (mask_number if token["number"] else mask_string)(token[0])

    return _TOKEN.sub(mask, text)


def _mask_escape(escape: bytes) -> bytes:
    return _CODE_UNIT.sub(lambda digits: mask_code_unit(digits[0]), escape)
