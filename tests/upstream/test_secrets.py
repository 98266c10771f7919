import pytest

from app.secrets import Secrets
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import typed
from tests.support.upstream import Script

KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyzABC"


@pytest.mark.parametrize("kept", range(1, len(KEY)))
def test_a_cut_within_a_key_leaves_none_of_it(kept):
    assert Secrets([KEY]).redact(f"Wrong key: {KEY}.", len("Wrong key: ") + kept) == "Wrong key: [redacted]"


MIXED = "sk-AbCdEf0123456789GhIjKlMnOpQrStUv"


@pytest.mark.parametrize(
    "script",
    [
        Script([b"not gzip"], headers={"content-encoding": MIXED}),
        Script([typed("response.completed", response={"status": MIXED})]),
    ],
    ids=["encoding", "status"],
)
def test_an_error_does_not_show_a_key_in_lower_case(script):
    with World(gateway_for({"upstreams": {"a": upstream("a", "openai-responses", api_key=MIXED)}})) as world:
        world.script(a=script)
        shown = world.ask("a/m").content.decode()
    assert "[redacted]" in shown and MIXED.lower() not in shown.lower()
