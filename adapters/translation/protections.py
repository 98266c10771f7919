"""Fields that ask a vendor to guard an answer. An answer without that guard must not look as if it had it."""

from typing import Any

from adapters.json_values import Json

SAFETY_SETTINGS = ("safety_settings", "safetySettings")
PROTECTIONS = frozenset(
    (*SAFETY_SETTINGS, "guardrails", "guardrailConfig", "moderation", "safe_prompt", "safety_model")
)
# Which of these each vendor may be sent. Most vendors silently ignore a field that they do not know.
# OpenAI and Azure refuse it instead, and a server of which nothing is known may have any.
AT_VENDOR = {
    **dict.fromkeys(("openai", "azure", "openai-compatible", "openai-responses"), PROTECTIONS),
    **dict.fromkeys(("gemini", "vertex", "openrouter"), frozenset(SAFETY_SETTINGS)),
    "mistral": frozenset(("guardrails", "safe_prompt")),
    "together": frozenset(("safety_model",)),
}


def protections_in(fields: Json) -> list[str]:
    return [name for name in sorted(PROTECTIONS & fields.keys()) if asks_for_protection(name, fields[name])]


def asks_for_protection(name: str, value: Any) -> bool:
    if name in SAFETY_SETTINGS:
        return isinstance(value, list | dict) and not all(
            map(_is_off, value if type(value) is list else [value])
        )
    return name in PROTECTIONS and bool(value)


def _is_off(setting: Any) -> bool:
    return isinstance(setting, dict) and setting.get("threshold") in ("OFF", "BLOCK_NONE")
