"""What must hold for a valid stream of any protocol."""

import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from adapters.deltas import Text
from tests.support.offline import pipeline_for, read

# Words that have fooled parsers, among any other text.
TRAPS = ["}\n\n", "data: ", "[DONE]", "\r\n", "\u2028", "\x85", "你", "🌍", '"', "\\", "{", "]", "\ufeff"]
words = st.lists(st.sampled_from(TRAPS) | st.text(min_size=1, max_size=6), min_size=1, max_size=6)


def check_protocol(vendor, stream_of):
    """`stream_of(words)` is a valid stream whose text is those words."""

    @given(words, st.data())
    def check(words, data):
        body = stream_of(words)
        whole = read(vendor, body)
        assert (whole.text, whole.code, whole.repairs) == ("".join(words), None, {})
        assert read(vendor, body, strict=True) == whole

        offsets = st.integers(0, len(body))
        assert read(vendor, body, data.draw(st.lists(offsets))) == whole
        assert read(vendor, body, range(len(body))) == whole

        short = read(vendor, body[: data.draw(offsets)], is_clean=data.draw(st.booleans()))
        if short.error:
            assert (short.code, short.finish) == ("upstream_truncated", None)
            assert whole.text.startswith(short.text)
        else:
            assert (short.text, short.calls, short.finish) == (whole.text, whole.calls, whole.finish)

    check()
    _check_memory(vendor, stream_of)


def _check_memory(vendor, stream_of):
    """Text that was handed on is not kept."""
    body, taken, held = stream_of([f"{number:100}" for number in range(600)]), 0, []
    pipeline = pipeline_for(vendor)
    tracemalloc.start()
    try:
        for at in range(0, len(body), 1000):
            pipeline.feed(body[at : at + 1000])
            taken += sum(isinstance(delta, Text) for delta in pipeline.take())
            if 100 < taken < 500:
                held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[-1] - held[0] < 20_000  # The text between the two is twice that.
