"""`max_repetition`."""

import pytest

from tests.open_models.writing import answer, whole

LOOPS = "upstream_repetition"


def passage(length):
    return "".join(f"Line {number} of {number**2}. " for number in range(length))[: length - 1] + "¶"


def in_pieces(text):
    return [text[at : at + 97] for at in range(0, len(text), 97)]


@pytest.mark.parametrize("cut", [whole, in_pieces])
@pytest.mark.parametrize("period", [1, 2, 7, 8, 49, 50, 125, 343, 344, 2000])
def test_a_loop_is_found_once_it_has_both_the_length_and_eight_repeats(period, cut):
    length = max(1000, 8 * period)
    loop = (passage(period) * length)[-length:]
    assert answer("So§" + loop, cut=cut, max_repetition=1000).code == LOOPS
    assert answer("So§" + loop[1:], cut=cut, max_repetition=1000).finish == "stop"


def test_a_longer_period_or_a_drifting_one_is_let_be_and_so_is_any_loop_by_default():
    assert not answer(passage(2001) * 20, cut=whole, max_repetition=1000).code
    assert not answer("".join(f"| {n} | 0 | 0 |\n" for n in range(999)), cut=whole, max_repetition=100).code
    assert not answer("again " * 9999, cut=whole).code


@pytest.mark.parametrize("hold", ["nothing", "calls"])
def test_a_loop_is_ended_early_in_reasoning_in_arguments_and_in_held_markup(hold):
    loop = "again " * 2000
    for written in (
        {"reasoning": loop},
        {"calls": [("save", f'{{"text": "{loop}"}}')]},
        {"text": f"<function=save><parameter=text>{loop}</parameter></function>"},
    ):
        got = answer(**written, cut=in_pieces, max_repetition=1000, hold=hold)
        assert (got.code, got.error.blames_model) == (LOOPS, True)
        assert len(got.text + got.reasoning + str(got.calls)) < 1400


def test_calls_that_are_alike_are_no_loop():
    assert not answer(calls=[("save", '{"text": "again"}')] * 20, cut=whole, max_repetition=200).code
