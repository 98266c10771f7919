import pytest

from app.secrets import Secrets
from tests.simulation.world import World, gateway_for, upstream
from tests.support.upstream import Script

KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyzABC"


@pytest.mark.parametrize("kept", range(1, len(KEY)))
def test_a_cut_within_a_key_leaves_none_of_it(kept):
    assert Secrets([KEY]).redact(f"Wrong key: {KEY}.", len("Wrong key: ") + kept) == "Wrong key: [redacted]"


def test_a_key_that_is_echoed_as_the_content_encoding_is_not_quoted_in_lower_case():
    with World(gateway_for({"upstreams": {"a": upstream("a", api_key=KEY[::-1])}})) as world:
        world.script(a=Script([b"not gzip"], headers={"content-encoding": KEY[::-1]}))
        assert b"Content-Encoding '[redacted]'" in world.ask("a/m").content
