"""Whose fault a refusal is. Vendors give one status to faults of the account and of a single request."""

import re

from adapters.errors import Complaint, GatewayError, VendorError
from adapters.replies.complaints import UNKNOWN_FIELD, any_of

NO_MONEY = any_of(
    r"(insufficient|not enough|out of|no more|no remaining|used all).{0,20}(credit|balance|fund|quota|usage)",
    r"\b(credits?|balance|funds)\b.{0,30}(too low|insufficient|not enough|exhausted|depleted|used up)",
    r"(\bno|n't have any|(requires|add|buy|purchase) more) credits|balance.{0,30}is (zero|negative)",
    r"\b(top.up|recharge)\b|(subscription|trial|plan) (has |is )?(expired|ended|inactive)|no active billing",
    r"(spend(ing)?|usage|billing|credit|monthly).{0,10}(limit|cap|threshold)",
    r"(?<!thinking.)(?<!token.)budget.{0,10}(exceeded|reached|exhausted)",
    r"billing.{0,20}(not.active|disabled|not enabled)|enable billing|payment.(required|method)",
    r"arrearage|overdue|good standing|余额不足|欠费",
)
NO_ACCESS = any_of(
    r"(invalid|incorrect|wrong|missing|expired|no).{0,12}api.?key",
    r"api.?key.{0,30}(invalid|not valid|incorrect|expired|revoked|not found|missing|disabled|leaked)",
    r"authentication.(failed|error)|invalid (authentication|credentials)",
    r"(security|access|auth|bearer) token.{0,30}(invalid|expired)|invalid (access |auth )?token\W*$",
    r"(account|organi[sz]ation|workspace)\b.{0,50}(disabled|suspended|restricted|deactivated|not active)",
    r"organi[sz]ation must be verified|project (is|has been) (suspended|disabled|deleted)",
    r"location is not supported|unsupported.countr|not available in your (country|region)",
    r"(not|n't) have access to (the|this) model|operation not allowed",
)
NO_MODEL = any_of(
    r"(invalid|unknown|unsupported|no such|not a (valid|chat)).(model|deployment)(?![a-z]|.input)",
    r"\b(model|deployment)(.(id|identifier|name|version|for this resource))?[ _:]{0,3}(\S{1,200} )?"
    r"((is|was|has|been|does|could|now) ?){0,3}"
    r"(not.?(be )?(found|exist)|n't exist|decommissioned|retired|deprecated|discontinued|reached the end"
    r"|shut down|sunset|not supported\W*$"
    r"|no.longer.(available|supported)|(?<=is )invalid|not.available(?! (with|for|when)))",
    r"on-demand throughput|non-serverless|no models? loaded|模型不存在",
)
QUOTA_SPENT = any_of(
    r"(exceeded|reached|exhausted).{0,20}quota(?!\))", r"quota.{0,20}(exceeded|exhausted|reached)"
)
SOON_OVER = any_of(r"per.?(min|sec)|\b[rt]pm\b|\bqp[sm]\b|concurren|(retry|try again) (in|after) \d")
# Google and Alibaba call a rate a quota. Theirs are by the minute, unless they name a longer time.
RATE_AS_QUOTA = any_of(
    r"quota exceeded for (quota metric|\S+\.googleapis\.com/)|allocated quota|#(token|rate)-limit"
)
LONG_PERIOD = any_of(r"(\b|_)(hour|day|daily|week|month)|per(day|month)|\bfree (allocated|quota|tier)")

FLAGGED = any_of(
    r"\b(input|prompt|content|messages?|text|image)\b.{0,20}\b(flagged|blocked|filtered|violates)",
    r"\brequest\b.{0,20}\b(flagged|violates)|(blocked|rejected) by.{0,20}(guardrail|moderation|safety)",
    r"content.(policy|management|filter(ed)?\s*$)|requires moderation|invalid.prompt|safety.check.type",
    r"(inappropriate|sensitive|unsafe|prohibited).(content|words?)|new_sensitive|data.?inspection.?failed",
    r"censorship|敏感|违规|不安全",
)
# A server that the request names, and that the vendor calls on. Its refusals are not the vendor's own.
# A vendor also fetches things for itself, such as a model or a container's image.
THIRD_PARTY = any_of(
    r"(fetch|download|retriev)\w*((?!model|weights|container|upstream|credential).){0,30}\b(url|image|media)",
    r"media.urls|mcp.server",
)
# vLLM gives a 500 with aiohttp's words when it cannot fetch a request's image.
UNREACHED_HOST = re.compile(r"(?:, url=\S{0,5}https?://|Cannot connect to host )([\w.-]+)")
# What a request may refer to, and the vendor may not find or may not be allowed to read.
REFERRED_TO = any_of(
    r"(\b|_)(files?|thread|container|vector.store|item|conversation|cached.?contents?|skill)(\b|_)",
    r"previous.response|(response|prompt) with id|user.profile|\b(gs|s3)://|storage\.objects",
    THIRD_PARTY.pattern,
    r"no endpoints found that (support|can handle)",  # OpenRouter's 404 for tools or an image.
)
NO_SUCH_PAGE = any_of(r"\A\W*file not found\W*\Z|<html|<!doctype")  # A web server's, for a wrong address.
TAKES_NO_IMAGES = any_of(
    r"not an? (multi.?modal|vision|vlm)\b|at most 0 image|unknown variant `image_url`",
    r"(not|n't) support (image|vision|multi.?modal)(?!.{0,12}\b(format|type|url|detail|gen|output))",
    r"image inputs? (is|are) not supported|image_url is only supported by|that support image input",
)
TOO_MANY_TOOLS = any_of(
    r"tools\W{1,4}(array too long|maximum number of items)|too many (tools|functions)|maximum tools limit",
    r"(at most|more than|maximum of) \d+ (tools|function)",
)
ASKED_OF_LIMIT = re.compile(r"\blimit:? (\d{1,12})\b.{0,30}\brequested:? ~?(\d{1,12})\b", re.IGNORECASE)

# What a vendor quotes may be the client's own words, and a link may hold any word.
NOT_ITS_WORDS = re.compile(r"https?://\S+|(?<!\w)(['\"`]).*?\1(?!\w)")
NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
TO_LOWER_CASE = bytes(range(256)).lower()


def is_about_account(complaint: Complaint) -> bool:
    """Whether the fault lies with the account or the deployment, so that another target may do better."""
    field = complaint.path.removeprefix("body.")
    if field == "model":
        return True
    if field not in ("", "stream", "api_key", "quota") or UNKNOWN_FIELD.search(complaint.text):
        return False
    return bool(_phrases_about_account(complaint)) and not is_about_third_party(complaint)


def echoes_request(error: VendorError, body: bytes) -> bool:
    """Whether the words that seem to put the fault on the target come from the request that was refused.

    Vendors repeat a wrong value, as in "Invalid value: insufficient credits", or a link that is dead.
    """
    if error.status == 500:
        hosts = {found[1] for each in error.complaints if (found := UNREACHED_HOST.search(each.text))}
        return any(f"://{host}".encode() in body for host in hosts)
    if error.blames_request or error.status not in (400, 403, 404, 409, 410, 413, 422):
        return False
    phrases = set()
    for complaint in filter(is_about_account, error.complaints):
        for phrase in _phrases_about_account(complaint) or [complaint.text]:
            # In "Invalid value: api key", only what follows the colon is the client's.
            phrases.add(_letters(phrase.rstrip(": ").rpartition(": ")[2].encode()))
    sent = _letters(body) if phrases else b""
    return any(phrase in sent for phrase in phrases)


def _phrases_about_account(complaint: Complaint) -> list[str]:
    words, causes = _own_words(complaint), (NO_MONEY, QUOTA_SPENT, NO_ACCESS, NO_MODEL)
    return [found[0] for cause in causes if (found := cause.search(words))]


def _letters(text: bytes) -> bytes:
    """A vendor may repeat a text in another case, or with other quotes and escapes."""
    return text.translate(TO_LOWER_CASE, NOT_LETTERS)


def is_about_third_party(complaint: Complaint) -> bool:
    return bool(THIRD_PARTY.search(_own_words(complaint)))


def refuses_account(error: GatewayError | None) -> bool:
    """Whether only the operator can cure it, with money or a key. A wrong model's name may be a client's."""
    if not isinstance(error, VendorError) or error.blames_request:
        return False
    if error.status != 400:
        return error.status in (401, 402, 403) or error.is_out_of_quota
    words = (_own_words(complaint) for complaint in error.complaints if is_about_account(complaint))
    return any(cause.search(text) for text in words for cause in (NO_MONEY, QUOTA_SPENT, NO_ACCESS))


def is_out_of_quota(complaint: Complaint) -> bool:
    words, text = _own_words(complaint), complaint.text
    if SOON_OVER.search(text) or (RATE_AS_QUOTA.search(text) and not LONG_PERIOD.search(text)):
        return False
    return bool(NO_MONEY.search(words) or QUOTA_SPENT.search(words))


def is_refused_here(complaint: Complaint, status: int) -> bool:
    """Whether this target will never take this one request, though it serves others and another may take it.

    That is a flagged input, a file that it does not have, an image for a model that sees none, more
    tools than it takes, or more tokens than a whole minute allows.
    """
    text, words = complaint.text, _own_words(complaint)
    if status in (413, 429):
        asked = ASKED_OF_LIMIT.search(text)
        return (
            0 < int(asked[1]) < int(asked[2])
            if asked
            else status == 429 and "request too large" in text.lower()
        )
    if status in (401, 402) or is_about_account(complaint):
        return False
    if TAKES_NO_IMAGES.search(text) or TOO_MANY_TOOLS.search(text):
        return True
    if status in (403, 404, 409, 410) and not NO_SUCH_PAGE.search(text):
        return bool(FLAGGED.search(words) or REFERRED_TO.search(f"{complaint.path} {words}"))
    return status not in (400, 422) and bool(FLAGGED.search(words))


def _own_words(complaint: Complaint) -> str:
    return f"{complaint.code}\n{NOT_ITS_WORDS.sub('_', complaint.text)}"
