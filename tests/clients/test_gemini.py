"""Gemini CLI and Google's Python SDK."""

import pytest
from google.genai import errors

from tests.clients.conftest import KEY
from tests.clients.gemini_cli import run_gemini_cli
from tests.clients.protocols import PROTOCOLS, Chat, ClaudeOnBedrock
from tests.clients.test_clients import ANSWER, CITIES, IDLE_LIMIT, SILENCE, WORDS
from tests.clients.test_messages import cut_short
from tests.clients.vendors import Anthropic, Gemini
from tests.support.gemini import sdk_client

on_three_vendors = pytest.mark.parametrize(
    "vendor", [Anthropic(), Chat(), Gemini()], ids=lambda vendor: vendor.name
)


# On Bedrock, only a client of the Messages API gets Claude's own stream.
@pytest.fixture(
    params=[each for each in PROTOCOLS if each is not ClaudeOnBedrock], ids=lambda each: each.__name__
)
def vendor(request):
    return request.param()


@pytest.fixture
def gemini_cli(environment, gateway, vendor, outside, tmp_path):
    def run(suffix=""):
        return run_gemini_cli(
            environment, gateway.url, KEY, f"{vendor.name}{suffix}/{vendor.model}", tmp_path
        )

    yield run
    strays, outside.requests = outside.requests, []
    assert not [stray.path for stray in strays], "The client reached for another host."


@on_three_vendors
def test_gemini_cli_reads_edits_and_runs_a_command(gemini_cli, vendor, upstream, tmp_path):
    (note := tmp_path / "note.txt").write_text("Rain in Oslo\n")
    edit = {"file_path": str(note), "instruction": "Mend it.", "old_string": "Rain", "new_string": "Snow"}
    upstream.play(*vendor.calls([("read_file", {"file_path": str(note)})]))
    upstream.play(*vendor.calls([("replace", edit)]))
    upstream.play(*vendor.calls([("run_shell_command", {"command": "tr a-z A-Z < note.txt"})]))
    first, *rest = vendor.says(*WORDS)
    upstream.play(first, 1, *rest)  # Time for keepalives and heartbeats.
    done = gemini_cli()
    assert (done.returncode, len(upstream.requests)) == (0, 4), done.stderr
    assert done.stdout.rstrip().endswith(ANSWER)
    assert note.read_text() == "Snow in Oslo\n"
    _, read, _, ran = (request.body.decode() for request in upstream.requests)
    assert "Rain in Oslo" in read and "SNOW IN OSLO" in ran
    assert not vendor.signature or ran.count(vendor.signature) == 3


@pytest.mark.parametrize("vendor", [Anthropic()], ids=["anthropic"])
def test_gemini_cli_can_save_a_long_output_under_its_calls_id(gemini_cli, vendor, upstream):
    upstream.play(*vendor.calls([("run_shell_command", {"command": "seq 40000"})], state_bytes=4000))
    upstream.play(*vendor.says("Done."))
    done = gemini_cli()
    assert done.returncode == 0, done.stderr
    last = upstream.requests[-1].body.decode()
    assert "39999" in last and "ENAMETOOLONG" not in last and vendor.signature in last


def test_gemini_cli_chooses_its_own_models_and_a_wildcard_alias_serves_them(
    environment, gateway, upstream, tmp_path
):
    """It first asks one model, for an answer in JSON, which other one is to answer."""
    upstream.play(*Anthropic().says('{"complexity_reasoning": "Easy.", "complexity_score": 1}'))
    upstream.play(*Anthropic().says(*WORDS))
    done = run_gemini_cli(environment, gateway.url, KEY, None, tmp_path)
    assert (done.returncode, done.stdout.strip()) == (0, ANSWER), done.stderr
    routing, _ = upstream.requests
    assert Anthropic().schema(routing.json)["properties"]["complexity_reasoning"]["type"] == "string"


@on_three_vendors
@pytest.mark.parametrize("pause", [0, 0.1], ids=["at once", "later"])
def test_gemini_cli_never_succeeds_on_a_cut_answer(gemini_cli, vendor, upstream, pause):
    """After a tool's result, it would take an answer without a finish for a whole one."""
    *before, cut = cut_short(vendor)
    upstream.play(*vendor.calls([("run_shell_command", {"command": "true"})]))
    upstream.play(*before, pause, cut)
    done = gemini_cli("-mute")
    assert done.returncode != 0
    assert len(upstream.requests) > 2 and b"run_shell_command" in upstream.requests[-1].body, done.stderr


@on_three_vendors
def test_gemini_cli_asks_again_after_a_cut(gemini_cli, vendor, upstream):
    *before, cut = cut_short(vendor)
    upstream.play(*before, 0.3, cut)
    upstream.play(*vendor.says(*WORDS))
    done = gemini_cli("-mute")
    assert (done.returncode, len(upstream.requests)) == (0, 2), done.stderr
    assert done.stdout.rstrip().endswith(ANSWER)


@pytest.mark.parametrize("suffix", ["", "-comments"], ids=["heartbeats", "keepalives"])
def test_the_sdk_keeps_a_chat_with_tools_over_a_silence(gateway, vendor, upstream, suffix):
    asked = []

    def get_weather(city: str) -> str:
        asked.append(city)
        return f"Sunny in {city}"

    *start, last = vendor.calls([("get_weather", {"city": city}) for city in CITIES])
    first, *rest = vendor.says(*WORDS)
    is_long = type(vendor) is Anthropic  # Longer than the client would wait for a byte.
    upstream.play(*start[:1], SILENCE if is_long else 0.5, *start[1:], last)
    upstream.play(first, 0.5, *rest)
    upstream.play(*vendor.says("Rain."))
    client = sdk_client(gateway.url, KEY, IDLE_LIMIT)
    chat = client.chats.create(model=f"{vendor.name}{suffix}/{vendor.model}", config={"tools": [get_weather]})
    said = "".join(each.text or "" for each in chat.send_message_stream("Today?") if not each.function_calls)
    assert (asked, said.endswith(ANSWER)) == (CITIES, True)
    assert chat.send_message("Tomorrow?").text == "Rain."
    # The SDK sends Google's signature back in the URL-safe alphabet.
    history = upstream.requests[-1].body.decode().replace("-", "+").replace("_", "/")
    kept = [
        "Today?",
        "Sunny in Oslo",
        "Sunny in Rome",
        WORDS[-1],
        "Tomorrow?",
        *filter(None, [vendor.signature]),
    ]
    assert [history.count(text) for text in kept] == [1] * len(kept)


def test_the_sdk_raises_on_a_cut_answer(gateway, vendor, upstream):
    upstream.play(*cut_short(vendor))
    client, said = sdk_client(gateway.url, KEY), []
    with pytest.raises(errors.ServerError, match="upstream_truncated"):
        for response in client.models.generate_content_stream(
            model=f"{vendor.name}/{vendor.model}", contents="Hi"
        ):
            said.append(response.text)
    assert "".join(said) == "".join(WORDS[:-1])
