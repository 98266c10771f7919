"""Reads what a model meant as JSON, where that loses nothing. Nothing is closed, guessed or left out.

Numbers are kept as `Raw` digits, so that they are written again as they came.
"""

import ast
import json
import re
from contextlib import suppress
from typing import Any, NoReturn

from msgspec import Raw

from adapters.json_values import MAX_NESTING, Json, encode, nests_deeper

# A string that is left open runs to the end, or each quote in it would begin another search.
_TO_REWRITE = re.compile(
    r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|\b(?:True|False|None)\b|,(?=\s*+[}\]])""", re.DOTALL
)
_IN_JSON = {"True": "true", "False": "false", "None": "null", ",": ""}
_JSON_STRING = re.compile(r'"(?:[^\\]++|\\["\\/bfnrtu])*+')
# Python keeps a backslash that begins no escape, and so would read `C:\dir\new` with a line break in it.
_PYTHON_STRING = re.compile(r"""(?:[^\\]++|\\['"\\bfnrtuxU])*+""")
_FENCE = re.compile(r"```(?:json5?|python)?(.*)```", re.DOTALL | re.IGNORECASE)


def read_json(text: str) -> Any:
    """Valid JSON only. Raises ValueError."""
    return _loads(text, strict=True)


def read_value(text: str) -> Any:
    """Also with trailing commas, with raw control characters, or as a Python literal. Raises ValueError."""
    try:
        return _loads(text, strict=False)
    except ValueError:
        return _loads(_TO_REWRITE.sub(_rewritten, text), strict=False)


def read_object(text: str) -> Json | None:
    """As `read_value`, and also inside a code fence or a string."""
    with suppress(ValueError):
        value = read_value(_unfenced(text))
        if isinstance(value, str):
            value = read_value(_unfenced(value))
        if isinstance(value, dict):
            return value
    return None


def is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text, parse_int=len, parse_constant=_refuse), dict)
    except (ValueError, RecursionError):
        return False


def _unfenced(text: str) -> str:
    return fenced[1] if (fenced := _FENCE.fullmatch(text.strip())) else text


def _rewritten(match: re.Match[str]) -> str:
    token = match[0]
    if token in _IN_JSON:
        return _IN_JSON[token]
    if _JSON_STRING.fullmatch(token) or not _PYTHON_STRING.fullmatch(token):
        return token
    try:
        return json.dumps(ast.literal_eval(token.replace("\n", r"\n").replace("\r", r"\r")))
    except SyntaxError as error:
        raise ValueError("a string cannot be read") from error


def _loads(text: str, strict: bool) -> Any:
    try:
        value = json.loads(
            text,
            strict=strict,
            parse_int=Raw,
            parse_float=Raw,
            parse_constant=_refuse,
            object_pairs_hook=_object,
        )
    except RecursionError:
        _refuse()
    if nests_deeper(value, MAX_NESTING):
        _refuse()
    encode(value)  # It refuses half a surrogate pair.
    return value


def _object(members: list[tuple[str, Any]]) -> Json:
    value = dict(members)
    return value if len(value) == len(members) else _refuse()


def _refuse(_: object = None) -> NoReturn:
    raise ValueError("it cannot be written again as the same JSON")
