"""`ssegate import litellm`. Whatever it prints here is also loaded as settings."""

import re
import tomllib
from datetime import date

import pytest
import yaml
from click.testing import CliRunner

from adapters.catalog.presets import PRESETS
from app.cli import main
from app.litellm.providers import PROVIDERS

SECRET = "sk-Abcdefghijklmnopqrstuvwxyz0123"


def entry(name, model, **params):
    return {"model_name": name, "litellm_params": {"model": model, **params}}


@pytest.fixture
def run(tmp_path):
    def run(content):
        (path := tmp_path / "config.yaml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return CliRunner().invoke(main, ["import", "litellm", str(path)])

    return run


@pytest.fixture
def moved(run, load):
    def moved(*models, **sections):
        """The settings, and the notes."""
        result = run(yaml.safe_dump({"model_list": list(models), **sections}))
        assert result.exit_code == 0, result.output
        needed = "".join(re.findall("these variables: (.*)", result.stdout))
        load(
            result.stdout,
            **{
                name: "http://127.0.0.1:9" if "BASE" in name else "us-east-1"
                for name in needed.split(", ")
                if name
            },
        )
        assert re.findall("# (Not moved: .*)", result.stdout) == result.stderr.splitlines()
        return tomllib.loads(result.stdout), result.stderr

    return moved


def test_a_typical_file_moves_whole(moved):
    east = {
        "api_base": "https://east.openai.azure.com",
        "api_key": "os.environ/EAST",
        "api_version": "2025-01-01",
    }
    settings, notes = moved(
        entry("smart", "azure/gpt-5", weight=3, **east),
        entry("smart", "azure/gpt-5", api_base="os.environ/WEST_BASE", api_key="${WEST}", timeout=30),
        entry("claude-*", "anthropic/claude-*"),
        entry("long", "gemini/gemini-2.5-pro", api_key=SECRET),
        entry(
            "local",
            "openai/org/qwen3",
            api_base="http://gpu:8000/v1",
            api_key="none",
            input_cost_per_token="1e-7",
        ),
        router_settings={
            "num_retries": 2,
            "routing_strategy": "simple-shuffle",
            "fallbacks": [{"smart": ["claude-sonnet-4-5"]}],
            "context_window_fallbacks": [{"smart": ["long"]}],
            "model_group_alias": {"gpt-4": "local"},
        },
        litellm_settings={"drop_params": True, "set_verbose": False},
        general_settings={"master_key": "os.environ/MASTER"},
    )
    assert notes == ""
    assert settings == {
        "aliases_only": True,
        "server": {"port": 4000},
        "clients": {"master": {"keys_env": "MASTER"}},
        "stream": {"retries": 2},
        "upstreams": {
            "azure": {
                "vendor": "azure",
                "base_url": east["api_base"],
                "api_key_env": "EAST",
                "api_version": "2025-01-01",
            },
            "azure-2": {
                "vendor": "azure",
                "base_url_env": "WEST_BASE",
                "api_key_env": "WEST",
                "stream": {"network_timeout": 30},
            },
            "anthropic": {"vendor": "anthropic", "api_key_env": "ANTHROPIC_API_KEY"},
            "gemini": {"vendor": "gemini", "api_key": SECRET},
            "gpu": {"vendor": "openai-compatible", "base_url": "http://gpu:8000/v1", "api_key": "none"},
        },
        "aliases": {
            "smart": {
                "pool": ["azure/gpt-5", "azure-2/gpt-5"],
                "weights": [3, 1],
                "fallbacks": ["anthropic/claude-sonnet-4-5"],
                "overflow": ["gemini/gemini-2.5-pro"],
            },
            "claude-*": {"pool": ["anthropic/claude-*"]},
            "long": {"pool": ["gemini/gemini-2.5-pro"]},
            "local": {"pool": ["gpu/org/qwen3"]},
            "gpt-4": {"pool": ["gpu/org/qwen3"]},
        },
        "prices": {"gpu/org/qwen3": {"input": 0.1}},
    }


def test_every_provider_gives_an_upstream(moved):
    settings, _ = moved(*(entry(name, f"{name}/m", api_key="k") for name in PROVIDERS))
    assert settings["aliases"].keys() == PROVIDERS.keys()
    assert {provider.vendor for provider in PROVIDERS.values()} <= PRESETS.keys()


def test_fallbacks_in_a_circle_and_by_order(moved):
    settings, _ = moved(
        entry("a", "groq/late", order=2),
        entry("a", "groq/a", order=1),
        entry("groq/b", "groq/b"),
        entry("c", "groq/c"),
        litellm_settings={"fallbacks": [{"a": ["groq/b"]}, {"groq/b": ["a", "c"]}]},
    )
    assert settings["aliases"]["a"] == {"pool": ["groq/a"], "fallbacks": ["groq/late", "groq/b", "groq/c"]}
    assert settings["aliases"]["groq/b"]["fallbacks"] == ["groq/a", "groq/late", "groq/c"]


def test_an_entry_of_weight_0_is_no_fallback(moved):
    models = entry("a", "groq/on", weight=1), entry("a", "groq/off", weight=0), entry("b", "groq/b")
    settings, _ = moved(*models, router_settings={"fallbacks": [{"b": ["a"]}]})
    assert settings["aliases"]["b"]["fallbacks"] == ["groq/on"]


def test_a_master_key_that_cannot_move_does_not_leave_the_gateway_open(run):
    result = run(
        yaml.safe_dump({"model_list": [entry("a", "groq/m")], "general_settings": {"master_key": "a b"}})
    )
    assert (result.exit_code, result.stdout) == (2, "") and "master_key" in result.stderr


def test_parameters_are_defaults_only_if_all_entries_agree(moved):
    shared = {"max_tokens": 9, "extra_body": {"top_k": 5}}
    settings, notes = moved(entry("a", "groq/a", temperature=1, **shared), entry("a", "groq/b", **shared))
    assert settings["aliases"]["a"]["defaults"] == {"max_tokens": 9, "vendor_params": {"top_k": 5}}
    assert "model_list.a.litellm_params.temperature" in notes


def test_clouds_and_shared_credentials(moved):
    settings, _ = moved(
        entry("a", "bedrock/converse/m", litellm_credential_name="aws"),
        entry(
            "b", "gemini/m", api_base="https://aiplatform.googleapis.com/v1/publishers/google", api_key="k"
        ),
        entry("c", "gpt-4o", organization="org-1"),
        credential_list=[
            {
                "credential_name": "aws",
                "credential_values": {"aws_region_name": "os.environ/R", "api_key": "k"},
            }
        ],
    )
    assert settings["upstreams"]["bedrock"]["region_env"] == "R"
    assert settings["upstreams"]["openai"]["headers"] == {"OpenAI-Organization": "org-1"}
    assert [alias["pool"] for alias in settings["aliases"].values()] == [
        ["bedrock/m"],
        ["vertex/m"],
        ["openai/gpt-4o"],
    ]


def test_openais_key_is_not_sent_to_another_address(moved):
    settings, notes = moved(entry("a", "openai/m", api_base="https://llm.example.com/v1"))
    assert "OPENAI_API_KEY" not in str(settings) and "OPENAI_API_KEY" in notes


def test_what_did_not_move_is_named_with_no_secret(moved):
    settings, notes = moved(
        entry("variable", "os.environ/MODEL"),
        entry("provider", "replicate/m", api_key=SECRET),
        entry("address", "hosted_vllm/m", api_base=f"http://me:{SECRET}@host"),
        entry("kept", "groq/m", aws_secret_access_key=SECRET, temperature="hot", ssl_verify=False),
        entry("Kept", "groq/m"),
        general_settings={"database_url": f"postgresql://me:{SECRET}@host", "a\n[server]\x1b": 1, SECRET: 1},
        environment_variables={"KEY": SECRET},
        router_settings={"fallbacks": [{"kept": ["provider"]}]},
    )
    assert (
        list(settings["aliases"]) == ["kept"] and SECRET not in notes + str(settings) and "\x1b" not in notes
    )
    for name in (
        "variable",
        "replicate",
        "address",
        "aws_secret",
        "temperature",
        "ssl_verify",
        "Kept",
        "database_url",
    ):
        assert name in notes
    assert "environment_variables" in notes and "fallbacks.kept.provider" in notes


def test_a_secret_in_an_odd_place_is_not_shown(moved):
    _, notes = moved(
        entry("a", "groq/m", **{"api_key:sk-1234": None}),
        router_settings={"fallbacks": [{"a": [{"model": "b", "api_key": "sk-1234"}, ["sk-1234"]]}]},
    )
    assert "sk-1234" not in notes and "fallbacks.a.b:" in notes and "api_key: It needs a space" in notes


def test_values_that_toml_has_no_form_for(moved):
    extra = {"since": date(2026, 1, 1)}
    settings, notes = moved(
        entry("a", "groq/m", logit_bias={7: -100}, extra_body=extra, thinking={"a": None})
    )
    defaults = {"logit_bias": {"7": -100}, "vendor_params": {"since": "2026-01-01"}}
    assert settings["aliases"]["a"]["defaults"] == defaults and "thinking: It holds a null" in notes


def test_names_that_the_settings_take_for_one(moved):
    settings, notes = moved(
        entry("one", "openai/m", api_base="http://api.a-b.com"),
        entry("other", "openai/m", api_base="http://api.a_b.com"),
        entry("lower", "groq/m", input_cost_per_token=1e-6),
        entry("upper", "groq/M", input_cost_per_token=2e-6),
    )
    assert {"a-b", "a-b-2"} < settings["upstreams"].keys() and "another price" in notes


def test_included_files_and_a_file_from_windows(run, tmp_path):
    (tmp_path / "more.yaml").write_text(yaml.safe_dump({"model_list": [entry("b", "groq/b")]}))
    text = yaml.safe_dump({"include": ["more.yaml"], "model_list": [entry("a", "groq/a")]})
    result = run(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert list(tomllib.loads(result.stdout)["aliases"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no models"),
        ("- a", "must be a mapping"),
        ("model_list: {a: b}", "must be a list"),
        ("model_list: [{litellm_params: {}}]", "entry 1 has no `model_name`"),
        (f"model_list:\n\t- api_key: {SECRET}", "as YAML at line 2"),
        ("model_list: &a [*a]", "holds itself"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "values"),
        ("model_list: !!python/name:os.getcwd", "it has a tag"),
        ("model_list: !!pairs [a: b]", "it has a tag"),
        ("model_list: !!bool short", "not of the type"),
        ("model_list: *sk-1234", "undefined alias."),
        (f"a: &a {'x' * 10_000}\nb: [{'*a,' * 1000}]", "characters"),
        ('include: "a\\0"', "files' names"),
        ("model_list: []".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_read_gets_the_reason(run, content, words):
    result = run(content)
    assert (
        (result.exit_code, result.stdout) == (2, "")
        and words in result.stderr
        and SECRET not in result.stderr
    )
