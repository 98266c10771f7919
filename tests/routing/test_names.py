import pytest

from adapters.errors import GatewayError
from app.routing.names import Routing
from app.settings.base import SettingsError
from app.settings.load import load_settings
from app.upstream.caller import Caller
from app.upstream.upstream import create_upstreams

UPSTREAMS = "".join(
    f'upstreams.{name} = {{ vendor = "openai-compatible", base_url = "http://127.0.0.1:1" }}\n'
    for name in ("east", "west")
)
ALIASES = """
[aliases]
"claude-*" = "east/us.claude-*"
"claude-haiku-*" = "west/small"
claude-haiku-9 = "west/exact"
"*-to-*" = ["east/*+*", "west/*"]
smart = { pool = ["east/a", "west/a"], weights = [3, 1], fallbacks = ["east/b"], overflow = ["west/long"] }
"""


@pytest.fixture
def routing(clean_environment, tmp_path):
    def load(aliases=ALIASES):
        (path := tmp_path / "config.toml").write_text(UPSTREAMS + aliases)
        settings = load_settings(path)
        return Routing(settings, create_upstreams(settings, transport=None))

    return load


def names(route):
    return [f"{target.upstream.name}/{target.model}" for target in route.targets + route.overflow]


@pytest.mark.parametrize(
    ("asked", "targets"),
    [
        ("claude-opus-5", ["east/us.claude-opus-5"]),
        ("Claude_Opus-5", ["east/us.claude-Opus-5"]),
        ("claude-haiku-4", ["west/small"]),
        ("claude-haiku-9", ["west/exact"]),
        (r"a\1-to-*", [r"east/a\1+*", r"west/a\1"]),
        ("west/x-to-y", ["west/x-to-y"]),
        ("smart", ["east/a", "west/a", "east/b", "west/long"]),
    ],
)
def test_an_exact_name_wins_and_then_the_longest_pattern(routing, asked, targets):
    assert names(routing().route(asked, Caller())) == targets


@pytest.mark.parametrize(
    ("models", "asked", "targets"),
    [
        (["smart"], "smart", ["east/a", "west/a", "east/b", "west/long"]),
        (["east/*"], "smart", ["east/a", "east/b"]),
        (["claude-*"], "claude-opus-5", ["east/us.claude-opus-5"]),
        (["claude-opus-5"], "claude-opus-5", ["east/us.claude-opus-5"]),
    ],
)
def test_a_clients_models_choose_among_the_targets(routing, models, asked, targets):
    assert names(routing().route(asked, Caller(models=models))) == targets


@pytest.mark.parametrize(
    ("models", "asked"),
    [(["smart"], "east/a"), (["west/long"], "smart"), (["claude-opus-5"], "claude-opus-6")],
)
def test_a_client_gets_nothing_past_its_models(routing, models, asked):
    with pytest.raises(GatewayError) as refusal:
        routing().route(asked, Caller(models=models))
    assert refusal.value.code == "model_not_allowed"


def test_an_alias_can_come_from_the_environment_as_a_list_or_a_table(routing, clean_environment):
    clean_environment["SSEGATE_ALIASES__FAST"] = "west/a,east/a"
    clean_environment["SSEGATE_ALIASES__SMART__WEIGHTS"] = "1,5"
    assert names(routing().route("fast", Caller())) == ["west/a", "east/a"]
    assert list(routing().route("smart", Caller()).pool.values()) == [1, 5]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('overflow = ["east/a"]', "no target"),
        ('pool = ["east/a", "west/a"], weights = [1]', "1 `weights` for a `pool` of 2"),
        ('pool = ["east/a", "west/a"], weights = [1, -1]', "weights"),
        ('pool = ["east/a", "EAST/a"]', "twice"),
        ('pool = ["east/a"], hedge_after = 2', "second target"),
        ('pool = ["east/a"], overflow = ["south/a"]', "known upstream"),
        ('pool = ["east/a"], fallback = ["west/a"]', "fallbacks"),
    ],
)
def test_a_wrong_alias_is_named_with_its_fault(routing, table, words):
    with pytest.raises(SettingsError, match=rf"aliases\.smart.*{words}"):
        routing(f"aliases.smart = {{ {table} }}")


@pytest.mark.parametrize("slip", ["wset", "wst", "wests", "vest", "Wesz", "sewt"])
def test_a_slip_in_an_upstreams_name_does_not_go_to_the_default(routing, slip):
    with pytest.raises(GatewayError, match="Did you mean 'west/m'") as refusal:
        routing('default_upstream = "east"').route(f"{slip}/m", Caller())
    assert refusal.value.status == 404


@pytest.mark.parametrize(
    ("vendor", "name", "is_served"),
    [
        ("openrouter", "meta-llama/llama-4", True),
        ("anthropic", "hosted_vllm/qwen3", False),
        ("anthropic", "claude-haiku-4-5", True),
        ("anthropic", "cloud/odd/name", True),
        ("gemini", "tunedModels/mine", True),
        ("gemini", "ollama/qwen3", False),
        ("bedrock", "arn:aws:bedrock:us-east-1:1:application-inference-profile/k3", True),
    ],
)
def test_the_default_gets_a_name_with_a_slash_only_if_its_vendor_has_such(routing, vendor, name, is_served):
    cloud = f'upstreams.cloud = {{ vendor = "{vendor}", api_key = "k", base_url = "http://127.0.0.1:1" }}'
    routes = routing(f'{cloud}\ndefault_upstream = "cloud"')
    if is_served:
        assert routes.route(name, Caller()).targets[0].upstream.name == "cloud"
    else:
        with pytest.raises(GatewayError, match="Unknown model"):
            routes.route(name, Caller())


def test_vectors_come_only_from_the_first_targets_model(routing):
    assert names(routing().route("smart", Caller(), for_vectors=True)) == ["east/a", "west/a"]
    with pytest.raises(GatewayError, match="may not use"):
        routing().route("smart", Caller(models=["east/b"]), for_vectors=True)
    alike = routing('aliases.v = { fallbacks = ["east/one", "west/two"], same_model = true }')
    assert names(alike.route("v", Caller(), for_vectors=True)) == ["east/one", "west/two"]


def test_an_issued_key_reaches_only_what_its_client_may_too(routing):
    caller = Caller(models=["east/*"], client_models=["east/b", "west/*"])
    assert names(routing().route("smart", caller)) == ["east/b"]
