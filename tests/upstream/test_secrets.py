import pytest

from app.secrets import Secrets

KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyzABC"


@pytest.mark.parametrize("kept", range(1, len(KEY)))
def test_a_cut_within_a_key_leaves_none_of_it(kept):
    assert Secrets([KEY]).redact(f"Wrong key: {KEY}.", len("Wrong key: ") + kept) == "Wrong key: [redacted]"
