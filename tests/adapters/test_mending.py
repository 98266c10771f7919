import json

import pytest

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.mending import apply_mends, find_mend, mended_adapter
from adapters.registry import PROTOCOLS
from adapters.replies.vendor_errors import vendor_error
from adapters.request import Request
from tests.support.offline import adapter_for
from tests.support.outgoing import accepted

GONE = object()
# By a field that only this protocol has. Any other body is Chat Completions'.
PROTOCOL_WITH = {
    "generationConfig": "gemini",
    "inferenceConfig": "bedrock",
    "output_config": "anthropic",
    "metadata": "anthropic",
    "max_output_tokens": "openai-responses",
    "include": "openai-responses",
}
REQUEST = Request("m", [])
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"properties": {"strict": {}}}}}
STRICT_TOOL = TOOL | {"function": TOOL["function"] | {"strict": True}}


def sent(fields, protocol=None):
    body = {"model": "m", "messages": [{"role": "user", "content": "é"}], **fields}
    protocol = protocol or next((PROTOCOL_WITH[name] for name in fields if name in PROTOCOL_WITH), "openai")
    return UpstreamRequest("url", json.dumps(body).encode(), fields=body, layout=PROTOCOLS[protocol].layout)


def refusal(error, status=400):
    return vendor_error({"error": {"message": error}} if isinstance(error, str) else error, status)


def mend_for(error, fields, protocol=None, request=REQUEST):
    return find_mend(refusal(error), sent(fields, protocol), request)


def mended(mend, fields):
    before = json.dumps(fields)
    body = json.loads(apply_mends(sent(fields), [mend], REQUEST).body)
    assert json.dumps(fields) == before, "the client's own objects were changed"
    assert (body.pop("model"), body.pop("messages")) == ("m", [{"role": "user", "content": "é"}])
    return body


def at(param, message):
    return {"error": {"message": message, "param": param}}


@pytest.mark.parametrize(
    ("error", "name", "value", "result"),
    [
        ("`temperature` is deprecated for this model.", "temperature", 0.2, GONE),
        (
            "'temperature' does not support 0.2 here. Only the default (1) value is supported.",
            "temperature",
            0.2,
            1,
        ),
        ("invalid temperature: only 0.6 is allowed for this model", "temperature", 0.2, 0.6),
        ("temperature: range: 0..1", "temperature", 1.5, 1),
        ("Temperature should be in [0.0, 2.0)", "temperature", 2, 1.99),
        ("`temperature` must be strictly positive", "temperature", 0, 0.01),
        ("top_p must be in (0, 1], got 0.0.", "top_p", 0, 0.01),
        ("`top_p` must be greater than or equal to 0.95 or unset", "top_p", 0.5, 0.95),
        ("Model grok-4-0709 does not support parameter presencePenalty.", "presence_penalty", 0.4, GONE),
        ("Penalty is not enabled for models/gemini-2.5-pro", "frequency_penalty", 0.4, GONE),
        ("Malformed input request: #: extraneous key [top_k] is not permitted", "top_k", 40, GONE),
        ("Unrecognized request argument supplied: user", "user", "u", GONE),
        (at("user", "Invalid 'user': string too long. Expected at most 64."), "user", "u" * 99, GONE),
        (at("top_p", "参数错误"), "top_p", 0.9, GONE),
        (
            {"detail": [{"type": "extra_forbidden", "loc": ["body", "store"], "msg": "No"}]},
            "store",
            False,
            GONE,
        ),
        ("stream_options.include_usage is not supported", "stream_options", {"include_usage": True}, GONE),
        ('"llama3.2" does not support thinking', "think", "high", GONE),
        (
            "Encrypted content is not supported with this model.",
            "include",
            ["reasoning.encrypted_content"],
            GONE,
        ),
        (
            "does not support effort level 'xhigh'. Supported levels: high, low.",
            "reasoning_effort",
            "xhigh",
            "high",
        ),
        ("reasoning_effort: Input should be 'low', 'medium' or 'high'", "reasoning_effort", "none", "low"),
        ("`reasoning_effort` must be one of `none` or `default`", "reasoning_effort", "high", GONE),
        ("max_tokens: 128000 > 64000, the maximum for claude-4-20250514", "max_tokens", 128000, 64000),
        (
            "The maximum tokens you requested exceeds the limit of 8192. Go lower than 8192.",
            "max_tokens",
            9000,
            8192,
        ),
        ("Error code: 400 - max_tokens must not be greater than 16,384", "max_tokens", 32000, 16384),
        ("max_tokens (9000) is greater than the model's limit (4096)", "max_tokens", 9000, 4096),
        (
            "max_tokens: expected a value <= 4096, but got 50000. Request id: 021739",
            "max_tokens",
            50000,
            4096,
        ),
        ("unknown field `top_k`, expected one of `model`, `messages`, `seed`", "top_k", 4, GONE),
        ("Unknown parameter top_k. Supported parameters: messages, seed, stop", "top_k", 4, GONE),
        ("Parameter top_p is unavailable for this model", "top_p", 0.5, GONE),
        ("top_p isn\u2019t supported by this model", "top_p", 0.5, GONE),
        (
            "Reasoning is mandatory for this endpoint and cannot be disabled.",
            "reasoning_effort",
            "none",
            GONE,
        ),
        ("temperature参数非法：限制小数点[2]位", "temperature", 0.10000000149, 0.1),
        ("temperature must have at most 1 decimal place", "temperature", 1.26, 1.3),
        ("Invalid temperature for model 2 of this pool", "temperature", 0.2, GONE),
        ("temperature must be between 0.5 and 1", "temperature", 0.2, 0.5),
        ("top_k cannot be less than 5", "top_k", 1, 5),
        ("<400> InternalError.Algo: Range of max_tokens should be [1, 300]", "max_tokens", 9000, 300),
        ("max_tokens (9000) have exceeded max_total_tokens (4096) limit.", "max_tokens", 9000, 4096),
        ("max_tokens不能超过4096", "max_tokens", 9000, 4096),
        (
            "max_tokens=9000 cannot be greater than max_model_len=max_total_tokens=8192",
            "max_tokens",
            9000,
            8192,
        ),
        ("Unknown parameter: 'prompt_cache_retention'.", "prompt_cache_retention", "in_memory", GONE),
        ("max_tokens must be less than 4097", "max_tokens", 32000, 4096),
        ("max_tokens参数非法：限制数值范围[1,98304]", "max_tokens", 128000, 98304),
        (
            "too many tokens: max tokens must be less than or equal to 4096 - received 8192.",
            "max_tokens",
            8192,
            4096,
        ),
    ],
)
def test_a_refused_hint_is_left_out_or_set_to_the_nearest_value(error, name, value, result):
    fields = {"seed": 7, name: value}
    assert mended(mend_for(error, fields), fields) == {"seed": 7} | ({} if result is GONE else {name: result})


@pytest.mark.parametrize(
    ("error", "before", "after"),
    [
        (
            "it has a maxOutputTokens value of 9000 but the range is from 1 (inclusive) to 8193 (exclusive)",
            {"generationConfig": {"maxOutputTokens": 9000, "topP": 1}},
            {"generationConfig": {"maxOutputTokens": 8192, "topP": 1}},
        ),
        (
            "Thinking level MINIMAL is not supported. Use LOW or HIGH.",
            {"generationConfig": {"thinkingConfig": {"thinkingLevel": "MINIMAL"}}},
            {"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}}},
        ),
        (
            "Budget 0 is invalid. This model only works in thinking mode.",
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}},
            {},
        ),
        ("This model doesn't support the topP field.", {"inferenceConfig": {"topP": 1}}, {}),
        (
            at("reasoning.summary", "Your organization must be verified to generate reasoning summaries."),
            {"reasoning": {"effort": "low", "summary": "auto"}},
            {"reasoning": {"effort": "low"}},
        ),
        ("metadata.user_id: String should have at most 256 characters", {"metadata": {"user_id": "u"}}, {}),
        (
            "tools.0.custom.strict: Extra inputs are not permitted",
            {"tools": [STRICT_TOOL]},
            {"tools": [TOOL]},
        ),
        ("Unrecognized request arguments supplied: seed, user", {"seed": 1, "user": "u", "k": 1}, {"k": 1}),
        (
            "'max_tokens' is gone. Use 'max_completion_tokens', not it.",
            {"max_tokens": 5},
            {"max_completion_tokens": 5},
        ),
        ("Unknown parameter: max_completion_tokens", {"max_completion_tokens": 5}, {"max_tokens": 5}),
        ("top_k is not supported. Use top_p instead.", {"top_k": 5, "top_p": 1}, {"top_p": 1}),
    ],
)
def test_hints_are_mended_wherever_a_protocol_keeps_them(error, before, after):
    assert mended(mend_for(error, before), before) == after


@pytest.mark.parametrize(
    ("error", "fields"),
    [
        (at("temperature", "Expected a value <= 2, but got 7 instead."), {"temperature": 7}),
        ("'temperature' is not supported with this model.", {"temperature": "hot"}),
        ("reasoning_effort must be 'low' or 'high'", {"reasoning_effort": "banana"}),
        ("'temperature' is not supported with this model.", {"top_p": 0.5}),
        (at("stop", "'stop' is not supported with this temperature."), {"stop": "x", "temperature": 1}),
        ("Unrecognized request arguments supplied: seed, stop", {"stop": "x", "seed": 1}),
        ("Thinking mode does not support this tool_choice", {"thinking": {"type": "enabled"}}),
        ("Invalid schema for function 'seed': not an object", {"seed": 1}),
        ("Tool names must be unique: temperature", {"temperature": 1}),
        ("The last turn must be from the user", {"user": "u"}),
        ("response_format.json_schema.strict is not supported", {"tools": [STRICT_TOOL]}),
        ("messages.1.content.0: thinking is not allowed here", {"thinking": {"type": "enabled"}}),
        ("`max_tokens` must be greater than `thinking.budget_tokens`", {"max_tokens": 500}),
        ("max_tokens is too large: 9000. The maximum context length is 8192 tokens.", {"max_tokens": 9000}),
        ("'max_tokens' is not supported. Use 'max_completion_tokens'.", {"max_completion_tokens": 5}),
        ("Unsupported parameter: max_output_tokens", {"max_output_tokens": 500}),
        (at("store", "Unsupported value: 'store' does not support false with this model."), {"store": False}),
        ("<400> InternalError.Algo.InvalidParameter: max_tokens is invalid", {"max_tokens": 9000}),
        ("max_tokens is invalid for the 4096 series", {"max_tokens": 9000}),
        ("max_tokens must be at least 1024 and a multiple of 128", {"max_tokens": 2000}),
        (
            at("prompt_cache_retention", "This model supports only 24h."),
            {"prompt_cache_retention": "in_memory"},
        ),
        (
            "thinking.adaptive.display: Input should be 'omitted'",
            {"thinking": {"type": "adaptive", "display": 1}},
        ),
        (
            "Unknown parameter: 'stream_options.aaa...'.",
            {"stream_options": {"include_usage": True, "a" * 900: 1}},
        ),
        (
            "Unknown parameter: 'include_usage'.",
            {"include_usage": 1, "stream_options": {"include_usage": True}},
        ),
        ("parallel_tool_calls is not supported", {"parallel_tool_calls": False}),
    ],
)
def test_what_is_wrong_or_changes_the_meaning_is_not_mended(error, fields):
    assert mend_for(error, fields) is None


def test_a_limit_keeps_its_name_in_a_protocol_that_has_only_one():
    assert mend_for("max_tokens is not supported", {"max_tokens": 5}, "anthropic") is None


THINKING = {"thinking": {"type": "adaptive"}}


@pytest.mark.parametrize(
    ("error", "refused", "other"),
    [
        ("`temperature` and `top_p` cannot both be specified.", {"temperature": 1, "top_p": 1}, {"top_p": 1}),
        (
            "reasoning_effort 'none' is not supported",
            {"reasoning_effort": "none"},
            {"reasoning_effort": "low"},
        ),
        ("`service_tier` `flex` is not available", {"service_tier": "flex"}, {"service_tier": "auto"}),
        ("max_tokens: at most 4096", {"max_tokens": 9000}, {"max_tokens": 500}),
        (
            "`temperature` may only be set to 1 when thinking is enabled",
            {"temperature": 0, **THINKING},
            {"temperature": 0},
        ),
        ("top_p must be 1 when using greedy sampling.", {"temperature": 0, "top_p": 0.5}, {"top_p": 0.5}),
        ("`temperature` is deprecated", {"temperature": 1}, {"temperature": 7}),
        ("'store' is not supported with this model", {"store": True}, {"store": False}),
        (
            "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'.",
            {"reasoning_effort": "low", "tools": [TOOL]},
            {"reasoning_effort": "low"},
        ),
    ],
)
def test_a_mend_is_no_wider_than_the_refusal(error, refused, other):
    mend, untouched = mend_for(error, refused), sent(other)
    assert mended(mend, refused) != refused
    assert apply_mends(untouched, {mend}, REQUEST) is untouched


def test_a_refused_field_is_left_out_whatever_its_value():
    assert mended(mend_for("`temperature` is deprecated", {"temperature": 1}), {"temperature": 0.5}) == {}


@pytest.mark.parametrize(
    ("request_", "dropped", "adjusted"),
    [
        (
            Request("m", [], params={"max_tokens": 9000, "reasoning_effort": "low"}),
            ["reasoning_effort"],
            ["max_tokens"],
        ),
        (
            accepted("m", "responses", max_output_tokens=9000, reasoning={"effort": "low"}),
            ["reasoning.effort"],
            ["max_output_tokens"],
        ),
        (REQUEST, [], []),
    ],
    ids=["chat", "responses", "the gateway's own"],
)
def test_mended_fields_are_named_as_the_client_named_them(request_, dropped, adjusted):
    fields = {"inferenceConfig": {"maxTokens": 9000}, "outputConfig": {"effort": "low"}}
    mends = [mend_for(error, fields) for error in ("maxTokens: at most 4096", "effort is not supported")]
    again = apply_mends(sent(fields), mends, request_)
    assert [mend.fields for mend in mends] == [("max_tokens",), ("reasoning_effort",)]
    assert (again.dropped, again.adjusted) == (dropped, adjusted)


@pytest.mark.parametrize(("wants_usage", "named"), [(True, ["stream_options"]), (False, [])])
def test_refused_stream_options_are_named_only_to_a_client_that_sent_them(wants_usage, named):
    fields, request = {"stream_options": {"include_usage": True}}, Request("m", [], wants_usage=wants_usage)
    mend = mend_for("Unknown parameter: 'stream_options'.", fields, request=request)
    assert apply_mends(sent(fields), [mend], request).dropped == named


def test_the_other_name_of_the_limit_may_be_said_first():
    mend = mend_for("Please use max_completion_tokens instead of max_tokens.", {"max_tokens": 9})
    assert mended(mend, {"max_tokens": 9}) == {"max_completion_tokens": 9}


def test_a_refusal_of_n_is_not_laid_to_the_hint_beside_it():
    assert mend_for("n must be 1 when temperature is 0", {"temperature": 0, "n": 2}) is None


def test_reasoning_that_cannot_be_turned_off_keeps_its_other_levels():
    mend = mend_for("Reasoning is mandatory and cannot be disabled.", {"reasoning_effort": "none"})
    assert mended(mend, {"reasoning_effort": "low"}) == {"reasoning_effort": "low"}


@pytest.mark.parametrize(
    "words",
    [
        "Unknown parameter: 'PARENT.stray'.",
        "PARENT.enabled.stray: Extra inputs are not permitted",
        "PARENT: unknown field `stray`, expected `include_usage`",
        "Malformed input request: #/PARENT: extraneous key [stray] is not permitted",
        'json: unknown field "stray"',
        "Unrecognized key: stray",
        "Unknown field in PARENT: stray",
        "PARENT contains unsupported keys: stray",
        "Unknown parameters stray in PARENT",
    ],
)
@pytest.mark.parametrize(
    ("parent", "known"),
    [
        ("thinking", {"type": "enabled", "budget_tokens": 2000}),
        ("reasoning", {"type": "enabled", "effort": "high"}),
        ("stream_options", {"type": "enabled", "include_usage": True}),
    ],
)
def test_an_unknown_key_costs_neither_its_parent_nor_its_siblings(words, parent, known):
    fields = {parent: known | {"stray": 1}}
    request = Request("m", [], params=fields)
    mend, clean = mend_for(words.replace("PARENT", parent), fields), sent({parent: known})
    assert mended(mend, fields) == {parent: known}
    assert apply_mends(sent(fields), [mend], request).dropped == [f"{parent}.stray"]
    assert apply_mends(clean, [mend], request) is clean


@pytest.mark.parametrize("rest", [", type: invalid_request_error", ", request id 7", ": exclude it"])
def test_a_word_after_a_comma_or_colon_is_not_taken_for_a_key(rest):
    others = {"thinking": {"type": "adaptive"}, "metadata": {"request": "1"}, "reasoning": {"exclude": True}}
    fields = others | {"top_k": 5}
    assert mended(mend_for(f"Unknown parameter top_k{rest}", fields), fields) == others


def test_a_stray_key_with_the_name_of_a_hint_costs_only_itself():
    fields = {"max_output_tokens": 9000, "reasoning": {"effort": "low", "max_tokens": 2000}}
    mend = mend_for(at("reasoning.max_tokens", "Unknown parameter: 'reasoning.max_tokens'."), fields)
    assert mended(mend, fields) == {"max_output_tokens": 9000, "reasoning": {"effort": "low"}}


def test_of_two_places_of_a_hint_only_the_refused_one_changes():
    fields = {"enable_thinking": True, "reasoning": {"enabled": True}}
    assert mended(mend_for("Unknown parameter: enable_thinking", fields), fields).keys() == {"reasoning"}


@pytest.mark.parametrize(
    ("thinking", "after"),
    [
        ({"type": "enabled", "budget_tokens": 2000}, {"thinking": {"type": "adaptive"}}),
        ({"type": "disabled"}, {}),
    ],
)
def test_a_field_that_the_vendor_recommends_is_not_the_one_at_fault(thinking, after):
    words = (
        f'"thinking.type.{thinking["type"]}" is not supported for this model. '
        'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
    )
    effort = {"output_config": {"effort": "high"}}
    fields = effort | {"thinking": thinking}
    assert mended(mend_for(words, fields), fields) == effort | after


NO_ROOM = [
    "'max_tokens' is too large: {limit}. This model's maximum context length is {window} tokens and your "
    "request has {prompt} input tokens ({limit} > {window} - {prompt}).",
    "This model's maximum context length is {window} tokens. However, you requested {total} tokens ({prompt} "
    "in the messages, {limit} in the completion).",
    "This endpoint's maximum context length is {window} tokens. However, you requested about {total} tokens "
    "(9 of text input, 7 of tool input, {limit} in the output).",
    "Requested token count exceeds the model's maximum context length of {window} tokens. You requested a "
    "total of {total} tokens: {prompt} tokens from the input messages and {limit} tokens for the completion.",
    "input length and `max_tokens` exceed context limit: {prompt} + {limit} > {window}, try again",
    "`inputs` tokens + `max_new_tokens` must be <= {window}. Given: {prompt} `inputs` "
    "tokens and {limit} `max_new_tokens`",
]


@pytest.mark.parametrize("words", NO_ROOM)
@pytest.mark.parametrize("room", [5000, 256, 255, -8000])
def test_a_limit_is_lowered_to_the_room_beside_the_prompt_but_not_for_good(words, room):
    fields, prompt = {"max_tokens": 16000}, 32768 - room
    words = words.format(limit=16000, window=32768, prompt=prompt, total=prompt + 16000)
    mend = mend_for(words, fields)
    if room < 256:
        assert mend is None and refusal(words).code == "context_length_exceeded"
    else:
        assert (mended(mend, fields), mend.is_lasting) == ({"max_tokens": room}, False)


def test_a_limit_is_halved_where_the_server_has_not_counted_the_whole_prompt():
    words = (
        "This model's maximum context length is 32768 tokens. However, you requested 32000 output tokens and "
        "your prompt contains at least 769 input tokens, for a total of at least 32769 tokens."
    )
    assert mended(mend_for(words, {"max_tokens": 32000}), {"max_tokens": 32000}) == {"max_tokens": 15999}


@pytest.mark.parametrize(
    ("most", "thinking"), [(4096, {"thinking": {"type": "enabled", "budget_tokens": 2048}}), (1000, {})]
)
def test_thinking_keeps_within_a_lowered_limit(most, thinking):
    fields = {"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 8000}}
    assert mended(mend_for(f"max_tokens: 9000 > {most}", fields), fields) == {"max_tokens": most} | thinking


TO_RESPONSES = (
    "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def test_a_request_that_belongs_in_responses_goes_there_with_its_effort(clean_environment):
    azure, request = adapter_for("azure"), accepted("mine", reasoning_effort="high", tools=[TOOL])
    mend = find_mend(refusal(TO_RESPONSES), azure.chat_request(request, "mine"), request)
    again = mended_adapter(azure, [mend], request).chat_request(request, "mine")
    assert again.url.endswith("/responses") and again.fields["reasoning"]["effort"] == "high"
    assert mended_adapter(azure, [mend], accepted("mine", reasoning_effort="high")) is azure


def test_the_effort_is_given_up_only_where_responses_cannot_take_the_request(clean_environment):
    azure, request = adapter_for("azure"), accepted("mine", reasoning_effort="high", tools=[TOOL], n=2)
    first = azure.chat_request(request, "mine")
    again = apply_mends(first, [find_mend(refusal(TO_RESPONSES), first, request)], request)
    assert (again.fields["reasoning_effort"], again.adjusted) == ("none", ["reasoning_effort"])


def test_embeddings_lose_a_refused_hint_but_never_their_dimensions(clean_environment):
    request = EmbeddingRequest("m", ["a"], 8, {"user": "u"})
    [first] = adapter_for("openai-compatible").embedding_requests(request, "m")
    again = apply_mends(first, [find_mend(refusal("Unknown parameter: 'user'."), first, request)], request)
    assert (json.loads(again.body), again.dropped) == (
        {"model": "m", "input": ["a"], "dimensions": 8},
        ["user"],
    )
    assert find_mend(refusal("Unknown parameters: 'dimensions', 'user'."), first, request) is None
