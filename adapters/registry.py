"""From a vendor's name and address to its adapter."""

import re
from urllib.parse import urlsplit

from adapters.anthropic import Anthropic
from adapters.base import DEFAULT_MAX_STATE_BYTES, Adapter, Endpoint
from adapters.bedrock import Bedrock
from adapters.catalog.limits import LIMITS
from adapters.catalog.options import ChatOptions, CommonOptions, Options
from adapters.catalog.presets import PRESETS
from adapters.cohere import Cohere
from adapters.dashscope import DashScope
from adapters.gemini import Gemini, Vertex
from adapters.json_values import Json
from adapters.ollama import Ollama
from adapters.openai import OpenAI
from adapters.openai.azure import Azure
from adapters.openai_chat import OpenAICompatible
from adapters.openai_responses import OpenAIResponses

PROTOCOLS: dict[str, type[Adapter]] = {
    "openai-compatible": OpenAICompatible,
    "openai": OpenAI,
    "azure": Azure,
    "anthropic": Anthropic,
    "openai-responses": OpenAIResponses,
    "gemini": Gemini,
    "vertex": Vertex,
    "bedrock": Bedrock,
    "cohere": Cohere,
    "ollama": Ollama,
    "dashscope": DashScope,
}

CHAT_PROTOCOLS = ("openai-compatible", "openai", "azure")

# The options that a protocol heeds, besides the common ones.
OWN_OPTIONS: dict[str, tuple[str, ...]] = {
    "openai-compatible": (*ChatOptions.model_fields,),
    "openai": (*ChatOptions.model_fields, "responses_api"),
    "azure": (*ChatOptions.model_fields, "responses_api", "api_version", "entra"),
    "anthropic": ("prompt_cache", "prefill"),
    "openai-responses": (
        "max_temperature",
        "drop_params",
        "rename_params",
        "embeddings",
        "embedding_batch_size",
    ),
    "vertex": ("project", "location", "prompt_cache", "prefill"),
    "bedrock": ("region", "prompt_cache", "prefill"),
    "ollama": ("replay_reasoning", "embedding_batch_size"),
    "dashscope": ("replay_reasoning", "prefill"),
}

# Many companies serve these, and none takes another's signatures, so the host is part of the issuer.
SERVED_BY_MANY = ("openai-compatible", "openai-responses", "anthropic")


def create_adapter(
    vendor: str,
    base_url: str | None = None,
    options: Options | None = None,
    max_state_bytes: int = DEFAULT_MAX_STATE_BYTES,
) -> Adapter:
    """Only the options that were set override the preset's. Raises ValueError for unusable settings."""
    preset = PRESETS[vendor]
    protocol = PROTOCOLS[preset.protocol]
    options = _laid_over(LIMITS.get(vendor, {}) | preset.options, options or Options())
    address = urlsplit(protocol.address(base_url or preset.base_url, options))
    path, usual = address.path.rstrip("/"), urlsplit(preset.base_url or "")
    if not path and address.netloc == usual.netloc:  # The vendor's host alone means its API.
        path = usual.path
    path = re.sub(f"(?:{protocol.pasted_suffix})$", "", path, count=1)
    endpoint = Endpoint(
        vendor,
        address._replace(path=path, query="", fragment="").geturl(),
        options,
        address.query,
        f"{vendor}@{address.hostname}" if vendor in SERVED_BY_MANY else vendor,
        max_state_bytes,
    )
    return protocol(endpoint)


def options_of(vendor: str) -> tuple[str, ...]:
    """Those that have an effect on this vendor."""
    return (*CommonOptions.model_fields, *OWN_OPTIONS.get(PRESETS[vendor].protocol, ()))


def _laid_over(usual: Json, options: Options) -> Options:
    chosen = options.model_dump(include=set(Options.model_fields), exclude_unset=True)
    models = dict(usual.get("models", {}))
    for glob, rules in chosen.get("models", {}).items():  # The last glob that matches has the last word.
        models[glob] = models.pop(glob, {}) | rules
    return Options.model_validate(usual | chosen | {"models": models})
