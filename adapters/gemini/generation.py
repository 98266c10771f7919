"""A request's `generationConfig`: limits, sampling, thinking and the form of the answer."""

from adapters.catalog.model_rules import ModelRules
from adapters.errors import RequestError, unsupported
from adapters.gemini.schema import gemini_schema
from adapters.json_values import Json, without_nulls
from adapters.request import JsonFormat, Request
from adapters.translation.params import Params
from adapters.translation.thinking_budget import take_budget

SAMPLING = {"temperature": "temperature", "top_p": "topP", "top_k": "topK"}
PENALTIES = {"frequency_penalty": "frequencyPenalty", "presence_penalty": "presencePenalty"}


def generation_config(request: Request, rules: ModelRules, params: Params, vendor: str) -> Json:
    max_tokens = params.take_max_tokens()
    own = request.vendor_params.get("generationConfig")
    has_own_thinking = isinstance(own, dict) and "thinkingConfig" in own
    config = {
        "maxOutputTokens": max_tokens,
        "stopSequences": params.take_stop(),
        "candidateCount": count if (count := params.take("n", 1)) > 1 else None,
        "thinkingConfig": None if has_own_thinking else _thinking(request, rules, params, max_tokens),
        **_sampling(rules, params),
        **_logprobs(params),
        **_format(request.response_format),
        **_modalities(params, vendor),
    }
    return without_nulls(config)


def _thinking(request: Request, rules: ModelRules, params: Params, max_tokens: int | None) -> Json | None:
    """A model that cannot stop thinking thinks as little as it can."""
    if rules.thinking == "none" or (effort := params.peek("reasoning_effort")) is None:
        return None
    if effort == "none" and rules.thinking_off != "never":
        params.take("reasoning_effort")
        return {"thinkingBudget": 0}
    shown: Json = {} if request.conventions.must_ask_for_reasoning else {"includeThoughts": True}
    if rules.thinking == "effort":
        return shown | {"thinkingLevel": params.take_effort().upper()}
    if effort == "none":
        params.adjust("reasoning_effort")
    return shown | {"thinkingBudget": take_budget(params, max_tokens)}


def _sampling(rules: ModelRules, params: Params) -> Json:
    fields = {} if rules.sampling == "never" else params.take_as(SAMPLING)
    if rules.thinking == "none":  # Thinking models answer "Penalty is not enabled".
        fields |= params.take_as(PENALTIES)
    if type(seed := params.peek("seed")) is int and -(2**31) <= seed < 2**31:
        fields["seed"] = params.take("seed")
    return fields


def _logprobs(params: Params) -> Json:
    if params.take("logprobs") is not True:
        return {}
    return {"responseLogprobs": True, "logprobs": params.take("top_logprobs") or None}


def _format(wanted: JsonFormat | None) -> Json:
    if not wanted:
        return {}
    schema = gemini_schema(wanted.schema) if wanted.schema else None
    return {"responseMimeType": "application/json", "responseJsonSchema": schema}


def _modalities(params: Params, vendor: str) -> Json:
    wanted = params.take("modalities", ["text"])
    if not isinstance(wanted, list) or any(kind not in ("text", "image", "audio") for kind in wanted):
        raise RequestError("`modalities` must be a list of text, image and audio.", "modalities")
    if "audio" not in wanted:
        return {"responseModalities": [kind.upper() for kind in wanted]} if "image" in wanted else {}
    audio = params.take("audio", {})
    if not isinstance(audio, dict) or audio.get("format", "pcm16") != "pcm16":
        raise unsupported("audio", vendor, "any `audio.format` but pcm16")
    voice = audio.get("voice")
    speech = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": voice}}} if voice else None
    # OpenAI's clients must ask for text beside audio, and Gemini's speech models refuse that.
    return {"responseModalities": ["AUDIO"], "speechConfig": speech}
