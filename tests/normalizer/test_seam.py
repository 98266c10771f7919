import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.errors import GatewayError
from app.stages.continuation import Seam

BEGUN = "The quick brown fox"


def joined(pieces, echo, prefill=BEGUN, whitespace=""):
    seam = Seam(prefill, echo, prefill + whitespace)
    return "".join(map(seam.new_text, pieces)) + seam.close()


@given(st.sampled_from(["always", "maybe"]), st.text(max_size=8), st.lists(st.integers(0, 30)))
def test_an_echo_is_removed_however_it_is_cut(echo, rest, cuts):
    reply, cuts = BEGUN + rest, sorted(cuts)
    pieces = [reply[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert joined(pieces, echo) == rest


@pytest.mark.parametrize(
    ("echo", "pieces"), [("never", [BEGUN, "!"]), ("maybe", ["Th", "en it ran"]), ("maybe", ["The"])]
)
def test_new_text_that_begins_like_the_prefill_is_kept(echo, pieces):
    assert joined(pieces, echo) == "".join(pieces)


@pytest.mark.parametrize(
    ("sent", "pieces", "new"),
    [(" ", [" jumps"], "jumps"), ("\n\n", ["\n", "\n\nA"], "\nA"), (" ", [",", " and"], ", and")],
)
def test_whitespace_that_the_client_has_is_not_sent_again(sent, pieces, new):
    assert joined(pieces, "never", whitespace=sent) == new


@pytest.mark.parametrize(
    ("echo", "prefill", "reply"),
    [
        ("always", BEGUN, " jumps"),
        ("always", BEGUN, "The quick"),
        ("maybe", BEGUN, "The quick brown dog"),  # It has begun again, with another answer.
        ("maybe", "ha", "haha"),  # There is no telling whether this is an echo.
    ],
)
def test_a_reply_that_does_not_fit_is_an_error(echo, prefill, reply):
    with pytest.raises(GatewayError):
        joined([reply], echo, prefill)
