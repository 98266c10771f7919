"""A scripted model that writes on from a prefill, in each vendor's form."""

import re

from tests.server.wire import upstream_table
from tests.support.samples import anthropic_stream, chat_stream
from tests.support.upstream import CUT, Script

FORMS = ("anthropic", "vllm", "partial", "mistral", "llamacpp")
ECHOING = ("mistral", "llamacpp")
WORDS = [
    "naïve",
    "你好",
    "🌍",
    "data: ",
    "[DONE]",
    '"',
    "\\",
    "again",
    "again",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
]


def table_for(form, url):
    """An upstream that is named after its form."""
    vendor = "anthropic" if form == "anthropic" else "openai-compatible"
    return upstream_table(form, url, vendor, f'api_key = "k"\nprefill = "{form}"')


def prefill_of(request):
    last = request.json["messages"][-1]
    if last["role"] != "assistant":
        return ""
    return last["content"] if isinstance(last["content"], str) else last["content"][-1]["text"]


class Model:
    """Writes one text, on from any prefill, and is cut at a random byte of its first few replies."""

    def __init__(self, form, chance):
        self.text = "Once upon a time" + "".join(chance.choices(WORDS, k=chance.randrange(1, 30)))
        self.form, self.chance, self.cuts = form, chance, chance.randrange(1, 6)

    def __call__(self, request):
        prefill = prefill_of(request)
        assert self.text.startswith(prefill) and prefill == prefill.rstrip()
        rest = self.text if self.form in ECHOING else self.text[len(prefill) :]
        pieces = re.findall(f".{{1,{self.chance.randrange(1, 12)}}}", rest, re.DOTALL)
        body = (anthropic_stream if self.form == "anthropic" else chat_stream)(pieces)
        self.cuts -= 1
        if self.cuts < 0:
            return Script([body])
        return Script([body[: self.chance.randrange(len(body))], *self.chance.choice([[CUT], []])])
