"""What each preset's vendor is known to refuse of tools and of `stop`, as values of `Options`.

The sources are the vendors' SDKs and API references, and their refusals as users have reported them. A
vendor without a row is sent whatever the client gave.
"""

from adapters.json_values import Json

_OPENAI: Json = {"tool_names": "up_to_64", "tool_schemas": "openai"}
_OPENAI_CHAT = _OPENAI | {"max_stops": 4, "max_tools": 128}
_FOUR_STOPS: Json = {"tool_names": "up_to_64", "max_stops": 4}

LIMITS: dict[str, Json] = {
    "openai": _OPENAI_CHAT,
    "azure": _OPENAI_CHAT,
    "openai-responses": _OPENAI,
    "anthropic": {"tool_names": "up_to_128"},
    "gemini": {"tool_names": "google", "max_stops": 5},
    "vertex": {"tool_names": "google", "max_stops": 5},
    "bedrock": {"tool_names": "up_to_64"},
    "cohere": {"tool_names": "identifiers", "max_stops": 5},
    "dashscope": {"tool_names": "up_to_64"},
    "qwen": {"tool_names": "up_to_64"},
    "deepseek": _OPENAI | {"max_stops": 16},
    "moonshot": {
        "tool_names": "letter_first",
        "tool_schemas": "moonshot",
        "max_stops": 5,
        "max_stop_bytes": 32,
    },
    "zhipu": {"tool_names": "up_to_64", "max_stops": 1},
    "qianfan": _FOUR_STOPS | {"max_stop_bytes": 20},
    "groq": _OPENAI_CHAT,
    "mistral": {"tool_names": "up_to_64"},
    "xai": _FOUR_STOPS | {"tool_schemas": "xai"},  # No `max_tools`: reports of it vary from 128 to 350.
    "fireworks": _FOUR_STOPS,
    "cerebras": _FOUR_STOPS,
    "llama.cpp": {"tool_schemas": "grammar"},
    "lm-studio": {"tool_schemas": "grammar"},
    # These pass a request on to OpenAI, among others.
    "openrouter": _OPENAI | {"max_stops": 4},
    "nbility": _OPENAI | {"max_stops": 4},
    "perplexity": _OPENAI,
    # No limits of these were found. They copy OpenAI's API, and to keep within its limits loses nothing.
    **dict.fromkeys(("doubao", "hunyuan", "minimax", "siliconflow", "together"), _FOUR_STOPS),
}
