"""Tells a fault of the account from one of the request, where a vendor gives both the same status."""

import re

from adapters.errors import Complaint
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
SOON_OVER = any_of(r"per.?(min|sec)|\b[rt]pm\b|(retry|try again) (in|after) \d")

# What a vendor quotes may be the client's own words, and a link may hold any word.
NOT_ITS_WORDS = re.compile(r"https?://\S+|(?<!\w)(['\"`]).*?\1(?!\w)")


def is_about_account(complaint: Complaint) -> bool:
    """Whether the fault lies with the account or the deployment, so that another target may do better."""
    field = complaint.path.removeprefix("body.")
    if field == "model":
        return True
    if field not in ("", "stream", "api_key", "quota") or UNKNOWN_FIELD.search(complaint.text):
        return False
    words = _own_words(complaint)
    return any(cause.search(words) for cause in (NO_MONEY, QUOTA_SPENT, NO_ACCESS, NO_MODEL))


def is_out_of_quota(complaint: Complaint) -> bool:
    words = _own_words(complaint)
    return bool(NO_MONEY.search(words) or QUOTA_SPENT.search(words)) and not SOON_OVER.search(complaint.text)


def _own_words(complaint: Complaint) -> str:
    return f"{complaint.code}\n{NOT_ITS_WORDS.sub('_', complaint.text)}"
