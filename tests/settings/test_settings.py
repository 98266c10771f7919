import re
from pathlib import Path

import pytest

from adapters.catalog.model_rules import ModelOverride
from adapters.catalog.options import Options
from app.settings.base import SettingsError
from app.settings.root import Settings
from app.settings.spelling import all_paths

ROOT = Path(__file__).parents[2]
SECRET = "sk-Abcdefghijklmnopqrstuvwxyz0123"
CLAUDE = '[upstreams.my-claude]\nvendor = "anthropic"\n'


def test_the_example_loads_and_shows_the_defaults(load):
    example = (ROOT / "config.example.toml").read_text()
    settings, defaults = load(example, ANTHROPIC_API_KEY="b"), Settings()
    assert list(settings.upstreams) == ["anthropic", "local"]
    assert settings.model_dump(include={"server", "stream"}) == defaults.model_dump(
        include={"server", "stream"}
    )
    whole = load(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", example), OPENAI_API_KEY="a", SUPPORT_BOT_KEY="c")
    assert list(whole.clients) == ["support-bot"] and whole.capture.folder.name == "captures"


def test_the_docs_name_every_setting():
    pages = {name: (ROOT / "docs" / f"{name}.md").read_text() for name in ("configuration", "vendors")}
    of_vendors = Options.model_fields.keys() | ModelOverride.model_fields.keys()
    for path in all_paths(Settings):
        name = next(name for name in reversed(path) if name != "NAME")
        is_of_vendors = path[0] == "upstreams" and name in of_vendors
        assert re.search(rf"[`\[]{name}[`\]]", pages["vendors" if is_of_vendors else "configuration"]), path


def test_files_as_people_save_and_type_them(load, tmp_path):
    (tmp_path / "key").write_bytes(f"\ufeff{SECRET}\r\n\r\n".encode())
    settings = load('\ufeff[Upstreams.claude]\r\n\r\nVendor = "Anthropic"\r\napi-key-file = "key"\r\n')
    upstream = settings.upstreams["claude"]
    assert (upstream.vendor, upstream.api_key.get_secret_value()) == ("anthropic", SECRET)


def test_the_environment_goes_over_the_file(load):
    settings = load(
        f'[server]\nport = 1\nworkers = 2\n{CLAUDE}api_key_env = "UNSET"',
        SSEGATE_SERVER__PORT="9000",
        SSEGATE_SERVER__CLIENT_KEYS="a, b",
        SSEGATE_UPSTREAMS__MY_CLAUDE__API_KEY=SECRET,
        SSEGATE_UPSTREAMS__MY_CLAUDE__STREAM__RETRIES="3",
        SSEGATE_STREAM__NETWORK_TIMEOUT="0.5",
        SSEGATE_ALIASES__SMART="MY_CLAUDE/a,my-claude/b",
    )
    assert (settings.server.port, settings.server.workers, len(settings.server.client_keys)) == (9000, 2, 2)
    [(name, upstream)] = settings.upstreams.items()
    assert (name, upstream.api_key.get_secret_value(), settings.default_upstream) == (
        "my-claude",
        SECRET,
        name,
    )
    stream = upstream.stream.over(settings.stream)
    assert (stream.retries, stream.network_timeout, len(settings.aliases["smart"].targets)) == (3, 0.5, 2)


def test_the_variables_that_kubernetes_sets_are_let_be(load):
    address = "tcp://127.0.0.1:1"
    settings = load(SSEGATE_PORT=address, SSEGATE_SERVER_PORT=address, SSEGATE_SERVICE_HOST="127.0.0.1")
    assert settings.server.port == 8080


def test_with_no_upstream_each_usual_key_gives_one_beside_the_demo(load):
    assert (load().upstreams, load().has_demo, load().default_upstream) == ({}, True, None)
    one = load(OPENAI_API_KEY="a", OPENAI_BASE_URL="http://127.0.0.1:8080/v1")
    assert (list(one.upstreams), one.has_demo, one.default_upstream) == (["openai"], True, "openai")
    assert one.upstreams["openai"].adapter().endpoint.base_url == "https://api.openai.com/v1"
    two = load(ANTHROPIC_API_KEY="b")
    assert (sorted(two.upstreams), two.default_upstream) == (["anthropic", "openai"], None)
    assert not load(CLAUDE).has_demo


@pytest.mark.parametrize(
    ("content", "variables", "says"),
    [
        ("[server]\nprot = 1", {}, "server.prot: unknown setting. Did you mean `port`?"),
        ("port = 1", {}, "It belongs under [server]."),
        ("[server]\nport = 1\nPort = 2", {}, "there twice"),
        ("[stream]\nnetwork_timeout = 0", {}, "stream.network_timeout: Input should be greater than 0"),
        (
            '[upstreams.a]\nvendor = "antropic"',
            {},
            "upstreams.a.vendor: unknown vendor. Did you mean `anthropic`?",
        ),
        (CLAUDE, {}, "Export ANTHROPIC_API_KEY"),
        (CLAUDE + 'api_key_env = "MY_KEY"', {}, "the variable MY_KEY, which is not set"),
        (CLAUDE + f'api_key_env = "{SECRET}"', {}, "It takes a name, not the key."),
        (CLAUDE + f'api_key_file = "{SECRET}"', {}, "cannot be read"),
        (CLAUDE + f'api_key = ["{SECRET}"]', {}, "upstreams.my-claude.api_key"),
        (CLAUDE + f"api_key = {SECRET}", {}, "is not valid TOML"),
        (CLAUDE + f'base_url = "https://me:{SECRET}@host"', {}, "may not hold a user or password"),
        (CLAUDE + 'base_url = "localhost:8000"', {}, "http:// or https://"),
        (CLAUDE + 'api_key = "k"\n[aliases]\nx = "my-claud/m"', {}, "Did you mean `my-claude`?"),
        (CLAUDE + 'api_key = "${MY_KEY}"', {}, "variables are not expanded"),
        ("[server]\nport = true", {}, "server.port: it takes a number"),
        ('[aliases]\ngpt-4.1 = "a/m"', {}, "holds a dot in quotes"),
        ('[upstreams.llama.cpp]\nvendor = "llama.cpp"', {}, "holds a dot in quotes"),
        ('[capture]\nfolder = "config.toml"', {}, "capture.folder: it names a file"),
        ('default_upstream = "nobody"', {}, "no such upstream"),
        ("port = 1".encode("utf-16"), {}, "is not UTF-8"),
        ("", {"SSEGATE_SERVER_PORT": "1"}, "Did you mean SSEGATE_SERVER__PORT?"),
        ("", {"SSEGATE_UPSTREAMS__A__APIKEY": SECRET}, "Did you mean SSEGATE_UPSTREAMS__A__API_KEY?"),
        ("", {"SSEGATE_SERVER__PORT": SECRET}, "server.port"),
    ],
)
def test_a_mistake_names_the_setting_and_the_fix_and_never_a_key(load, content, variables, says):
    with pytest.raises(SettingsError) as mistake:
        load(content, **variables)
    assert says in str(mistake.value) and SECRET not in str(mistake.value)
