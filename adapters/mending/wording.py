"""What a complaint mentions. Vendors word a refusal freely, but name the same fields and levels."""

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
    r"too (large|long|high)|at most|maximum|exclusive|[<>≤≥]|非法|范围|不能|超过|必须",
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
    r"\b(dimensions?|guardrails?|safety.?settings)\b",
    r"\b(messages|contents|roles?|prompt(?! cach)|images?|signature|blocks?)\b(?![-/])|[.'\"`]content\b",
    r"\b(input|system)[.\[]\d|['\"`]n['\"`]|\]\.(\w+\.)*parameters|\bproperties['\".]",
    r"(?<![\w\\'-])n (must|should|is|cannot|[>=])",
)
TOOLS = any_of(r"\b(tools?|functions?)\b")
ADVICE = any_of(r"([.;,] |\bplease )(use|try|set|switch to)\b")

# These are ordinary words too, so they count only where the text treats them as names.
ORDINARY = ("user", "store", "include", "metadata", "summary", "think", "p", "k")
AS_A_NAME = (
    r"(?:(?<=['\"`\[./])|(?<=field )|(?<=parameter )|(?<=argument )|(?<=property )|(?<=support )){0}(?![\w-])"
    r"|(?:^|(?<=[:,] )){0}(?=$|[:,.]| (?:is|must|should|cannot)\b)"
    r"|(?<![\w-]){0}(?= (?:field|param|argument))"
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
    for spelling in sorted((name, *HINTS[name].other_names.split()), key=len, reverse=True):
        words = spelling.replace("_", "[ _.-]?")
        forms.append(AS_A_NAME.format(words) if spelling in ORDINARY else rf"(?<![\w-]){words}(?![\w-])")
    return re.compile("|".join(forms), re.IGNORECASE | re.ASCII)


def are_listed(text: str, first: Mention, second: Mention) -> bool:
    """Whether the two stand side by side, as in "`seed`, `user`"."""
    return bool(re.fullmatch(r"\W*((and|or|nor)\W+)?", text[first.end : second.start]))


def before_advice(text: str) -> int:
    """Where the vendor stops saying what is wrong, and begins to say what to send instead."""
    return found.start() if (found := ADVICE.search(text)) else len(text)


def steps_after(key: str, text: str) -> list[str]:
    """The rest of a dotted path that goes through this key, as in `thinking.enabled.display`."""
    found = re.search(rf"(?<![\w-]){_in_any_case(key)}((?:\.[^\s.:,'\"`]+)+)", text, re.IGNORECASE)
    return found[1].split(".")[1:] if found else []


def named_at(key: str, text: str) -> int | None:
    """Where the text names this key. One that may be an ordinary word counts only if it is set off."""
    if not key or _letters(key) not in _letters(text):
        return None
    name = rf"(?<![\w-]){_in_any_case(key)}(?![\w-])"
    if key.isalpha() and key.islower():
        in_a_list = rf"[:,] {name}(?=[,.;)]|\s*$| (?:and|or|is|are)\b)"  # Unlike ", request id: 7".
        name = rf"(?:['\"`\[]|(?:field|key|parameter|argument|propert(?:y|ie))s?:? ){name}|{in_a_list}"
    return found.start() if (found := re.search(name, text, re.IGNORECASE)) else None


def is_same_key(one: str, other: str) -> bool:
    return _letters(one) == _letters(other)


def _letters(key: str) -> str:
    """Google takes a key in camel case, and names it in snake case."""
    return key.replace("_", "").lower()


def _in_any_case(key: str) -> str:
    return "_?".join(map(re.escape, key.replace("_", "")))


def recommends(name: str, text: str) -> bool:
    return bool(re.search(rf"\buse \W?{name}", text, re.IGNORECASE))


def levels(text: str) -> list[str]:
    words = re.findall(r"[\w-]+", text.lower())
    return [level for level in EFFORTS if level in words]


def advised_mode(text: str) -> str | None:
    """The `type` of thinking that the vendor says to use instead."""
    found = re.search(r"thinking\.type\W{1,4}([a-z_]{1,30})\b", text[before_advice(text) :])
    return found[1] if found else None


def advises_path(path: str, text: str) -> bool:
    """As in "use /v1/responses", and "only supported in v1/responses"."""
    return bool(re.search(rf"(\buse|\bonly\b[\w ]{{0,30}}) \W?(the )?(/?v1)?{path}\b", text, re.IGNORECASE))
