import pytest

from app.relay.deadlines import GRACE, Deadline, Deadlines
from app.settings.stream import StreamSettings
from tests.support.clock import SetClock


class Watch:
    """One attempt's deadlines, and the moments at which they expired."""

    def __init__(self, **timeouts):
        settings = StreamSettings(**{"network_timeout": 10, "content_timeout": 25} | timeouts)
        self.clock, self.expired = SetClock(), []
        self.deadlines = Deadlines(settings, Deadline(100, 0), self._expire, self.clock)

    def _expire(self, error):
        self.expired.append((self.clock.now(), error.code))

    def read_at(self, moments, has_output=False):
        for moment in moments:
            self.clock.advance_to(moment)
            self.deadlines.note_read(has_output)

    def outcome(self):
        self.clock.advance_to(1000)
        [expiry] = self.expired
        return expiry


@pytest.mark.parametrize(
    ("reads", "has_output", "expiry"),
    [
        ([], False, (10, "upstream_network_timeout")),
        ([4, 8], True, (18, "upstream_network_timeout")),
        (range(0, 25, 4), False, (25, "upstream_content_timeout")),
        (range(0, 100, 4), True, (100, "upstream_total_timeout")),
    ],
)
def test_each_timeout_counts_from_its_own_moment(reads, has_output, expiry):
    watch = Watch()
    watch.read_at(reads, has_output)
    assert watch.outcome() == expiry


def test_pings_do_not_put_off_the_first_output_timeout():
    watch = Watch(first_output_timeout=5)
    watch.read_at([1, 2, 3, 4])
    assert watch.outcome() == (5, "upstream_first_output_timeout")


def test_the_first_output_timeout_is_gone_after_output():
    watch = Watch(first_output_timeout=5)
    watch.read_at([4], has_output=True)
    assert watch.outcome() == (14, "upstream_network_timeout")


def test_a_wait_for_the_client_is_not_the_upstreams_silence():
    watch = Watch()
    watch.read_at([2], has_output=True)
    watch.deadlines.pause()
    watch.clock.advance_to(50)
    watch.deadlines.resume()
    watch.read_at([51], has_output=True)
    assert (watch.deadlines.network_silence, watch.deadlines.content_silence) == (2, 2)
    assert watch.outcome() == (61, "upstream_network_timeout")


def test_a_wait_for_the_client_counts_towards_the_total():
    watch = Watch()
    watch.deadlines.pause()
    assert watch.outcome() == (100, "upstream_total_timeout")


@pytest.mark.parametrize(("is_reopened", "moment"), [(False, 3 + GRACE), (True, 13)])
def test_what_follows_a_finish_gets_a_short_wait_unless_the_answer_reopens(is_reopened, moment):
    watch = Watch()
    watch.read_at([3], has_output=True)
    watch.deadlines.note_settled(True)
    watch.deadlines.note_settled(not is_reopened)
    assert watch.outcome()[0] == moment


def test_closing_leaves_no_timer_and_counts_the_last_silence():
    watch = Watch()
    watch.read_at([1], has_output=True)
    watch.read_at([3])
    watch.clock.advance_to(9)
    watch.deadlines.close()
    assert not watch.clock.timers
    assert (watch.deadlines.network_silence, watch.deadlines.content_silence) == (6, 8)
