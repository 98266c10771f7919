"""The names under which the price table knows vendors and their models."""

from datetime import UTC, datetime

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


# From December 2026 the Gemini API sends these to newer models, and the table follows that. Vertex does not.
LAST_OWN_PRICES = {
    ("vertex", "gemini-2.5-pro"): datetime(2026, 11, 30, tzinfo=UTC),
    ("vertex", "gemini-2.5-flash"): datetime(2026, 11, 30, tzinfo=UTC),
}


def listed_name(provider: str, model: str, asked: str) -> str:
    """The table's name for a model, which is the one that was `asked` for or one that the reply names."""
    match provider:
        case "google":  # As in `models/gemini-2.5-pro` and `publishers/anthropic/models/claude-opus-5`.
            return model.rpartition("/")[2]
        case "openrouter" if model.endswith((":nitro", ":floor", ":online", ":exacto")):
            return model.rpartition(":")[0]
        case "aws" if model.startswith("claude") and "anthropic." in asked:
            # Claude's reply leaves out the region, which has a price of its own.
            return asked if model in asked else f"{asked.partition('anthropic.')[0]}anthropic.{model}-v1:0"
    return model


def is_free(provider: str, asked: str) -> bool:
    return provider == "openrouter" and asked.endswith(":free")
