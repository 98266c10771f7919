import asyncio
import json

import pytest

from adapters.base import EmbeddingRequest
from adapters.catalog.presets import PRESETS
from adapters.errors import RequestError
from adapters.registry import create_adapter, options_of
from app.settings.base import SettingsError
from app.settings.load import load_settings
from tests.support.offline import adapter_for, build
from tests.support.samples import CONVERSATION

pytestmark = pytest.mark.usefixtures("clean_environment")

AZURE = "https://r.openai.azure.com"
COMPATIBLE = [name for name, preset in PRESETS.items() if preset.protocol == "openai-compatible"]


@pytest.fixture
def configured(tmp_path):
    def configured(vendor, *lines, **settings):
        pairs = (f"{name} = {json.dumps(value)}" for name, value in {"vendor": vendor, **settings}.items())
        (tmp_path / "c.toml").write_text("\n".join(["[upstreams.up]", *pairs, *lines]))
        return load_settings(tmp_path / "c.toml").upstreams["up"]

    return configured


def credentials(upstream):
    return asyncio.run(upstream.adapter().credentials(None, upstream.api_key.get_secret_value()))


@pytest.mark.parametrize("vendor", COMPATIBLE)
def test_a_preset_is_only_options_that_any_upstream_can_set(vendor):
    fields = CONVERSATION | {"reasoning_effort": "low", "max_tokens": 9, "seed": 1}
    assert build(vendor, **fields) == build(
        adapter_for("openai-compatible", **PRESETS[vendor].options), **fields
    )


def test_no_preset_sets_an_option_that_its_protocol_ignores():
    assert [name for name, preset in PRESETS.items() if preset.options.keys() - {*options_of(name)}] == []


VARIABLES = {
    "OPENAI_API_KEY": "openai",
    "DASHSCOPE_API_KEY": "dashscope",
    "ZAI_API_KEY": "zhipu",
    "OLLAMA_HOST": "ollama",
} | {
    variable: name
    for name, preset in PRESETS.items()
    for variable in preset.key_variables
    if name not in ("openai-responses", "qwen")
}


@pytest.mark.parametrize(("variable", "name"), VARIABLES.items())
def test_each_usual_variable_gives_one_upstream(clean_environment, variable, name):
    clean_environment.update({variable: "value", "AZURE_OPENAI_ENDPOINT": AZURE, "AWS_REGION": "us-east-1"})
    settings = load_settings()
    assert (list(settings.upstreams), settings.default_upstream, settings.notes) == ([name], name, [])


def test_all_the_usual_variables_together_give_one_upstream_a_vendor(clean_environment):
    clean_environment.update(
        dict.fromkeys(VARIABLES, "value"), AZURE_OPENAI_ENDPOINT=AZURE, AWS_REGION="eu-west-1"
    )
    assert sorted(load_settings().upstreams) == sorted(set(VARIABLES.values()))


def test_an_azure_key_without_an_address_is_a_note_that_names_the_variable(clean_environment):
    clean_environment["AZURE_OPENAI_API_KEY"] = "value"
    settings = load_settings()
    assert not settings.upstreams and "AZURE_OPENAI_ENDPOINT" in settings.notes[0]


@pytest.mark.parametrize(
    "url", ["https://api.moonshot.cn/v1", "https://API.moonshot.ai", "http://localhost:9"]
)
def test_a_usual_key_goes_to_the_vendors_hosts_and_to_this_machine(configured, clean_environment, url):
    clean_environment["MOONSHOT_API_KEY"] = "sk-1"
    assert credentials(configured("moonshot", base_url=url)) == {"authorization": "Bearer sk-1"}


@pytest.mark.parametrize(
    "url", ["https://relay.example/v1", "https://api.openai.com.example/v1", "http://api.openai.com/v1"]
)
def test_a_usual_key_goes_elsewhere_only_if_it_is_named(configured, clean_environment, url):
    assert configured("openai", base_url=url).api_key is None
    clean_environment["OPENAI_API_KEY"] = "sk-1"
    with pytest.raises(SettingsError, match='api_key_env = "OPENAI_API_KEY"'):
        configured("openai", base_url=url)
    assert configured("openai", base_url=url, api_key_env="OPENAI_API_KEY").api_key
    assert configured("openai-compatible", base_url=url).api_key is None


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":1234", "http://127.0.0.1:1234"),
        ("[::]:1234", "http://127.0.0.1:1234"),
        (" gpu.example ", "http://gpu.example:11434"),
        ("https://ollama.com/", "https://ollama.com"),
        ("gpu.example:80/llm", "http://gpu.example:80/llm"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(configured, clean_environment, host, url):
    clean_environment["OLLAMA_HOST"] = host
    assert configured("ollama").adapter().endpoint.base_url == url
    assert configured("ollama", base_url="http://a.example").base_url == "http://a.example"


@pytest.mark.parametrize("host", ["a:port", "ftp://a", "user:secret@a", ":secret@a", "a:0"])
def test_a_broken_address_variable_is_named_and_not_shown(configured, clean_environment, host):
    clean_environment["OLLAMA_HOST"] = host
    with pytest.raises(SettingsError, match="OLLAMA_HOST") as error:
        configured("ollama")
    assert "secret" not in str(error.value)


DATED = "?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("given", "options", "path"),
    [
        ("/", {}, "/openai/v1/{}"),
        ("/openai", {}, "/openai/v1/{}"),
        ("/openai/v1/chat/completions", {}, "/openai/v1/{}"),
        ("/openai/v1?api-version=preview", {}, "/openai/v1/{}?api-version=preview"),
        ("", {"api_version": "2024-10-21"}, "/openai/deployments/a%2Fb/{}" + DATED),
        (DATED, {}, "/openai/deployments/a%2Fb/{}" + DATED),
        ("/openai/deployments/d/chat/completions" + DATED, {}, "/openai/deployments/d/{}" + DATED),
        ("/models" + DATED, {}, "/models/{}" + DATED),
    ],
)
def test_azure_takes_every_form_of_its_address(given, options, path):
    adapter = adapter_for("azure", AZURE + given, **options)
    assert build(adapter, "a/b").url == AZURE + path.format("chat/completions")
    assert adapter.embedding_requests(EmbeddingRequest("", ["a"]), "a/b")[0].url == AZURE + path.format(
        "embeddings"
    )


def test_an_azure_deployment_needs_its_version_and_cannot_be_left_through_a_models_name(configured):
    with pytest.raises(SettingsError, match="api_version"):
        configured("azure", base_url=f"{AZURE}/openai/deployments/d", api_key="k")
    with pytest.raises(RequestError):
        build(adapter_for("azure", AZURE + DATED), "..")


def test_azure_takes_a_key_or_an_entra_token(configured, clean_environment):
    clean_environment.update(AZURE_OPENAI_ENDPOINT=AZURE, AZURE_OPENAI_AD_TOKEN="token")
    assert credentials(configured("azure")) == {"authorization": "Bearer token"}
    assert credentials(configured("azure", api_key="key")) == {"api-key": "key"}
    assert credentials(configured("azure", api_key="t", auth_header="Authorization")) == {
        "authorization": "Bearer t"
    }


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/v1", "/v1/chat/completions", "/v1/embeddings"])
def test_the_usual_slips_in_an_address_work(path):
    assert build(create_adapter("openai", f"https://api.openai.com{path}")).url == (
        "https://api.openai.com/v1/chat/completions"
    )


@pytest.mark.parametrize(("typed", "name"), [("LM Studio", "lm-studio"), ("llamacpp", "llama.cpp")])
def test_a_vendor_is_found_as_people_type_it(configured, typed, name):
    assert configured(typed).vendor == name


@pytest.mark.parametrize(
    ("vendor", "option"), [("anthropic", {"stream_options": True}), ("openai", {"region": "us-east-1"})]
)
def test_an_option_that_would_be_ignored_is_an_error(configured, vendor, option):
    with pytest.raises(SettingsError, match=f"`{next(iter(option))}` has no effect on {vendor}"):
        configured(vendor, api_key="k", **option)


def test_settings_go_over_a_preset_option_by_option_and_rule_by_rule(configured):
    lines = [
        'models."*".sampling = "always"',
        'models."kimi-k[3-9]*".efforts = ["low"]',
        "default_params.Top_K = 3",
    ]
    endpoint = configured("moonshot", *lines, api_key="k", stream_options=False).adapter().endpoint
    options = endpoint.options
    assert (options.stream_options, options.tool_ids, options.default_params) == (False, "any", {"Top_K": 3})
    assert endpoint.rules("kimi-k2.5").sampling == "always"
    assert (endpoint.rules("kimi-k3").efforts, endpoint.rules("kimi-k3").thinking_off) == (("low",), "never")


def test_embeddings_follow_a_presets_options():
    request = EmbeddingRequest("", ["a"] * 129, 8, {"user": "u"})
    _, last = adapter_for("mistral").embedding_requests(request, "m")
    assert (json.loads(last.body), last.dropped) == (
        {"model": "m", "input": ["a"], "output_dimension": 8},
        ["user"],
    )
    with pytest.raises(RequestError, match="does not support embeddings"):
        adapter_for("minimax").embedding_requests(request, "m")
