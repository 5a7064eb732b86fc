import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bandwise.evaluate.statistics import Estimate
from bandwise.papers.claims import Check, about, gain, ruling_on
from bandwise.papers.measures import over_seeds


def around(mean, half):
    return Estimate(mean, mean - half, mean + half)


@pytest.mark.parametrize(
    ("mean", "half", "verdict"),
    [
        (0.11, 0.01, "holds"),
        (0.30, 0.01, "holds"),
        (0.04, 0.01, "holds in part"),
        (0.005, 0.001, "does not hold"),
        (-0.05, 0.01, "does not hold"),
        (0.01, 0.03, "does not hold"),
        (0.08, 0.02, "unclear"),
        (0.0, 0.2, "unclear"),
        (0.11, math.nan, "unclear"),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_verdict_on_a_gain_or_a_cut_of_11_percent_follows_the_measurement(mean, half, verdict, sign):
    assert ruling_on(gain("gain", around(sign * mean, half), "%", sign * 0.11)) == verdict


@pytest.mark.parametrize(
    ("mean", "half", "finding"), [(435, 10, "passes"), (445, 10, "open"), (470, 10, "fails"), (23, 1, "fails")]
)
def test_a_level_of_430_must_be_met_within_5_percent(mean, half, finding):
    assert about("level", around(mean, half), "", 430).finding == finding


def test_no_change_at_all_is_not_a_gain():
    assert Check("gain", Estimate(0, 0, 0), "%", above=0).finding == "fails"


@given(st.floats(-2, 2), st.floats(0, 1), st.floats(0, 1))
def test_a_wider_interval_never_reverses_a_finding(mean, half, more):
    narrow, wide = (Check("any", around(mean, each), "", -1, 1).finding for each in (half, half + more))
    assert wide in (narrow, "open")


@pytest.mark.parametrize("values", [[-0.3, 0.1, 0.8, 0.2], [0.01, 0.02, 0.9]])
def test_the_interval_over_seeds_is_students_even_where_it_crosses_zero(values):
    assert over_seeds(np.array(values))[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
