from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.sliders.fluency import Baseline, fluent_limits, repetition

PROSE, LOOP, GIBBERISH = list(range(60)), [7, 8] * 30, list(range(100, 160))
BASELINE = Baseline([[1]], norm=10.0, surprise=1.0, repetition=0.0)


class Brittle:
    """Loops when pushed up past one length, and writes gibberish when pushed down past another."""

    def __init__(self, down, up):
        self.down, self.up = down, up

    def generate(self, requests, *settings):
        pushes = [request.push[0] for request in requests]
        replies = [LOOP if push > self.up else GIBBERISH if push < -self.down else PROSE for push in pushes]
        return [SimpleNamespace(token_ids=reply, text="text") for reply in replies]

    def read(self, prompts, replies, score):
        return [SimpleNamespace(logprobs=np.full(60, -6.0 if reply == GIBBERISH else -1.0)) for reply in replies]


@given(st.floats(0.2, 39), st.floats(0.2, 39))
def test_each_side_gets_its_own_limit_just_short_of_where_text_breaks(down, up):
    limits = fluent_limits(Brittle(down, up), [np.array([1.0]), np.array([-1.0])], [BASELINE] * 2, 0, 60)
    shares = limits / [[down, up], [up, down]]
    assert (shares <= 1 + 1e-9).all() and (shares >= 1 / 1.12).all()


def test_the_search_ends_when_nothing_or_everything_is_fluent():
    (limits,) = fluent_limits(Brittle(0, np.inf), [np.array([1.0])], [BASELINE], 0, 60)
    assert limits[0] == pytest.approx(0.1) and 40 <= limits[1] < 60


@pytest.mark.parametrize(
    ("reply", "loops"),
    [(PROSE, False), ([], False), ([1, 1], False), (LOOP, True), ([*range(200), *LOOP], True), (PROSE * 2, True)],
)
def test_loops_are_found_wherever_they_start_and_however_long_their_period(reply, loops):
    assert BASELINE.loops(reply) == loops


def test_a_refrain_is_no_loop_where_unsteered_replies_have_one():
    verse = [token for line in range(8) for token in (*range(10), 100 + line, 200 + line)]
    used_to_it = Baseline([[1]], 10.0, 1.0, repetition(verse))
    assert BASELINE.loops(verse) and not used_to_it.loops(verse) and used_to_it.loops(LOOP)
