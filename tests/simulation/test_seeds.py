from collections import Counter

import pytest

from tests.simulation.seeds import run

SEEDS_PER_TEST = 1000
# A simulation in which these never happen proves nothing about them.
WANTED = {
    "whole",
    "failed",
    "retry",
    "hedge",
    "mend",
    "continuation",
    "upstream_overtaken",
    "hedge_cancelled",
}
WANTED |= {f"upstream_{name}_timeout" for name in ("network", "content", "first_output", "total")}
WANTED |= {"client_closed", "gateway_shutting_down", "upstream_leaked_call", "leaked_call", "large"}


@pytest.mark.parametrize("first", range(0, 4000, SEEDS_PER_TEST))
def test_the_promise_holds(first):
    happenings = sum(map(run, range(first, first + SEEDS_PER_TEST)), Counter())
    assert happenings.keys() >= WANTED


def test_a_seed_always_gives_the_same_run():
    assert [run(seed) for seed in range(100)] == [run(seed) for seed in reversed(range(100))][::-1]


@pytest.mark.parametrize("seed", [89038, 151307])
def test_a_client_that_leaves_as_its_attempt_ends_is_freed(seed):
    assert run(seed)["client_closed"]
