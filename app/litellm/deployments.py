"""One entry of `model_list`: an upstream, a model on it, and what its requests get and cost."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from adapters.catalog.presets import PRESETS
from adapters.json_values import Json, without_nulls
from adapters.registry import options_of
from app.litellm.providers import BARE_NAMES, COMPATIBLE, PROVIDERS, Provider, split_model
from app.litellm.source import Table, variable_in
from app.settings.aliases import AliasSettings
from app.settings.prices import PriceSettings
from app.settings.spelling import dotted, problems
from app.settings.stream import StreamSettings
from app.settings.upstream import VERTEX_ADDRESS, UpstreamSettings

OPTIONS = {
    "api_version": "api_version",
    "aws_region_name": "region",
    "vertex_project": "project",
    "vertex_ai_project": "project",
    "vertex_location": "location",
    "vertex_ai_location": "location",
}
# The clouds' own libraries read these, so a reference to one of them needs no setting.
CLOUD_VARIABLES = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "aws_profile_name": "AWS_PROFILE",
    "vertex_credentials": "GOOGLE_APPLICATION_CREDENTIALS",
    "tenant_id": "AZURE_TENANT_ID",
    "client_id": "AZURE_CLIENT_ID",
    "client_secret": "AZURE_CLIENT_SECRET",
}
REQUEST_FIELDS = (
    *("temperature", "top_p", "top_k", "min_p", "seed", "stop", "max_tokens", "max_completion_tokens"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "parallel_tool_calls", "logit_bias"),
    *(
        "reasoning_effort",
        "thinking",
        "verbosity",
        "service_tier",
        "web_search_options",
        "chat_template_kwargs",
    ),
)
RATES = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cache_read",
    "cache_creation_input_token_cost": "cache_write",
}
ADVICE = {
    **{
        name: f"Put it in {variable}, which all upstreams share."
        for name, variable in CLOUD_VARIABLES.items()
    },
    **dict.fromkeys(("rpm", "tpm", "max_parallel_requests"), "Limits are set on clients, not on models."),
    "cooldown_time": "A circuit breaker rests a failing target, and has no settings.",
    "access_groups": "Give each client its `models`.",
    "base_model": "The price is that of the model that answers. A budget needs a `[prices]` entry.",
    "max_input_tokens": "Set `context_tokens` in the upstream's `models`.",
    "ssl_verify": "Certificates are always checked. Name your CA in SSL_CERT_FILE.",
}
# Any value will do to check the rest of an upstream, whose variables need not be set yet.
STAND_INS = {"base_url": "https://example.invalid", "api_version": "v1", "region": "us-east-1"}


class UnmovableError(Exception):
    """The whole entry stays behind. The text names why, and shows no value."""


@dataclass
class Deployment:
    label: str  # A name for its upstream.
    upstream: Json
    model: str
    order: float
    weight: float
    defaults: Json = field(default_factory=dict)
    price: Json = field(default_factory=dict)
    is_embedding: bool = False


def read_deployment(
    entry: Table, credentials: dict[str, Json], is_pooled: bool, notes: list[str]
) -> Deployment:
    params, info = entry.table("litellm_params"), entry.table("model_info")
    if (shared := str(params.left.get("litellm_credential_name"))) in credentials:
        params.take("litellm_credential_name")
        params.left = credentials[shared] | params.left
    if not isinstance(name := params.take("model"), str):
        raise UnmovableError("It has no `model`.")
    if any(map(variable_in, (name, *name.split("/", 1)))):
        raise UnmovableError("A variable names its model. Write the model's name in the file.")
    prefix, model = split_model(name, params.take("custom_llm_provider"))
    if not model or not (provider := PROVIDERS.get(prefix)):
        which = f"Its provider `{dotted((prefix,))}` is not known" if prefix else "Its model has no provider"
        raise UnmovableError(f"{which}. If it has OpenAI's API, write `openai/MODEL` with an `api_base`.")
    upstream = _upstream(params, provider, notes)
    if upstream["vendor"] == "openai" and not re.match(rf"\*|{BARE_NAMES['openai']}", model):
        reason = (
            "None is given, so the model is asked of OpenAI. If OPENAI_API_BASE held one, set `base_url_env`."
        )
        notes.append(params.note("api_base", reason))
    order = params.number("order")
    weight = params.number("weight", "rpm", "tpm") if is_pooled else params.number("weight")
    deployment = Deployment(
        _label(prefix, upstream).replace("_", "-"),  # In the settings, `_` and `-` are the same.
        upstream,
        model,
        float("inf") if order is None else order,
        1 if weight is None else weight,
    )
    deployment.defaults = _defaults(params, notes)
    deployment.price = _price(params, info, notes)
    deployment.is_embedding = info.take("mode") == "embedding" or "embed" in model
    info.take("id")
    params.take("drop_params")  # Hints that a vendor lacks are always dropped.
    for table in (params, info, entry):
        notes += table.unmoved(ADVICE)
    return deployment


def stream_settings(table: Table) -> Json:
    """LiteLLM's `timeout` ends a wait for bytes, and a fallback may follow. It cuts no flowing answer."""
    given = {
        "network_timeout": table.number("timeout", "request_timeout"),
        "first_output_timeout": table.number("stream_timeout"),
        "retries": table.number("num_retries", "max_retries"),
    }
    if fault := fault_in(StreamSettings, settings := without_nulls(given)):
        raise UnmovableError(f"Its timeouts or retries would not be valid: {fault}")
    return settings


def reference_or_value(setting: str, value: object) -> Json:
    variable = variable_in(value)
    return {f"{setting}_env": variable} if variable else {setting: str(value)}


def fault_in(section: type[BaseModel], values: Json) -> str | None:
    try:
        section.model_validate(values)
    except ValidationError as error:
        return problems(error).replace("\n", " ")
    return None


def _upstream(params: Table, provider: Provider, notes: list[str]) -> Json:
    address = params.take("api_base", "base_url", "aws_bedrock_runtime_endpoint")
    upstream: Json = {"vendor": _vendor(provider, address)}
    if address or provider.base_url:
        upstream |= reference_or_value("base_url", address or provider.base_url)
    elif provider.address_variable:
        upstream["base_url_env"] = provider.address_variable
    if key := params.take("api_key"):
        upstream |= reference_or_value("api_key", key)
    elif upstream["vendor"] == "azure" and "client_id" in params.left:
        upstream["entra"] = True
    elif provider.key_variable and (not address or provider.address_variable or _is_own(address, provider)):
        upstream["api_key_env"] = provider.key_variable
    elif provider.key_variable:
        reason = f"None is given, and {provider.key_variable} is not sent to another address unasked."
        notes.append(params.note("api_key", f"{reason} If it needs one, set `api_key_env`."))
    options = options_of(provider.vendor if upstream["vendor"] == "vertex" else upstream["vendor"])
    for theirs, ours in OPTIONS.items():
        if ours in options and (value := params.take(theirs)):
            upstream |= reference_or_value(ours, value)
    for option, variable in {"region": "AWS_REGION_NAME", "project": "VERTEXAI_PROJECT"}.items():
        if option in options and not {option, f"{option}_env"} & upstream.keys():
            upstream[f"{option}_env"] = variable
    if "location" in options and not {"location", "location_env"} & upstream.keys():
        upstream["location"] = "us-central1"
        notes.append(
            params.note("vertex_location", "None is given, so check `location`: it is LiteLLM's default.")
        )
    for name, variable in CLOUD_VARIABLES.items():
        if variable_in(params.left.get(name)) == variable:
            params.take(name)
    if "prompt_cache" in options and params.take("cache_control_injection_points"):
        upstream["prompt_cache"] = "auto"
    tables = {"headers": _headers(params, notes), "stream": stream_settings(params)}
    upstream |= {name: table for name, table in tables.items() if table}
    if fault := fault_in(UpstreamSettings, _with_stand_ins(upstream)):
        raise UnmovableError(f"Its upstream would not be valid: {fault}")
    return upstream


def _vendor(provider: Provider, address: object) -> str:
    """In LiteLLM, `openai/` with an address stands for any server with that API."""
    if provider.vendor == "gemini" and VERTEX_ADDRESS.search(str(address)):
        return "vertex"  # In express mode, with a key and no project.
    if provider.vendor != "openai" or not address or _is_own(address, provider):
        return provider.vendor
    usual = str(address).rstrip("/")
    presets = (name for name, preset in PRESETS.items() if preset.needs_key and preset.base_url == usual)
    return next((name for name in presets if PRESETS[name].protocol == COMPATIBLE), COMPATIBLE)


def _is_own(address: object, provider: Provider) -> bool:
    return _host(address) == _host(provider.base_url or PRESETS[provider.vendor].base_url) != ""


def _host(address: object) -> str:
    try:
        return urlsplit(str(address)).hostname or ""
    except ValueError:
        return ""


def _label(prefix: str, upstream: Json) -> str:
    if upstream["vendor"] != COMPATIBLE:
        return str(upstream["vendor"])
    if PROVIDERS[prefix].base_url:
        return prefix
    domain = _host(upstream.get("base_url")).split(".")[-2:][0]  # `example` of `api.example.com`.
    return domain if re.fullmatch(r"[a-z][\w-]{0,40}", domain, re.ASCII) else "compatible"


def _headers(params: Table, notes: list[str]) -> Json:
    given = params.table("headers").left | params.table("extra_headers").left
    headers = {}
    for name, value in without_nulls(given | {"OpenAI-Organization": params.take("organization")}).items():
        if variable_in(value):
            advice = "A header cannot name a variable. Set SSEGATE_UPSTREAMS__NAME__HEADERS__HEADER."
            notes.append(f"{dotted((*params.place, 'headers', name))}: {advice}")
        else:
            headers[name] = str(value)
    return headers


def _with_stand_ins(upstream: Json) -> Json:
    values = {
        name: value for name, value in upstream.items() if not name.endswith("_env") and name != "entra"
    }
    referred = (name.removesuffix("_env") for name in upstream if name.endswith("_env"))
    return {"api_key": "unused"} | {name: STAND_INS.get(name, "unused") for name in referred} | values


def _defaults(params: Table, notes: list[str]) -> Json:
    defaults = {}
    for theirs, ours in {**{name: name for name in REQUEST_FIELDS}, "extra_body": "vendor_params"}.items():
        if (value := params.take(theirs)) is None:
            continue
        if "os.environ/" in str(value):
            notes.append(params.note(theirs, "A default cannot name a variable."))
        elif _has_null(value):
            notes.append(params.note(theirs, "It holds a null, which TOML cannot write."))
        elif fault := fault_in(AliasSettings, {"pool": ["a/b"], "defaults": {ours: value}}):
            notes.append(params.note(theirs, f"It would not be valid: {fault}"))
        else:
            defaults[ours] = value
    return defaults


def _has_null(value: object) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_has_null, members))


def _price(params: Table, info: Table, notes: list[str]) -> Json:
    price = {}
    for table in (info, params):
        for theirs, ours in RATES.items():
            if (rate := table.number(theirs)) is not None:
                price[ours] = round(rate * 1e6, 9)
    if price and (fault := fault_in(PriceSettings, price)):
        notes.append(params.note("input_cost_per_token", f"The price would not be valid: {fault}"))
        return {}
    return price
