"""Aliases within aliases, weights of 0, and a gateway that offers aliases alone."""

import json

import httpx
import pytest

from adapters.errors import GatewayError
from app.settings.base import SettingsError
from app.upstream.caller import Caller
from tests.routing.test_names import names, routing  # noqa: F401
from tests.server.wire import ask, bearer, upstream_table
from tests.support.gateway import Gateway
from tests.support.samples import chat_stream
from tests.support.upstream import Script

NESTED = """
[aliases]
"claude-*" = "east/us.claude-*"
"east/*" = "east/*"
"sonnet-*" = "claude-sonnet-*"
second = ["west/b", "west/c"]
same = "smart"
later = ["east/z", "smart", "claude-9"]
mixed = { pool = ["smart", "second"], weights = [4, 2], fallbacks = ["east/last"] }
drained = { pool = ["east/a", "second"], weights = [1, 0] }
[aliases.smart]
pool = ["east/a", "west/a", "west/canary"]
weights = [3, 1, 0]
fallbacks = ["second", "east/a"]
overflow = ["west/long"]
defaults = { temperature = 0.5 }
"""
SMART = ["east/a", "west/a", "west/b", "west/c"]


@pytest.fixture
def route(routing):  # noqa: F811
    return lambda aliases, name, **caller: routing(aliases).route(name, Caller(**caller))


@pytest.mark.parametrize(
    ("asked", "targets"),
    [
        ("smart", [*SMART, "west/long"]),
        ("later", ["east/z", *SMART, "east/us.claude-9", "west/long"]),
        ("mixed", [*SMART, "east/last", "west/long"]),
        ("drained", ["east/a"]),
        ("sonnet-5", ["east/us.claude-sonnet-5"]),
        ("east/m", ["east/m"]),
    ],
)
def test_an_alias_stands_for_its_targets(route, asked, targets):
    assert names(route(NESTED, asked)) == targets


def test_an_alias_in_front_keeps_its_pool_and_its_defaults(route):
    same = route(NESTED, "same")
    assert (list(same.pool.values()), same.defaults) == ([0.75, 0.25], {"temperature": 0.5})
    assert list(route(NESTED, "mixed").pool.values()) == [3, 1, 2]
    assert route(NESTED, "later").defaults == {}
    own = NESTED + '[aliases.cold]\npool = ["smart"]\ndefaults = { temperature = 0 }'
    assert route(own, "cold").defaults == {"temperature": 0}


@pytest.mark.parametrize(
    ("aliases", "words"),
    [
        ('a = "b"\nb = ["east/m", "A"]', "aliases.a: it leads back to itself: a -> b -> a"),
        ('a = "a"', "leads back"),
        ('"a-*" = "b-*"\n"b-*" = "a-*"', "leads back"),
        ("".join(f'a{n} = "a{n + 1}"\n' for n in range(2000)), "more than 16 deep"),
        ('"*" = "east/*"\na = "eastt/m"', "Did you mean `east`"),
        ('a = { pool = ["east/m"], weights = [0] }', "all its `weights` are 0"),
        ('a = { pool = ["east/m"], defaults = { stream = true } }', "`stream` cannot have a default"),
        ('a = { pool = ["east/m"], defaults = { temperature = "warm" } }', "temperature"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named(route, aliases, words):
    with pytest.raises(SettingsError, match=words):
        route(f"[aliases]\n{aliases}", "a")


def test_with_aliases_only_nothing_else_can_be_asked_for(route):
    only = f'aliases_only = true\ndefault_upstream = "west"\n{NESTED}'
    for name in ("west/a", "a"):
        with pytest.raises(GatewayError, match="Name one as: second, same"):
            route(only, name)
    assert names(route(only, "second", models=["sec*"])) == ["west/b", "west/c"]
    for settings, name in ((only, "smart"), (NESTED, "second")):
        with pytest.raises(GatewayError, match="may not use"):
            route(settings, name, models=["sec*"])


@pytest.mark.parametrize(
    ("mode", "everything"),
    [("", ["smart", "main/us.claude-1", "main/gpt"]), ("aliases_only = true", ["smart", "claude-1"])],
)
def test_a_wildcard_lists_the_models_behind_it(upstream, mode, everything):
    upstream.respond = lambda _: Script(
        [json.dumps({"data": [{"id": "us.claude-1"}, {"id": "gpt"}]}).encode()]
    )
    config = f"""{mode}
        aliases = {{ smart = "main/gpt", "claude-*" = "main/us.claude-*" }}
        clients = {{ all = {{ keys = ["all"] }}, some = {{ keys = ["some"], models = ["claude-*"] }} }}
    """
    with Gateway(config + upstream_table("main", upstream.url)) as gateway:
        pages = (httpx.get(f"{gateway.url}/v1/models", headers=bearer(key)).json() for key in ("all", "some"))
        assert [[model["id"] for model in page["data"]] for page in pages] == [everything, ["claude-1"]]


def test_two_clients_with_one_key_are_both_named(route):
    with pytest.raises(SettingsError, match=r"clients\.one and clients\.two have the same key"):
        route('clients = { one = { keys = ["k"] }, two = { keys = ["k"] } }', "m")


def test_an_aliases_defaults_go_upstream(upstream):
    upstream.play(chat_stream(["Hi"]))
    config = 'aliases.warm = { pool = ["main/m"], defaults = { temperature = 0.25, seed = 1 } }\n'
    with Gateway(config + upstream_table("main", upstream.url)) as gateway:
        assert ask(gateway, "warm", seed=2).status_code == 200
    sent = json.loads(upstream.requests[0].body)
    assert (sent["temperature"], sent["seed"]) == (0.25, 2)
