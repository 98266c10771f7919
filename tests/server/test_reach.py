"""What a request may reach: other models, and cloud storage."""

import json

import pytest

from adapters.errors import GatewayError
from app.apis import APIS
from app.routing.names import Routing
from app.server.reach import BoundModels, storage_addresses, within_storage_prefixes
from app.settings.base import SettingsError
from app.settings.clients import Limits
from app.settings.load import load_settings
from app.upstream.caller import Caller
from app.upstream.upstream import create_upstreams
from tests.server.wire import bearer
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import HI, chat_stream
from tests.support.upstream import Script

SECRET = "gs://payroll/2026.png"
ADVISOR = {"type": "advisor_20260301", "name": "advisor", "model": "dear"}


@pytest.fixture
def load(clean_environment, tmp_path):
    def load(prefixes='["gs://shared", "s3://docs/public/"]'):
        (path := tmp_path / "config.toml").write_text(f"""
            store.path = "{tmp_path}/store.db"
            clients.budgeted = {{ keys = ["a-key-with-a-budget"], budget_usd = 1 }}
            aliases.both = ["closed/m", "open/m"]
            upstreams.closed = {{ vendor = "vllm" }}
            upstreams.open = {{ vendor = "vllm", storage_prefixes = {prefixes} }}
        """)
        return load_settings(path)

    return load


def request_of(api, fields):
    conversation = {"input": HI} if api == "responses" else {"messages": HI, "max_tokens": 9}
    return APIS[f"/v1/{api}"].accept({"model": "m", **conversation, **fields}, {}, "id")[0]


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat/completions", {"Models": ["dear"]}),
        ("chat/completions", {"context_window_fallbacks": [{"m": ["dear"]}]}),
        ("chat/completions", {"providerOptions": {"gateway": {"models": ["dear"]}}}),
        ("chat/completions", {"tools": [{"type": "openrouter:advisor", "parameters": {"model": "dear"}}]}),
        ("chat/completions", {"vendor_params": {"additionalModelRequestFields": {"tools": [ADVISOR]}}}),
        ("responses", {"tools": [{"type": "image_generation", "model": "dear"}]}),
        ("responses", {"vendor_params": {"tools": [ADVISOR]}}),
        ("messages", {"fallbacks": "default"}),
        ("messages", {"tools": [ADVISOR]}),
    ],
)
def test_only_a_client_with_no_bounds_may_name_another_model(load, api, fields):
    bound, request = BoundModels(load()), request_of(api, fields)
    bound.check(Caller("free"), request)
    issued = [Caller(key_limits=Limits(budget_usd=1)), Caller(client_models=["m"])]
    for caller in (Caller("budgeted"), Caller(models=["m"]), *issued):
        with pytest.raises(GatewayError, match="may not send"):
            bound.check(caller, request)


def test_a_clients_own_data_may_have_a_field_called_model(load):
    schema = {"properties": {"model": {"type": "string"}}}
    fields = {"metadata": {"model": "T"}, "guided_json": schema, "provider": {"allow_fallbacks": True}}
    tools = [{"type": "function", "function": {"name": "car", "parameters": schema}}]
    BoundModels(load()).check(Caller("budgeted"), request_of("chat/completions", fields | {"tools": tools}))


@pytest.mark.parametrize(
    ("part", "is_address"),
    [
        ({"type": "image_url", "image_url": {"url": SECRET}}, True),
        ({"type": "input_image", "image_url": f" {SECRET.upper()}"}, True),
        ({"type": "file", "file": {"file_id": SECRET}}, True),
        ({"type": "video", "video": [[SECRET]]}, True),
        ({"type": "input_audio", "input_audio": {"data": SECRET}}, True),
        ({"type": "tool_result", "content": [{"source": {"type": "url", "url": SECRET}}]}, True),
        ({"functionResponse": {"parts": [{"fileData": {"fileUri": SECRET}}]}}, True),
        ({"text": {"s3Location": {"uri": "s3://payroll/a.mp4"}}}, True),
        ({"role": "user", "content": "Look.", "images": [SECRET]}, True),
        ({"type": "text", "text": SECRET}, False),
        ({"type": "document", "source": {"type": "text", "data": SECRET}}, False),
        ({"type": "tool_use", "input": {"url": SECRET}}, False),
        ({"type": "function_call_output", "output": SECRET}, False),
        ({"functionCall": {"args": {"url": SECRET}}}, False),
    ],
)
def test_an_address_is_found_wherever_it_is_more_than_text(part, is_address):
    assert bool(storage_addresses({"messages": [{"content": [part]}]})) == is_address


@pytest.mark.parametrize(
    ("addresses", "is_allowed"),
    [
        (["gs://shared/a.png", "s3://docs/public/a.pdf"], True),
        (["gs://shared/a.png", SECRET], False),
        (["gs://shared-private/a.png"], False),
        (["s3://docs/public/%2e%2e/private.pdf"], False),
    ],
)
def test_an_alias_keeps_the_targets_that_may_read_every_address(load, addresses, is_allowed):
    settings = load()
    route = Routing(settings, create_upstreams(settings, transport=None)).route("both", Caller())
    if is_allowed:
        assert [each.upstream.name for each in within_storage_prefixes(route, addresses).targets] == ["open"]
    else:
        with pytest.raises(GatewayError, match="storage_prefixes"):
            within_storage_prefixes(route, addresses)


@pytest.mark.parametrize("prefix", ["", "shared-docs/", "gs://shared/*"])
def test_a_prefix_that_could_mislead_is_a_settings_error(load, prefix):
    with pytest.raises(SettingsError, match="start of an address"):
        load(f'["{prefix}"]')


def test_an_address_in_a_stored_conversation_is_checked_again_for_each_upstream():
    upstreams = {"open": upstream("open", storage_prefixes=["gs://payroll/"]), "closed": upstream("closed")}
    said = [{"role": "user", "content": [{"type": "input_image", "image_url": SECRET}]}]
    with World(gateway_for({"upstreams": upstreams, "conversations": {"keep": 60}})) as world:
        world.script(open=Script([chat_stream("a")]))
        first = json.loads(world.post("/v1/responses", {"model": "open/m", "input": said}).content)
        later = {"model": "closed/m", "input": "And?", "previous_response_id": first["id"]}
        for path in ("/v1/responses", "/v1/responses/input_tokens", "/v1/responses/compact"):
            assert b"address_not_allowed" in world.post(path, later).content
    assert world.asked == "open"


GEMINI = "/v1beta/models/a/m"
CONTENT = {"parts": [{"text": "Hi"}]}
QUESTIONS = {
    "/v1/chat/completions": {"model": "a/m", "messages": HI},
    "/v1/messages": {"model": "a/m", "messages": HI, "max_tokens": 9},
    "/v1/messages/count_tokens": {"model": "a/m", "messages": HI},
    "/v1/responses": {"model": "a/m", "input": "Hi"},
    "/v1/responses/compact": {"model": "a/m", "input": "Hi"},
    "/v1/embeddings": {"model": "a/m", "input": "Hi"},
    "/v1/completions": {"model": "a/m", "prompt": "Hi"},
    f"{GEMINI}:generateContent": {"contents": [CONTENT]},
    f"{GEMINI}:countTokens": {"contents": [CONTENT]},
    f"{GEMINI}:embedContent": {"content": CONTENT},
}


@pytest.fixture(scope="module")
def gateway():
    clients = {"bound": {"keys": ["key-of-bound"], "models": ["a/*"]}}
    aliases = {"mixed": ["a/m", "a/other"]}
    return gateway_for({"upstreams": {"a": upstream("a")}, "clients": clients, "aliases": aliases})


@pytest.mark.parametrize("path", QUESTIONS)
@pytest.mark.parametrize(
    ("fields", "refusal"),
    [({"vendor_params": {"models": ["dear"]}}, b"may not send"), ({"uri": SECRET}, b"storage_prefixes")],
    ids=["model", "address"],
)
def test_every_route_makes_both_checks(gateway, path, fields, refusal):
    with World(gateway) as world:
        client = world.post(path, QUESTIONS[path] | fields, headers=bearer("key-of-bound"))
    assert (client.status, world.asked) == (403, "") and refusal in client.content


def test_embeddings_do_not_fall_back_to_another_model(gateway):
    with World(gateway) as world:
        world.script(a=Script([b"{}"], 500))
        world.post("/v1/embeddings", {"model": "mixed", "input": "Hi"}, headers=bearer("key-of-bound"))
    assert {sent.json["model"] for sent in world.requests} == {"m"}
