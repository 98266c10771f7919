"""Which numbers in a complaint are limits. A number is one only where the words beside it say so."""

import re
from collections.abc import Iterator
from typing import NamedTuple

FLAGS = re.IGNORECASE | re.ASCII
DIGITS = r"-?\d{1,12}(?:\.\d{1,12})?"
# Not a part of a name or a date, and not a count of something else.
NUMBER = (
    rf"(?<![\w.-])({DIGITS})(?![\w-]|\.\d)"
    r"(?!\W{0,2}(?:decimal|digit|char|byte|item|second|%)|\]?\s?(?:位|个字符))"
)
THOUSANDS = re.compile(r"(?<![\[\d.,])\d{1,3}(?:,\d{3})+(?![\d\]])")
STATUS = re.compile(r"<\d{3}>|(?:code|status|error|http)\W{1,3}[45]\d\d\b", FLAGS)

BRACKETS = re.compile(rf"([\[(])\s*({DIGITS})\s*[,\uff0c]\s*({DIGITS})\s*([\])])")
SPAN = re.compile(
    rf"(?:between|from|range|within|范围)\D{{0,20}}?({DIGITS})( \(exclusive\))?(?: \(inclusive\))?"
    rf"\s*(?:and|to|\.\.=?|[-~到至和])\s*({DIGITS})( \(exclusive\))?",
    FLAGS,
)
COMPARISON = re.compile(
    r"(?:\b(?P<less>(?:less|lower|smaller|fewer) than|below|under)|(?P<less_sign><|≤|小于)"
    r"|\b(?:greater|more|larger|higher) than|\b(?:above|over|exceeds?)|>|≥|大于|超过)"
    rf"(?P<or_equal>(?<=[≤≥])|=|等于| or equal to)?\s?(?:max_\w+=)*['\"`]?{NUMBER}",
    FLAGS,
)
# A comparison after one of these says what a value must be. Any other says what is wrong with this one.
DEMAND = re.compile(
    r"\b(must|should|expected|needs?|has to|requires?|go|try|use|choose|only)\b|[须应需]", FLAGS
)
NEGATION = re.compile(r"\b(not?|cannot|never)\b|n't|不", FLAGS)
AT_MOST = re.compile(
    r"(?:at most|up to|limited to|capped at|exceed(?:s|ed)? max_\w+|最[大多]\D{0,4}|上限\D?"
    r"|\b(?:maximum|limit)(?:(?!context|least|minimum|than|multiple|got)[a-z' ]){0,50})"
    rf"\W{{0,3}}{NUMBER}",
    FLAGS,
)
AT_MOST_AFTER = re.compile(
    rf"{NUMBER}(?:,? (?:which is |is )?the (?:maximum|limit)| or (?:less|fewer))", FLAGS
)
AT_LEAST = re.compile(rf"(?:at least|minimum(?: value)?(?: of| is)?|最小\D{{0,4}})\W{{0,3}}{NUMBER}", FLAGS)
ONLY = re.compile(
    r"(?:\bonly(?: the default| be| supports?| allows?| accepts?)?|(?:must|should) be)"
    rf"(?: set to| equal to| exactly)?\W{{1,2}}{NUMBER}(?! (?:or|and|to) \d| or (?:less|more|fewer|greater))",
    FLAGS,
)
DECIMALS = re.compile(r"小数点后?\[?(\d)\]?位|(\d)位小数|\b(\d) decimal (?:place|digit)", FLAGS)

WINDOW = re.compile(
    r"(?:context (?:length|window|size|limit)(?: is| of)?(?: only)?|max_model_len|tokens` must be <="
    r"|\d \+ \d+ >)\W{1,2}(\d{1,9})\b(?! \+)",
    FLAGS,
)
TOTAL = re.compile(r"(?:requested(?: about)?|total of(?: at least)?) (\d{1,9}) tokens", FLAGS)
PROMPT = re.compile(
    r"\b(\d{1,9})(?: `?(?:inputs?|prompt)`? tokens| in the (?:messages|prompt)| \+ \d+ >)", FLAGS
)
LEFT = re.compile(r"\b(\d{1,9}) tokens (?:are )?(?:left|remain|available)|remaining\D{0,30}(\d{1,9})", FLAGS)
# Newer vLLM stops counting a prompt at the first token that does not fit.
UNCOUNTED = re.compile(r"at least \d+ (input )?tokens|maximum input length", FLAGS)


class Bound(NamedTuple):
    at: int  # In the text.
    number: float
    is_upper: bool
    is_excluded: bool = False


def nearest_allowed(value: float, text: str, step: float) -> float | None:
    """The nearest value within the stated bounds. None if there are none, or `value` is within them.

    `step` is how far a value keeps from a bound that is itself left out.
    """
    first: dict[tuple[float, bool], Bound] = {}
    for bound in sorted(_bounds(_plain(text))):
        first.setdefault((bound.number, bound.is_upper), bound)
    uppers = [round(each.number - step * each.is_excluded, 6) for each in first.values() if each.is_upper]
    lowers = [round(each.number + step * each.is_excluded, 6) for each in first.values() if not each.is_upper]
    below = max((most for most in uppers if most < value), default=None)
    return min((least for least in lowers if least > value), default=None) if below is None else below


def only_value(text: str) -> float | None:
    """As in "only 1 is allowed"."""
    return _number(found[1]) if (found := ONLY.search(_plain(text))) else None


def decimal_places(text: str) -> int | None:
    return int(next(filter(None, found.groups()))) if (found := DECIMALS.search(text)) else None


def quotes(value: object, text: str) -> bool:
    return any(_number(digits) == value for digits in re.findall(NUMBER, _plain(text), FLAGS))


def room_for_output(limit: int, text: str) -> int | None:
    """The tokens that the window has left beside the prompt, where the complaint gives the sum.

    Where it gives only the least that the prompt has, this is half of what may be left.
    """
    text = _plain(text)
    if left := LEFT.search(text):
        return int(left[1] or left[2])
    window, prompt = WINDOW.search(text), PROMPT.search(text)
    # A total says nothing of the prompt unless this limit is a part of it.
    total = TOTAL.search(text) if quotes(limit, text) else None
    if not (window and (stated := total or prompt)):
        return None
    room = int(window[1]) - int(stated[1]) + (limit if total else 0)
    return room // 2 if UNCOUNTED.search(text) else room


def _plain(text: str) -> str:
    return THOUSANDS.sub(lambda found: found[0].replace(",", ""), STATUS.sub(" ", text))


def _number(digits: str) -> float:
    return float(digits) if "." in digits else int(digits)


def _bounds(text: str) -> Iterator[Bound]:
    for found in BRACKETS.finditer(text):
        yield Bound(found.start(2), _number(found[2]), False, found[1] == "(")
        yield Bound(found.start(3), _number(found[3]), True, found[4] == ")")
    for found in SPAN.finditer(text):
        yield Bound(found.start(1), _number(found[1]), False, bool(found[2]))
        yield Bound(found.start(3), _number(found[3]), True, bool(found[4]))
    for pattern in (AT_MOST, AT_MOST_AFTER, AT_LEAST):
        for found in pattern.finditer(text):
            yield Bound(found.start(1), _number(found[1]), pattern is not AT_LEAST)
    for found in COMPARISON.finditer(text):
        clause = re.split(r"[.;:,]\s|\bbut\b", text[: found.start()])[-1]
        is_demand = bool(DEMAND.search(clause)) and not NEGATION.search(clause)
        is_less, is_strict = bool(found["less"] or found["less_sign"]), found["or_equal"] is None
        yield Bound(found.start(4), _number(found[4]), is_less == is_demand, is_strict == is_demand)
    if found_word := re.search(r"\bbe (\w+ )?positive", text):
        yield Bound(found_word.start(), 0, False, True)
