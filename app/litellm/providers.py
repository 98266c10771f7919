"""LiteLLM's providers, as vendors here."""

import re
from typing import NamedTuple


class Provider(NamedTuple):
    vendor: str
    key_variable: str | None = None  # Where LiteLLM looks for a key that the file does not give.
    base_url: str | None = None  # If it is not the vendor's usual one.
    address_variable: str | None = None  # Where it looks for an address that has no default.


COMPATIBLE = "openai-compatible"
PROVIDERS = {
    "anthropic": Provider("anthropic", "ANTHROPIC_API_KEY"),
    "azure": Provider("azure", "AZURE_API_KEY", address_variable="AZURE_API_BASE"),
    "azure_ai": Provider("azure", "AZURE_AI_API_KEY", address_variable="AZURE_AI_API_BASE"),
    "bedrock": Provider("bedrock"),
    "bedrock_converse": Provider("bedrock"),
    "cerebras": Provider("cerebras", "CEREBRAS_API_KEY"),
    "cohere": Provider("cohere", "COHERE_API_KEY"),
    "cohere_chat": Provider("cohere", "COHERE_API_KEY"),
    "custom_openai": Provider(COMPATIBLE, address_variable="OPENAI_API_BASE"),
    "dashscope": Provider("qwen", "DASHSCOPE_API_KEY"),
    "deepinfra": Provider(COMPATIBLE, "DEEPINFRA_API_KEY", "https://api.deepinfra.com/v1/openai"),
    "deepseek": Provider("deepseek", "DEEPSEEK_API_KEY"),
    "fireworks_ai": Provider("fireworks", "FIREWORKS_AI_API_KEY"),
    "gemini": Provider("gemini", "GEMINI_API_KEY"),
    "github": Provider(COMPATIBLE, "GITHUB_API_KEY", "https://models.inference.ai.azure.com"),
    "groq": Provider("groq", "GROQ_API_KEY"),
    "hosted_vllm": Provider("vllm", address_variable="HOSTED_VLLM_API_BASE"),
    "litellm_proxy": Provider(COMPATIBLE, "LITELLM_PROXY_API_KEY", address_variable="LITELLM_PROXY_API_BASE"),
    "lm_studio": Provider("lm-studio", address_variable="LM_STUDIO_API_BASE"),
    "minimax": Provider("minimax", "MINIMAX_API_KEY"),
    "mistral": Provider("mistral", "MISTRAL_API_KEY"),
    "moonshot": Provider("moonshot", "MOONSHOT_API_KEY"),
    "nebius": Provider(COMPATIBLE, "NEBIUS_API_KEY", "https://api.studio.nebius.ai/v1"),
    "novita": Provider(COMPATIBLE, "NOVITA_API_KEY", "https://api.novita.ai/v3/openai"),
    "nvidia_nim": Provider(COMPATIBLE, "NVIDIA_NIM_API_KEY", "https://integrate.api.nvidia.com/v1"),
    "ollama": Provider("ollama"),
    "ollama_chat": Provider("ollama"),
    "openai": Provider("openai", "OPENAI_API_KEY"),
    "openai_like": Provider(COMPATIBLE, address_variable="OPENAI_LIKE_API_BASE"),
    "openrouter": Provider("openrouter", "OPENROUTER_API_KEY"),
    "perplexity": Provider("perplexity", "PERPLEXITYAI_API_KEY"),
    "sambanova": Provider(COMPATIBLE, "SAMBANOVA_API_KEY", "https://api.sambanova.ai/v1"),
    "together_ai": Provider("together", "TOGETHERAI_API_KEY"),
    "vercel_ai_gateway": Provider(COMPATIBLE, "VERCEL_AI_GATEWAY_API_KEY", "https://ai-gateway.vercel.sh/v1"),
    "vertex_ai": Provider("vertex"),
    "vertex_ai_beta": Provider("vertex"),
    "volcengine": Provider("doubao", "VOLCENGINE_API_KEY"),
    "xai": Provider("xai", "XAI_API_KEY"),
    "zhipu": Provider("zhipu", "ZAI_API_KEY"),
    "zai": Provider("zhipu", "ZAI_API_KEY", "https://api.z.ai/api/paas/v4"),
}
# LiteLLM knows these models without a provider before them.
BARE_NAMES = {
    "openai": r"gpt-|chatgpt-|o\d|text-embedding-(3|ada)|whisper-|tts-|dall-e|ft:|omni-|codex-",
    "anthropic": r"claude-",
    "vertex_ai": r"gemini-",
    "cohere": r"command|embed-",
    "bedrock": r"((us|eu|apac|global)\.)?(anthropic|amazon|meta|mistral|cohere)\.",
}
# These choose one of a vendor's APIs, which the gateway does itself.
ROUTES = {
    "openai": r"responses/",
    "azure": r"(responses|o_series|gpt5_series)/",
    "bedrock": r"(converse|invoke)/",
}


def split_model(name: str, given: object) -> tuple[str, str]:
    """The provider, which may be unknown, and its name for the model. `given` is `custom_llm_provider`."""
    prefix, slash, model = name.partition("/")
    if given and given != prefix:
        prefix, model = str(given), name
    elif not slash:
        prefix, model = (
            next((known for known, start in BARE_NAMES.items() if re.match(start, name)), ""),
            name,
        )
    if prefix == "fireworks_ai" and not model.startswith(("accounts/", "*")):
        model = f"accounts/fireworks/models/{model}"
    return prefix, re.sub(f"^{ROUTES.get(prefix, '')}", "", model)
