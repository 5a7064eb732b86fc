"""The traffic at the SLA with which `run` ends."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import bandwise
from bandwise.evaluate.capacities import Capacities, Capacity
from bandwise.evaluate.statistics import UNKNOWN, Estimate, estimate_share
from bandwise.study.capacity import _crossing
from bandwise.study.planning.search import Grid

STEP = math.log(2) / 4
GRID = Grid(-20, 0, 28, lambda point: point * STEP, lambda capacity: capacity / STEP)


def crossing_of(limits):
    """Each episode fails once the traffic is over its own limit."""

    def test(point):
        tallies = np.stack([math.exp(-point * STEP) > limits, np.ones(len(limits))], axis=-1)[None]
        estimate = estimate_share(tallies)
        return SimpleNamespace(estimates={"miss": estimate}, means={"miss": estimate.mean}, tallies=lambda _: tallies)

    return _crossing(test, GRID, ["miss"], 0.05)


def test_the_intervals_cover_a_known_capacity_and_a_known_gain():
    generator, covered = np.random.default_rng(0), []
    for _ in range(300):
        shared, own = generator.standard_normal((2, 210))
        one, other = crossing_of(2 * np.exp(0.3 * shared)), crossing_of(3 * np.exp(0.3 * (0.96 * shared + 0.28 * own)))
        traffic, ratio = one.traffic(), other.over(one)
        covered.append([traffic.low <= 2 * math.exp(-0.3 * 1.645) <= traffic.high, ratio.low <= 1.5 <= ratio.high])
    assert (np.mean(covered, axis=0) > 0.9).all()


@pytest.mark.parametrize("limit", [0.0, math.inf])
def test_a_policy_that_always_or_never_fails_has_no_figure(limit):
    assert math.isnan(crossing_of(np.full(20, limit)).traffic().mean)


def test_the_sentence_names_the_best_and_the_best_that_needs_only_quotas():
    policies = {
        "new": Capacity(Estimate(1.5, 1.4, 1.6), Estimate(0.5, 0.4, 0.6), True),
        "gnb": Capacity(Estimate(1.0, 0.9, 1.1), UNKNOWN, False),
        "lost": Capacity(UNKNOWN, UNKNOWN, False),
    }
    say = Capacities(policies, "gnb", 0.05).sentence
    assert say(["lost", "gnb", "new"]) == (
        "At 5% violations, new carries 1.50 times the scenario's traffic, 50.0% (40.0 to 60.0) more than gnb. It needs "
        "the gNB's scheduler changed. With quotas alone, gnb carries 1.00 times the scenario's traffic."
    )
    assert say(["gnb"]).endswith("A stock gNB can run it through quotas.")
    assert "no policy's most traffic" in say(["lost"])


def test_a_perfect_link_carries_its_peak_rate(clean_slate):
    """50 PRBs of 126 elements at 7.41 bits, 2,000 times a second, are 93 Mbit/s."""
    keys = {
        "step": "200 ms",
        "inter_slice": "isolated",
        "cell": {"neighbour_load": 0, "site_distance": "30 m", "blocks": 50},
        "slices": {
            "all": {
                "users": 4,
                "deadline": "20 ms",
                "traffic": {"model": "periodic", "rate": "30 Mbit/s", "size": "1500 B"},
            }
        },
        "training": {"learners": [], "steps": 16},
    }
    found = bandwise.run("slicing", overrides=keys, episodes=4, steps=2)
    assert found.capacities.policies["static"].traffic.mean == pytest.approx(93 / 30, rel=0.15)
