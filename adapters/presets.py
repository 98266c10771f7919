"""The vendors that `vendor` can name. A compatible vendor is a row here, not code."""

from dataclasses import dataclass, field

from adapters.json_values import Json


@dataclass(frozen=True)
class Preset:
    protocol: str
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()  # The first one that is set counts.
    needs_key: bool = True
    options: Json = field(default_factory=dict)  # See `Options`.


PRESETS: dict[str, Preset] = {
    "openai-compatible": Preset("openai-compatible", needs_key=False),
    "anthropic": Preset("anthropic", "https://api.anthropic.com", ("ANTHROPIC_API_KEY",)),
    "gemini": Preset(
        "gemini", "https://generativelanguage.googleapis.com", ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    ),
    "vertex": Preset("vertex", needs_key=False),
    "bedrock": Preset("bedrock", None, ("AWS_BEARER_TOKEN_BEDROCK",), needs_key=False),
    "cohere": Preset("cohere", "https://api.cohere.com", ("CO_API_KEY", "COHERE_API_KEY")),
    "ollama": Preset("ollama", "http://127.0.0.1:11434", ("OLLAMA_API_KEY",), needs_key=False),
    "dashscope": Preset("dashscope", "https://dashscope.aliyuncs.com/api/v1", ("DASHSCOPE_API_KEY",)),
    "openai": Preset(
        "openai-compatible",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        options={
            "max_tokens_field": "max_completion_tokens",
            "developer_role": True,
            "replay_reasoning": "never",
        },
    ),
    "openai-responses": Preset("openai-responses", "https://api.openai.com/v1", ("OPENAI_API_KEY",)),
}
