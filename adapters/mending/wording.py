"""What a complaint mentions. Vendors word a refusal freely, but name the same fields, numbers and levels."""

import re
from functools import cache
from typing import NamedTuple

from adapters.catalog.model_rules import EFFORTS
from adapters.mending.hints import HINTS
from adapters.replies.complaints import UNKNOWN_FIELD, any_of

UNSUPPORTED = any_of(
    UNKNOWN_FIELD.pattern,
    r"unsupported|deprecated|no longer|unavailable|forbidden|disallowed|replaced|不支持",
    r"\bremoved?\b|\b(is|are) disabled",
    r"(not|n't) (\w+ ){0,2}(support|allow|permit|accept|enabled|available|implemented|take)",
)
OBJECTS = any_of(
    UNSUPPORTED.pattern,
    r"invalid|illegal|incompatible|must|should|cannot|can't|\bnot\b|only|expected|exceed|range",
    r"too (large|long|high)|at most|maximum|exclusive|[<>≤≥]|非法|范围",
    r"(more|greater|higher|larger|less) than|(up to|above|over|of) \W?\d|\blimit|instead|mandatory",
)
ABOUT_THE_VALUE = any_of(r"\bvalues?\b|\bone of\b|\btoo (long|large|high|low|small)")
NOT_TOGETHER = any_of(
    r"\bboth\b|together|only one|same time|simultaneous|mutually|conflict|combin|\beither\b"
)
CONDITIONAL = any_of(r"\b(when|while|unless|if)\b(?! you)|\b(thinking|reasoning) (mode|is|enabled)")
# A complaint with one of these is about what the request means, whichever hints it names besides.
MEANING = any_of(
    r"\b(tool.?choice|response.?format|json.?(object|mode)|\w*schema|stop(.?sequences)?|candidate.?count)\b",
    r"\b(messages|contents|roles?|prompt|images?|signature|blocks?)\b(?![-/])|[.'\"`]content\b",
    r"\b(input|system)[.\[]\d|['\"`]n['\"`]|\]\.(\w+\.)*parameters|\bproperties['\".]",
    r"(?<![\w\\'-])n (must|should|is|cannot|[>=])",
)
TOOLS = any_of(r"\b(tools?|functions?)\b")

# These are ordinary words too, so they count only where the text treats them as names.
ORDINARY = ("user", "store", "include", "metadata", "summary", "think", "p", "k")
AS_A_NAME = (
    r"(?:(?<=['\"`\[./])|(?<=field )|(?<=parameter )|(?<=argument )|(?<=property )|(?<=support )){0}(?![\w-])"
    r"|(?:^|(?<=[:,] )){0}(?=$|[:,.]| (?:is|must|should|cannot)\b)"
    r"|(?<![\w-]){0}(?= (?:field|param|argument))"
)
NUMBER = re.compile(r"(?<![\[(\d.])\d{1,3}(?:,\d{3})+(?!\d)|(?<!\d)-?\d{1,20}(?:\.\d+)?(?![\dA-Za-z])")
NOT_A_QUANTITY = re.compile(
    r"(?:code|status|error|http)\W{1,3}4\d\d\b|(?:request|trace)?[ _-]?id\W{1,4}\d[\w-]*"
    r"|\d{4}-\d\d-\d\d|[a-z][\w./-]*",
    re.I | re.A,
)
# A link may hold any word, and a list of the fields that a vendor does know names some that are fine.
ASIDE = re.compile(
    r"https?://\S+|/v\d\w*/\S+|(?<=`), expected one of (?=.*`model`).*"
    r"|\b(supported|allowed|valid|known) (parameters|params|fields|arguments)( are)?:.*",
    re.I | re.S,
)


class Mention(NamedTuple):
    start: int
    end: int
    hint: str


def without_asides(text: str) -> str:
    return ASIDE.sub("", text).replace("\u2019", "'")


def mentions(text: str) -> list[Mention]:
    """In their order. "Thinking level" is one mention, and not one of "thinking" too."""
    found = [Mention(*match.span(), name) for name in HINTS for match in _pattern(name).finditer(text)]
    return sorted(
        inner
        for inner in found
        if not any(
            outer.start <= inner.start and inner.end <= outer.end and outer[:2] != inner[:2]
            for outer in found
        )
    )


@cache
def _pattern(name: str) -> re.Pattern[str]:
    """Any of the hint's names, in snake case, in camel case or as words."""
    forms = []
    for spelling in sorted({*HINTS[name].keys, *HINTS[name].aliases}, key=lambda word: (-len(word), word)):
        words = "[ _.-]?".join(re.findall(r"[A-Za-z][a-z]*", spelling))
        forms.append(AS_A_NAME.format(words) if spelling in ORDINARY else rf"(?<![\w-]){words}(?![\w-])")
    return re.compile("|".join(forms), re.IGNORECASE | re.ASCII)


def are_listed(text: str, first: Mention, second: Mention) -> bool:
    """Whether the two stand side by side, as in "`seed`, `user`"."""
    return bool(re.fullmatch(r"\W*((and|or|nor)\W+)?", text[first.end : second.start]))


def numbers(text: str) -> list[float]:
    """Without those in names, ids, dates and status codes."""
    found = (number.replace(",", "") for number in NUMBER.findall(NOT_A_QUANTITY.sub(" ", text)))
    return [float(number) if "." in number else int(number) for number in found]


def names_one_value(text: str) -> bool:
    """As in "only 1 is allowed", and not in "at most 1"."""
    is_exact = re.search(r"\bonly\b|\b(be|to|equal) \W?\d", text, re.IGNORECASE)
    return bool(is_exact and not re.search(r"than|[<>]|up to|at (most|least)|between|range", text))


def is_excluded(bound: float, text: str) -> bool:
    """Whether the text's first mention of this bound leaves the bound itself out."""
    number = rf"(?<![\d.]){re.escape(str(bound))}(?!\.?\d)"
    if not (found := re.search(number, text)):
        return False
    before, after = text[: found.start()], text[found.end() :]
    is_strict = re.search(r"(be|value) (strictly )?((less|lower|smaller|greater) than|below|[<>]) $", before)
    is_open_end = re.search(r"[\[(][-\d.]+, ?$", before) and after.startswith(")")
    is_open_start = before.endswith("(") and after.startswith(",")
    is_negated = re.search(r"(not|n't) be [\w <>]+$", before)
    return bool(
        (is_strict and not is_negated) or is_open_end or is_open_start or re.match(r"\W*exclusive", after)
    )


def recommends(name: str, text: str) -> bool:
    return bool(re.search(rf"\buse \W?{name}", text, re.IGNORECASE))


def levels(text: str) -> list[str]:
    words = re.findall(r"[\w-]+", text.lower())
    return [level for level in EFFORTS if level in words]
