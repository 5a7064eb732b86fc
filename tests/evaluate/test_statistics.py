"""Intervals, on cases whose truth is known."""

import math

import numpy as np
import pytest
from scipy import stats

from bandwise.evaluate.statistics import (
    estimate_difference,
    estimate_percentile,
    estimate_ratio,
    estimate_relative_change,
    estimate_share,
)


def tallies(totals, counts=1):
    totals = np.atleast_2d(totals)
    return np.stack(np.broadcast_arrays(totals, counts), axis=-1).astype(float)


def coverage(estimate, truth, trials=1500):
    generator = np.random.default_rng(0)
    return np.mean([found.low <= truth <= found.high for found in (estimate(generator) for _ in range(trials))])


def test_one_seed_gives_students_interval():
    values = np.array([3.0, 5, 4, 8, 6])
    expected = stats.t.interval(0.95, 4, values.mean(), stats.sem(values))
    assert estimate_ratio(tallies(values))[1:] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seeds", "units", "seed_spread"), [(1, 3, 0), (3, 20, 0), (3, 20, 0.2), (3, 20, 2), (8, 5, 1)]
)
def test_means_are_covered_95_times_in_100_over_seeds_and_units(seeds, units, seed_spread):
    def estimate(g):
        noise = g.normal(0, seed_spread, (seeds, 1)) + g.normal(size=units) + g.normal(0, 0.5, (seeds, units))
        return estimate_ratio(tallies(100 + noise))

    assert 0.925 < coverage(estimate, 100) < 0.975


def test_pairing_cancels_what_the_units_share():
    def estimate(g):
        shared = g.normal(100, 20, 10)
        found = estimate_difference(tallies(shared + 1 + g.normal(size=10)), tallies(shared))
        assert found.high - found.low < 4
        return found

    assert 0.935 < coverage(estimate, 1) < 0.965


@pytest.mark.parametrize("units", [3, 30])
@pytest.mark.parametrize("ratio", [1, 0.6])
def test_ratios_are_covered_even_on_a_few_very_unequal_units(units, ratio):
    def estimate(g):
        expected = 100 * g.lognormal(0, 1, units)
        first = g.poisson(ratio * expected * g.lognormal(-0.005, 0.1, units))
        return estimate_relative_change(tallies(first, 10**4), tallies(g.poisson(expected), 10**4))

    assert 0.92 < coverage(estimate, ratio - 1) < 0.99


@pytest.mark.parametrize("clump", [1, 20])
def test_rare_losses_are_covered_whether_or_not_they_come_in_clumps(clump):
    assert 0.94 < coverage(lambda g: estimate_share(tallies(clump * g.poisson(0.5, 30), 10**6)), clump * 0.5e-6) < 0.995


def test_evenly_spread_events_get_the_exact_binomial_interval():
    expected = stats.binomtest(7, 7 * 10**5).proportion_ci()
    assert estimate_share(tallies(np.ones(7), 10**5))[1:] == pytest.approx(expected)


def test_no_event_is_an_upper_bound_and_training_seeds_do_not_tighten_it():
    assert estimate_share(tallies(np.zeros((3, 10)), 10**5)) == pytest.approx((0, 0, 3e-6), rel=0.01)


def test_one_unit_gives_no_interval():
    assert math.isnan(estimate_ratio(tallies([2.0])).low)
    assert estimate_share(tallies([2], 10)).to_json() == {"mean": 0.2, "low": None, "high": None}


def test_a_percentile_is_covered():
    edges = np.linspace(0, 12, 1201)

    def estimate(g):
        counts = [np.histogram(g.exponential(size=400), edges)[0] for _ in range(10)]
        return estimate_percentile(edges[1:], np.array([counts], float), 99)

    assert 0.93 < coverage(estimate, math.log(100), trials=400) < 0.995


@pytest.mark.parametrize("seed", range(30))
def test_three_copies_of_a_rule_do_not_differ_from_it_by_rounding(seed):
    generator = np.random.default_rng(seed)
    rule = np.stack([[generator.random(), 0, 0, 0], 1000 * generator.random(4)], axis=1)[None]
    assert estimate_difference(rule.repeat(3, axis=0), rule) == (0, 0, 0)
