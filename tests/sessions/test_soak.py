import pytest

from perf.soak import soak

pytestmark = pytest.mark.slow


def test_runs_killed_at_random_points_end_exactly_right(home):
    """`soak` exits on a wrong answer, a lost step or a process left behind."""
    tally = soak(kills=6, seed=1)
    assert tally["exact runs"] >= 2 and tally["host kills"] + tally["kernel kills"] == 6
