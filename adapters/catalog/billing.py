"""What vendors say of cost, and under which name the price table knows each."""

from adapters.deltas import Usage

# A preset's provider in genai-prices. Any other upstream is recognised by its address, or has no price.
PRICE_PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "bedrock": "aws",
    "cerebras": "cerebras",
    "cohere": "cohere",
    "deepseek": "deepseek",
    "fireworks": "fireworks",
    "gemini": "google",
    "groq": "groq",
    "minimax": "minimax",
    "mistral": "mistral",
    "moonshot": "moonshotai",
    "openai": "openai",
    "openai-responses": "openai",
    "openrouter": "openrouter",
    "perplexity": "perplexity",
    "together": "together",
    "vertex": "google",
    "xai": "x-ai",
    "zhipu": "zhipuai",
}
TICKS_PER_DOLLAR = 10**10


def reported_cost(usage: Usage) -> float | None:
    """In dollars, from the few vendors that put it in their usage."""
    match usage.extra:
        # OpenRouter, when the vendor behind it bills the account directly. `cost` is then only its fee.
        case {
            "is_byok": True,
            "cost": int() | float() as fee,
            "cost_details": {"upstream_inference_cost": int() | float() as cost},
        }:
            return fee + cost
        case (
            {"cost": int() | float() as cost}  # OpenRouter
            | {"cost": {"total_cost": int() | float() as cost}}  # Perplexity
            | {"estimated_cost": int() | float() as cost}  # DeepInfra
        ):
            return cost
        case {"cost_in_usd_ticks": int(ticks)}:  # xAI
            return ticks / TICKS_PER_DOLLAR
    return None


def special_units(usage: Usage) -> dict[str, int]:
    """What a vendor bills apart from text tokens, under the names of genai-prices."""
    extra, prompt, completion = usage.extra, usage.prompt_details, usage.completion_details
    cache, tools = extra.get("cache_creation"), extra.get("server_tool_use")
    counts = {
        "input_audio_tokens": prompt.get("audio_tokens"),
        "input_image_tokens": prompt.get("image_tokens"),
        "output_audio_tokens": completion.get("audio_tokens"),
        "output_image_tokens": completion.get("image_tokens"),
        "cache_write_1h_tokens": isinstance(cache, dict) and cache.get("ephemeral_1h_input_tokens"),
        "web_searches": isinstance(tools, dict) and tools.get("web_search_requests"),
    }
    return {name: count for name, count in counts.items() if type(count) is int and count > 0}


def service_level(usage: Usage) -> dict[str, str]:
    """The faster or slower service that a vendor says it gave, which has prices of its own."""
    levels = {name: usage.extra.get(name) for name in ("service_tier", "speed")}
    return {
        name: level
        for name, level in levels.items()
        if isinstance(level, str) and level not in ("standard", "default")
    }
