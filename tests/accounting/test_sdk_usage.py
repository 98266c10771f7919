"""Every usage field in the vendors' SDKs is priced, free, or makes the cost an estimate.

A field that a new SDK brings fails the first test until it has a row here. The second tries each row.
"""

from collections.abc import Callable
from typing import NamedTuple, get_args

import botocore.session
import pytest
from anthropic.types import Usage as ClaudeUsage
from anthropic.types.beta import BetaUsage
from cohere import Usage as CohereUsage
from google.genai.types import GenerateContentResponseUsageMetadata
from ollama import ChatResponse
from openai.types import CompletionUsage
from openai.types.responses import ResponseUsage
from openai.types.responses.response import ToolUsage
from pydantic import BaseModel

from adapters.json_values import encode, merged
from tests.accounting.replies import charged, chat, claude, cohere, converse, dashscope, gemini, responses

pytestmark = pytest.mark.usefixtures("fixed_prices")

PRICED = "changes the cost"
FREE = "adds nothing to what the other counts cost"
ESTIMATE = "makes the cost an estimate"


def fields_in(annotation, path=""):
    """The paths of a type's plain values. A list's entries have the path of the list."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        annotation.model_rebuild()
        fields = annotation.model_fields.items()
        return {
            found
            for name, field in fields
            for found in fields_in(field.annotation, f"{path}.{field.alias or name}")
        }
    inner = {found for member in get_args(annotation) for found in fields_in(member, path)} - {path[1:]}
    return inner or {path[1:]}


def aws_fields(shape, path=""):
    if shape.type_name == "list":
        return aws_fields(shape.member, path)
    if shape.type_name != "structure" or path == ".trace.guardrail":
        return {path[1:]}
    return {found for name, member in shape.members.items() for found in aws_fields(member, f"{path}.{name}")}


def nested(path, value):
    name, _, rest = path.partition(".")
    return {name: nested(rest, value) if rest else value}


class Vendor(NamedTuple):
    sdk_fields: Callable | None
    target: str
    reply: Callable
    usual: dict
    # For each path: what it does, and a value for it. A dict is laid over the usual usage as it is.
    rows: dict
    prices: dict | None = None


def modalities(name, effect, modality):
    change = {name: [{"modality": modality, "tokenCount": 50}]}
    return dict.fromkeys((f"{name}.modality", f"{name}.tokenCount"), (effect, change))


def iteration(path, effect, value):
    run = {"type": "message", "input_tokens": 1000, "output_tokens": 100, "cache_creation_input_tokens": 100}
    return {f"iterations.{path}": (effect, {"iterations": [merged(run, nested(path, value))]})}


CLAUDE_COUNTS = {
    "input_tokens": (PRICED, 2000),
    "output_tokens": (PRICED, 200),
    "cache_read_input_tokens": (PRICED, 50),
    "cache_creation_input_tokens": (PRICED, 200),
    "cache_creation.ephemeral_1h_input_tokens": (PRICED, 50),
    "cache_creation.ephemeral_5m_input_tokens": (FREE, 100),
}
IMAGE_TOOL = [{"type": "image_generation", "model": "gpt-image-2"}]
IMAGES = {
    "input_tokens": 100,
    "input_tokens_details": {"image_tokens": 40},
    "cached_tokens": 20,
    "output_tokens": 100,
}

VENDORS = {
    "chat": Vendor(
        lambda: fields_in(CompletionUsage),
        "openai/gpt-realtime",
        chat,
        {"prompt_tokens": 1000, "completion_tokens": 100},
        {
            "prompt_tokens": (PRICED, 2000),
            "completion_tokens": (PRICED, 200),
            "total_tokens": (FREE, 1100),
            "prompt_tokens_details.audio_tokens": (PRICED, 50),
            "prompt_tokens_details.image_tokens": (PRICED, 50),
            "prompt_tokens_details.text_tokens": (FREE, 1000),
            "prompt_tokens_details.cached_tokens": (PRICED, 50),
            "prompt_tokens_details.cache_write_tokens": (PRICED, 50),
            "completion_tokens_details.audio_tokens": (PRICED, 50),
            "completion_tokens_details.text_tokens": (FREE, 100),
            "completion_tokens_details.reasoning_tokens": (FREE, 50),
            "completion_tokens_details.accepted_prediction_tokens": (FREE, 50),
            "completion_tokens_details.rejected_prediction_tokens": (FREE, 50),
        },
        {"openai/*": {"cache_write": 9}},
    ),
    "responses": Vendor(
        lambda: fields_in(ResponseUsage),
        "openai-responses/gpt-5",
        responses,
        {"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": {"cache_write_tokens": 100}},
        {
            "input_tokens": (PRICED, 2000),
            "output_tokens": (PRICED, 200),
            "total_tokens": (FREE, 1100),
            "input_tokens_details.cached_tokens": (PRICED, 50),
            "input_tokens_details.cache_write_tokens": (PRICED, 50),
            "input_tokens_details.cache_write_tokens_details.ttl_30m_tokens": (FREE, 100),
            "input_tokens_details.cache_write_tokens_details.ttl_12h_tokens": (ESTIMATE, 50),
            "output_tokens_details.reasoning_tokens": (FREE, 50),
        },
        {"openai-responses/*": {"cache_write": 9}},
    ),
    "tools of responses": Vendor(
        lambda: fields_in(ToolUsage),
        "openai-responses/gpt-5",
        lambda used: responses({"input_tokens": 1, "output_tokens": 1}, tools=IMAGE_TOOL, tool_usage=used),
        {"image_gen": IMAGES},
        {
            "web_search.num_requests": (PRICED, 1),
            "image_gen.input_tokens": (PRICED, 200),
            "image_gen.input_tokens_details.image_tokens": (PRICED, 50),
            "image_gen.input_tokens_details.text_tokens": (FREE, 60),
            "image_gen.cached_tokens": (PRICED, 30),
            "image_gen.cached_tokens_details.cached_image_tokens": (PRICED, 10),
            "image_gen.cached_tokens_details.cached_text_tokens": (FREE, 20),
            "image_gen.output_tokens": (PRICED, 200),
            "image_gen.output_tokens_details.image_tokens": (FREE, 100),
            "image_gen.output_tokens_details.text_tokens": (FREE, 0),
            "image_gen.total_tokens": (FREE, 200),
        },
    ),
    "claude": Vendor(
        lambda: fields_in(ClaudeUsage) | fields_in(BetaUsage),
        "anthropic/claude-opus-5",
        claude,
        {"input_tokens": 1000, "output_tokens": 100, "cache_creation_input_tokens": 100},
        {
            **CLAUDE_COUNTS,
            **{
                name: row
                for path, own in CLAUDE_COUNTS.items()
                for name, row in iteration(path, *own).items()
            },
            **iteration("model", PRICED, "claude-haiku-4-5"),
            **iteration("type", FREE, "compaction"),
            "output_tokens_details.thinking_tokens": (FREE, 50),
            "server_tool_use.web_search_requests": (PRICED, 1),
            "server_tool_use.web_fetch_requests": (FREE, 1),
            "inference_geo": (PRICED, "us"),
            "service_tier": (ESTIMATE, "priority"),
            "speed": (PRICED, "fast"),
            # A credit moves tokens from cache writes to cache reads, in the counts themselves.
            "fallback_credit.status.type": (FREE, "redeemed"),
            "fallback_credit.status.reason": (FREE, "expired"),
            "fallback_credit.status.remove_to_redeem": (FREE, []),
        },
    ),
    "gemini": Vendor(
        lambda: fields_in(GenerateContentResponseUsageMetadata),
        "gemini/gemini-3.1-flash-lite",
        gemini,
        {
            "promptTokenCount": 1000,
            "candidatesTokenCount": 100,
            "toolUsePromptTokenCount": 100,
            "cachedContentTokenCount": 100,
            "cacheTokensDetails": [{"modality": "TEXT", "tokenCount": 100}],
            "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 100}],
        },
        {
            "promptTokenCount": (PRICED, 2000),
            "candidatesTokenCount": (PRICED, 200),
            "thoughtsTokenCount": (PRICED, 50),
            "toolUsePromptTokenCount": (PRICED, 50),
            "cachedContentTokenCount": (PRICED, 50),
            "totalTokenCount": (FREE, 1200),
            **modalities("promptTokensDetails", PRICED, "AUDIO"),
            **modalities("cacheTokensDetails", PRICED, "AUDIO"),
            **modalities("toolUsePromptTokensDetails", PRICED, "AUDIO"),
            **modalities("candidatesTokensDetails", FREE, "TEXT"),  # test_bills.py has images, and tiers.
            "trafficType": (ESTIMATE, "PROVISIONED_THROUGHPUT"),
            "serviceTier": (FREE, "standard"),
        },
    ),
    "bedrock": Vendor(
        lambda: aws_fields(
            botocore.session.get_session()
            .get_service_model("bedrock-runtime")
            .shape_for("ConverseStreamMetadataEvent")
        ),
        "bedrock/global.anthropic.claude-sonnet-4-6",
        lambda metadata: converse(**metadata),
        {"usage": {"inputTokens": 1000, "outputTokens": 100, "cacheWriteInputTokens": 100}},
        {
            "usage.inputTokens": (PRICED, 2000),
            "usage.outputTokens": (PRICED, 200),
            "usage.totalTokens": (FREE, 1200),
            "usage.cacheReadInputTokens": (PRICED, 50),
            "usage.cacheWriteInputTokens": (PRICED, 50),
            "usage.cacheDetails.ttl": (
                FREE,
                {"usage": {"cacheDetails": [{"ttl": "5m", "inputTokens": 100}]}},
            ),
            "usage.cacheDetails.inputTokens": (
                PRICED,
                {"usage": {"cacheDetails": [{"ttl": "1h", "inputTokens": 9}]}},
            ),
            "metrics.latencyMs": (FREE, 5),
            "performanceConfig.latency": (ESTIMATE, "optimized"),
            "serviceTier.type": (ESTIMATE, "priority"),
            "trace.guardrail": (ESTIMATE, {"trace": {"guardrail": {"actionReason": "none"}}}),
            "trace.promptRouter.invokedModelId": (
                ESTIMATE,
                "arn:aws:bedrock:::profile/us.amazon.nova-pro-v1:0",
            ),
        },
    ),
    "cohere": Vendor(
        lambda: fields_in(CohereUsage),
        "cohere/command-r7b",
        cohere,
        {
            "billed_units": {"input_tokens": 1000, "output_tokens": 100},
            "tokens": {"input_tokens": 1500, "output_tokens": 110},
        },
        {
            "billed_units.input_tokens": (PRICED, 2000.0),
            "billed_units.output_tokens": (PRICED, 200.0),
            "billed_units.search_units": (ESTIMATE, 1),
            "billed_units.classifications": (ESTIMATE, 1),
            "tokens.input_tokens": (FREE, 3000),
            "tokens.output_tokens": (FREE, 300),
            "cached_tokens": (FREE, 500),
        },
    ),
    "dashscope": Vendor(
        None,  # Its SDK has types for only three of these. The others are from its reference and its replies.
        "dashscope/m",
        dashscope,
        {"input_tokens": 1000, "output_tokens": 100},
        {
            "input_tokens": (PRICED, 2000),
            "output_tokens": (PRICED, 200),
            "total_tokens": (FREE, 1100),
            "characters": (ESTIMATE, 50),
            # The table has none of its models, and an operator's entry has one rate for all media.
            **{f"{medium}_tokens": (FREE, 50) for medium in ("image", "video", "audio")},
            **{f"input_tokens_details.{kind}_tokens": (FREE, 50) for kind in ("text", "image", "video")},
            **{f"output_tokens_details.{kind}_tokens": (FREE, 50) for kind in ("text", "reasoning")},
            "prompt_tokens_details.cached_tokens": (PRICED, 50),
            "prompt_tokens_details.cache_creation_input_tokens": (PRICED, 50),
            "plugins.search.count": (ESTIMATE, 1),
            "plugins.search.strategy": (FREE, "standard"),
            "plugins.code_interpreter.count": (ESTIMATE, 1),
        },
        {"dashscope/m": {"input": 1, "output": 2, "cache_read": 0.1, "cache_write": 1.25}},
    ),
    "ollama": Vendor(
        lambda: {path for path in fields_in(ChatResponse) if path.endswith(("count", "duration", "tokens"))},
        "ollama/m",
        lambda counts: encode({"message": {"content": "a"}, "done": True, **counts}) + b"\n",
        {"prompt_eval_count": 1000, "eval_count": 100},
        {
            "prompt_eval_count": (PRICED, 2000),
            "eval_count": (PRICED, 200),
            **{f"{name}_duration": (FREE, 5) for name in ("total", "load", "prompt_eval", "eval")},
        },
        {"ollama/m": {"input": 1, "output": 2}},
    ),
}


@pytest.mark.parametrize("name", [name for name in VENDORS if VENDORS[name].sdk_fields])
def test_every_field_of_the_sdk_has_a_row(name):
    assert VENDORS[name].sdk_fields() == VENDORS[name].rows.keys()


@pytest.mark.parametrize(("name", "path"), [(name, path) for name in VENDORS for path in VENDORS[name].rows])
def test_a_field_does_what_its_row_says(name, path):
    vendor = VENDORS[name]
    effect, value = vendor.rows[path]
    usage = merged(vendor.usual, value if isinstance(value, dict) else nested(path, value))
    before, was_estimate = charged(vendor.target, vendor.reply(vendor.usual), vendor.prices)
    after, is_estimate = charged(vendor.target, vendor.reply(usage), vendor.prices)
    assert before and not was_estimate
    assert effect == (ESTIMATE if is_estimate else FREE if after == before else PRICED)
