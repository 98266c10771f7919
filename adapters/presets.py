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
}
