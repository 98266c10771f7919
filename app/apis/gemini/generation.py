"""Reads `generationConfig`: limits, sampling, thinking and the form of the answer."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from adapters.gemini.spelling import camel, listed
from adapters.json_values import Json, without_nulls
from adapters.request import JsonFormat, Native
from app.apis.gemini.schema import json_schema
from app.apis.reading import checked

PLACE = "generationConfig"
# By the names that `Parameters` has for them.
SAME_MEANING = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "stop": "stopSequences",
    "logprobs": "responseLogprobs",
    "top_logprobs": "logprobs",
    "max_tokens": "maxOutputTokens",
    "n": "candidateCount",
}
NAMES = {
    ours: f"{PLACE}.{theirs}"
    for ours, theirs in (
        *SAME_MEANING.items(),
        ("thinking", "thinkingConfig.thinkingBudget"),
        ("reasoning_effort", "thinkingConfig.thinkingLevel"),
        ("response_format", "responseMimeType"),
        ("modalities", "responseModalities"),
        ("audio", "speechConfig"),
    )
}
READ_HERE = (
    *SAME_MEANING.values(),
    *("thinkingConfig", "responseModalities", "speechConfig"),
    *("responseMimeType", "responseSchema", "responseJsonSchema", "responseFormat"),
)


class Config(Struct, rename="camel"):
    """The fields that the gateway reads or translates. Others pass unchecked."""

    temperature: float = 1
    top_p: float = 1
    top_k: float = 0  # The Python SDK sends 40 as 40.0.
    presence_penalty: float = 0
    frequency_penalty: float = 0
    stop_sequences: list[str] | str = []
    response_logprobs: bool = False
    max_output_tokens: Annotated[int, Meta(ge=0)] = 0
    candidate_count: Annotated[int, Meta(ge=0, le=128)] = 0
    thinking_config: Json = {}
    response_modalities: list[str] = []
    speech_config: Json = {}
    response_mime_type: str = ""
    response_schema: Json | None = None
    response_json_schema: Json | None = None
    response_format: list[Json] | Json = []


class Thinking(Struct, rename="camel"):
    include_thoughts: bool = False
    thinking_budget: int | None = None
    thinking_level: str = ""


class TextFormat(Struct, rename="camel"):
    mime_type: str = ""
    schema: Json | None = None


class Generation:
    def __init__(self, given: Json) -> None:
        fields = camel(given)
        config = checked(fields, Config, PLACE)
        thinking = checked(camel(config.thinking_config), Thinking, f"{PLACE}.thinkingConfig")
        self.shows_thoughts = thinking.include_thoughts
        same = {ours: fields[theirs] for ours, theirs in SAME_MEANING.items() if theirs in fields}
        # Google takes a zero in these for no value.
        counts = {
            "max_tokens": config.max_output_tokens,
            "n": config.candidate_count,
            "top_k": int(config.top_k),
        }
        self.params = without_nulls(same | {name: count or None for name, count in counts.items()})
        self.params |= _thinking(thinking) | _modalities(config)
        self.params |= {f"{PLACE}.{name}": value for name, value in fields.items() if name not in READ_HERE}
        self.format = self._format(config)

    def _format(self, config: Config) -> JsonFormat | None:
        wanted = TextFormat(config.response_mime_type, config.response_json_schema or config.response_schema)
        for formats in listed(config.response_format):
            if text := formats.get("text"):
                place = f"{PLACE}.responseFormat.text"
                wanted = checked(camel(checked(text, Json, place)), TextFormat, place)
            self.params |= {f"{PLACE}.responseFormat.{name}": True for name in formats if name != "text"}
        kind = wanted.mime_type.lower().replace("_", "/")  # In `responseFormat`, it may be APPLICATION_JSON.
        if kind == "application/json" or (wanted.schema and not kind):
            return JsonFormat(json_schema(wanted.schema) if wanted.schema else None)
        if kind not in ("", "text/plain"):
            self.params["response_format"] = Native({"type": kind})
        return None


def _thinking(thinking: Thinking) -> Json:
    """A budget of -1 leaves it to the model."""
    level, budget = thinking.thinking_level.lower(), thinking.thinking_budget
    params: Json = {} if level in ("", "thinking_level_unspecified") else {"reasoning_effort": level}
    if budget is None:
        return params
    if budget > 0:
        return params | {"thinking": {"type": "enabled", "budget_tokens": budget}}
    return params | {"thinking": {"type": "adaptive" if budget else "disabled"}}


def _modalities(config: Config) -> Json:
    wanted = [kind.lower() for kind in config.response_modalities if kind.lower() != "text"]
    params: Json = {"modalities": ["text", *wanted]} if wanted else {}
    if "audio" in wanted:
        voice = _within(config.speech_config, "voiceConfig", "prebuiltVoiceConfig", "voiceName")
        params["audio"] = without_nulls({"voice": voice, "format": "pcm16"})
    elif config.speech_config:
        params[f"{PLACE}.speechConfig"] = True
    return params


def _within(value: Any, *path: str) -> Any:
    for name in path:
        value = camel(value).get(name) if isinstance(value, dict) else None
    return value
