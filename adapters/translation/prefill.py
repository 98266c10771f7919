"""A request that hands a model its own unfinished text, so that it writes on from the last character."""

from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from adapters.catalog.model_rules import ModelRules
from adapters.catalog.options import PrefillForm
from adapters.json_values import Json
from adapters.layout import Layout, edited, values_at
from adapters.request import Message, Request, TextPart

Echo = Literal["always", "maybe", "never"]
LIMITS: Final = ("max_tokens", "max_completion_tokens")


class Form(Struct):
    """How a vendor is told that the last message is to be continued."""

    in_message: Json = {}
    in_body: Json = {}
    echo: Echo = "never"  # Whether the reply repeats that message first.
    takes_tools: bool = True
    is_trimmed: bool = False  # The vendor refuses white space at its end, so it never got that.


FORMS: dict[PrefillForm, Form] = {
    "anthropic": Form(is_trimmed=True),
    "deepseek": Form({"prefix": True}, takes_tools=False),
    "mistral": Form({"prefix": True}, echo="always"),
    "partial": Form({"partial": True}),
    "vllm": Form(in_body={"continue_final_message": True, "add_generation_prompt": False}),
    "llamacpp": Form(echo="maybe"),
}


def token_limits(request: Request) -> dict[str, int]:
    return {name: request.params[name] for name in LIMITS if name in request.params}


def is_continuable(request: Request) -> bool:
    """Several choices, a grammar's state and logprobs cannot be carried over to another generation."""
    return not (request.params.get("n", 1) > 1 or request.response_format or request.params.get("logprobs"))


def may_continue(request: Request, rules: ModelRules, form: Form) -> bool:
    """Whether this model, told in this form, can write on from a text in answer to this request."""
    given = {**request.params, **request.vendor_params}
    if not (rules.prefill and is_continuable(request)) or _asks_to_think(given, rules) or given.get("echo"):
        return False
    if request.tool_choice and request.tool_choice.mode == "required":
        return False
    return form.takes_tools or not (request.tools or any(message.calls for message in request.messages))


def continued(request: Request, form: Form, text: str, tokens_used: int, layout: Layout) -> Request | None:
    """The request with `text` in its last message. None if the token limit is spent."""
    limits = {name: limit - tokens_used for name, limit in token_limits(request).items() if limit > 0}
    own, left = request.vendor_params, list(limits.values())
    for path in layout.paths("max_tokens"):
        if (given := values_at(own, path)) and type(given[0]) is int and given[0] > 0:
            left.append(given[0] - tokens_used)
            own = edited(own, path, lambda limit: limit - tokens_used)
    if any(limit <= 0 for limit in left):
        return None
    earlier, begun = request.messages, Message("assistant")
    if earlier and _is_prefill(earlier[-1], request, form):
        earlier, begun = earlier[:-1], earlier[-1]
    whole = text
    if form.echo != "always":
        whole = (begun.text.rstrip() if form.is_trimmed else begun.text) + text
    elif not text.startswith(begun.text):  # The first reply was cut while it echoed the client's prefill.
        return None
    return request.with_params(
        limits,
        messages=[*earlier, replace(begun, content=whole, extra=begun.extra | form.in_message)],
        vendor_params=own | form.in_body,
        answer_so_far=text,
    )


def _asks_to_think(given: Json, rules: ModelRules) -> bool:
    if isinstance(thinking := given.get("thinking"), dict):
        return rules.thinking != "none" and thinking.get("type") != "disabled"
    return bool(given.get("enable_thinking")) or rules.thinks_at(given.get("reasoning_effort"))


def _is_prefill(last: Message, request: Request, form: Form) -> bool:
    """Without the form's mark, the vendor took it for a finished turn and began another."""
    if last.role != "assistant" or last.calls or not all(isinstance(part, TextPart) for part in last.parts):
        return False
    given = {**request.params, **request.vendor_params, **last.extra}
    return all(given.get(name) for name, value in (form.in_message | form.in_body).items() if value)
