"""The vendors that `vendor` can name. A compatible vendor is a row here, not code."""

from dataclasses import dataclass, field
from typing import Any

from adapters.catalog.models import AT_VENDOR
from adapters.json_values import Json


@dataclass(frozen=True)
class Preset:
    protocol: str
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()  # The first one that is set counts.
    needs_key: bool = True
    options: Json = field(default_factory=dict)  # See `Options`. Its globs for `models` must not overlap.
    other_hosts: tuple[str, ...] = ()  # Globs for the vendor's hosts besides that of `base_url`.
    address_variable: str | None = None
    bearer_variable: str | None = None  # The key variable that holds a bearer token, not a key.


def _compatible(base_url: str, key_variable: str, *other_hosts: str, **options: Any) -> Preset:
    options = {"tool_choices": ["none", "required", "named"]} | options
    return Preset("openai-compatible", base_url, (key_variable,), True, options, other_hosts)


def _local(port: int, *key_variables: str, **options: Any) -> Preset:
    options = {"tool_choices": ["none", "required", "named"]} | options
    # The chat templates of Qwen 3.5, Gemma and Mistral raise an error for these.
    options |= {"late_system_messages": False, "repeated_roles": False}
    return Preset("openai-compatible", f"http://127.0.0.1:{port}/v1", key_variables, False, options)


# Claude's fields, which clients of other gateways send to every vendor.
CLAUDES = ["thinking", "tools.cache_control"]
OPENAI: Json = {
    "max_tokens_field": "max_completion_tokens",
    "replay_reasoning": "never",
    "drop_params": CLAUDES,
}
ALIBABA_HOSTS = ("dashscope*.aliyuncs.com", "*.dashscope.aliyuncs.com", "*.maas.aliyuncs.com")
# Hints that clients send to every vendor, and that those who check a request's fields do not know.
HINTS = ["safety_identifier", "prompt_cache_retention", "verbosity", "messages.cache_control", *CLAUDES]

# Where presets share a key variable, that variable alone gives the first of them.
PRESETS: dict[str, Preset] = {
    "openai": Preset(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        options=OPENAI | {"developer_role": True},
        other_hosts=("*.api.openai.com",),
    ),
    "openai-responses": Preset(
        "openai-responses",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        other_hosts=("*.api.openai.com",),
    ),
    "openai-compatible": Preset("openai-compatible", needs_key=False),
    "azure": Preset(
        "azure",
        key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        options=OPENAI | {"models": AT_VENDOR["azure"]},
        other_hosts=("*.azure.com", "*.azure.us", "*.azure.cn", "*.api.cognitive.microsoft.com"),
        address_variable="AZURE_OPENAI_ENDPOINT",
        bearer_variable="AZURE_OPENAI_AD_TOKEN",
    ),
    "anthropic": Preset(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        options={"prefill": "anthropic", "models": AT_VENDOR["anthropic"]},
    ),
    "gemini": Preset(
        "gemini", "https://generativelanguage.googleapis.com", ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    ),
    "vertex": Preset("vertex", needs_key=False, options={"prefill": "anthropic"}),
    "bedrock": Preset(
        "bedrock",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        needs_key=False,
        options={"prefill": "anthropic", "models": AT_VENDOR["bedrock"]},
        other_hosts=("*bedrock*.amazonaws.com", "bedrock*.api.aws"),
    ),
    "cohere": Preset(
        "cohere", "https://api.cohere.com", ("CO_API_KEY", "COHERE_API_KEY"), other_hosts=("api.cohere.ai",)
    ),
    "ollama": Preset(
        "ollama",
        "http://127.0.0.1:11434",
        ("OLLAMA_API_KEY",),
        needs_key=False,
        other_hosts=("ollama.com",),
        address_variable="OLLAMA_HOST",
        options={"replay_reasoning": "always"},
    ),
    "dashscope": Preset(
        "dashscope",
        "https://dashscope.aliyuncs.com/api/v1",
        ("DASHSCOPE_API_KEY",),
        options={"replay_reasoning": "always", "prefill": "partial"},
        other_hosts=ALIBABA_HOSTS,
    ),
    "qwen": _compatible(
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        *ALIBABA_HOSTS,
        thinking_switch="enable_thinking",
        forced_tools_while_thinking=False,
        prefill="partial",
        cache_marks=True,
        embedding_batch_size=10,
    ),
    "deepseek": _compatible(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        thinking_switch="thinking",
        replay_reasoning="always",
        forced_tools_while_thinking=False,
        json_schema_format=False,
        prefill="deepseek",
        models=AT_VENDOR["deepseek"],
    ),
    "moonshot": _compatible(
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        "api.moonshot.cn",
        max_tokens_field="max_completion_tokens",
        max_temperature=1,
        empty_content=False,
        thinking_switch="thinking",
        replay_reasoning="always",
        tool_ids="any",
        forced_tools_while_thinking=False,
        prefill="partial",
        models=AT_VENDOR["moonshot"],
    ),
    "zhipu": _compatible(
        "https://open.bigmodel.cn/api/paas/v4",
        "ZAI_API_KEY",
        "api.z.ai",
        stream_options=False,
        max_temperature=1,
        thinking_switch="thinking",
        replay_reasoning="always",
        tool_choices=[],
        embedding_batch_size=64,
        models=AT_VENDOR["zhipu"],
    ),
    "minimax": _compatible(
        "https://api.minimax.io/v1",
        "MINIMAX_API_KEY",
        "api.minimaxi.com",
        max_tokens_field="max_completion_tokens",
        default_params={"reasoning_split": True},
        think_tags="tagged",
        late_system_messages=False,
        embeddings=False,  # They have a shape of their own.
    ),
    "doubao": _compatible(
        "https://ark.cn-beijing.volces.com/api/v3",
        "ARK_API_KEY",
        "ark.*.volces.com",
        "ark.*.bytepluses.com",
        thinking_switch="thinking",
        embedding_batch_size=256,
        models=AT_VENDOR["doubao"],
    ),
    "qianfan": _compatible(
        "https://qianfan.baidubce.com/v2",
        "QIANFAN_API_KEY",
        empty_content=False,
        assistant_last=False,
        embedding_batch_size=16,
    ),
    "hunyuan": _compatible(
        "https://api.hunyuan.cloud.tencent.com/v1", "HUNYUAN_API_KEY", late_system_messages=False
    ),
    "siliconflow": _compatible(
        "https://api.siliconflow.com/v1",
        "SILICONFLOW_API_KEY",
        "api.siliconflow.cn",
        thinking_switch="enable_thinking",
        embedding_batch_size=32,
    ),
    "nbility": _compatible(
        "https://api.nbility.dev/v1", "NBILITY_API_KEY", "api.nbility.ai", stream_options=False
    ),
    "groq": _compatible(
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        max_tokens_field="max_completion_tokens",
        stream_options=False,
        drop_params=[*HINTS, "n", "logprobs", "top_logprobs", "logit_bias", "prediction", "prompt_cache_key"],
        think_tags="tagged",  # Its `reasoning_format` would do this, but not every model takes it.
        reasoning_field="reasoning",
        models=AT_VENDOR["groq"],
    ),
    "mistral": _compatible(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "*.mistral.ai",
        stream_options=False,
        drop_params=[*HINTS, "user", "store", "logit_bias", "messages.name"],
        rename_params={"seed": "random_seed", "dimensions": "output_dimension"},
        late_system_messages=False,
        user_after_tool=False,
        assistant_last=False,
        empty_content=False,
        replay_reasoning="never",
        tool_ids="nine_alphanumerics",
        prefill="mistral",
        embedding_batch_size=128,
        models=AT_VENDOR["mistral"],
    ),
    "xai": _compatible(
        "https://api.x.ai/v1",
        "XAI_API_KEY",
        "*.api.x.ai",
        max_tokens_field="max_completion_tokens",
        drop_params=["frequency_penalty", "presence_penalty", *CLAUDES],
        reasoning_counted_apart=True,
        models=AT_VENDOR["xai"],
    ),
    "openrouter": _compatible(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "*.openrouter.ai",
        max_tokens_field="max_completion_tokens",
        drop_params=["thinking"],
        developer_role=True,
        cache_marks=True,
        reasoning_field="reasoning",
    ),
    "together": _compatible(
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        "api.together.xyz",
        thinking_switch="reasoning",
        models=AT_VENDOR["together"],
    ),
    "fireworks": _compatible(
        "https://api.fireworks.ai/inference/v1",
        "FIREWORKS_API_KEY",
        drop_params=[*(name for name in HINTS if name != "thinking"), "store"],
        models=AT_VENDOR["fireworks"],
    ),
    "cerebras": _compatible(
        "https://api.cerebras.ai/v1",
        "CEREBRAS_API_KEY",
        max_tokens_field="max_completion_tokens",
        drop_params=[*HINTS, "store", "metadata"],
        reasoning_field="reasoning",
    ),
    "perplexity": Preset(
        "openai-responses",
        "https://api.perplexity.ai/v1",
        ("PERPLEXITY_API_KEY",),
        options={"embeddings": False},  # Its vectors are quantized, in a base64 that looks like OpenAI's.
    ),
    "vllm": _local(8000, reasoning_field="reasoning", prefill="vllm"),
    "sglang": _local(30000, max_tokens_field="max_completion_tokens", developer_role=True, prefill="vllm"),
    "llama.cpp": _local(9931, "LLAMA_API_KEY", tool_choices=["none", "required"], prefill="llamacpp"),
    "lm-studio": _local(1234, tool_choices=["none", "required"]),
}

# What can stand before a slash in a vendor's names for models, as a regular expression. At any other
# vendor it may be anything, as in `meta-llama/llama-4`.
NO_SLASH = "(?!)"
BEFORE_SLASH = {"gemini": "models|tunedModels", "bedrock": "arn:.*"} | dict.fromkeys(
    (
        *("openai", "azure", "anthropic", "cohere", "deepseek", "moonshot", "zhipu", "minimax", "doubao"),
        *("qianfan", "hunyuan", "mistral", "xai", "cerebras"),
    ),
    NO_SLASH,
)
