"""No figure flatters: lost packets count as late, pools are never over full, and a harder case never looks better."""

import gymnasium
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bandwise
from bandwise.core.episodes import episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.urllc.problem import PROBLEM

STEP_S = 15.625e-6


def test_packets_that_can_never_be_sent_in_time_are_late_in_every_printed_figure(clean_slate):
    # Nine packets in ten last 2 steps and hardly ever wait. The tenth lasts 100, past the deadline of 64.
    packets = {"short": [2, 2], "long": [100, 100], "short_share": 0.9}
    result = bandwise.compare("urllc", ["greedy"], overrides={"packets": packets, "load": 0.05}, episodes=4)
    found = {metric: estimate.mean for metric, estimate in result.policies["greedy"].items()}
    lost = found["loss"]
    assert lost == pytest.approx(0.1, abs=0.02)
    assert found["late"] == lost
    assert found["delay_p99_s"] == found["delay_p999_s"] == pytest.approx(65 * STEP_S)
    assert found["offered_delay_s"] == pytest.approx((2 * (1 - lost) + 65 * lost) * STEP_S, rel=0.01)
    assert found["offered_delay_s.long"] == pytest.approx(65 * STEP_S)
    assert not {"delay_s", "slowdown"} & set(PROBLEM.columns(load_scenario("urllc")))


def test_only_lost_packets_lie_past_a_deadline_that_falls_inside_a_wide_bin(play):
    scenario = load_scenario("urllc", {"deadline": "16.03125 ms", "load": 1.5, "evaluation.steps": 5000})  # 1,026 steps
    (outcome,) = play(scenario, "greedy", 1)
    values, counts = outcome.histograms["delay_s"]
    assert (np.diff(values) > 0).all()
    assert (counts[values > 1026.5 * STEP_S].sum(), counts.sum()) == outcome.tallies["loss"]
    assert outcome.tallies["loss"].total > 0


def test_packets_lost_to_a_full_queue_count_as_the_slowest_when_there_is_no_deadline(play):
    (outcome,) = play(load_scenario("urllc-paper", {"load": 100, "evaluation.steps": 3000}), "greedy", 1)
    counts = outcome.histograms["delay_s"].counts
    assert (counts[-1], counts.sum()) == outcome.tallies["overflow"]
    assert np.divide(*outcome.tallies["offered_delay_s"]) > np.divide(*outcome.tallies["delay_s"])


@given(load=st.floats(0.3, 20), deadline=st.sampled_from(["none", "1 ms"]), seed=st.integers(0, 999))
def test_pool_use_at_any_moment_is_the_mean_of_what_was_held_in_each_step_so_far(load, deadline, seed):
    scenario = load_scenario("urllc", {"load": load, "deadline": deadline, "evaluation.steps": 10})
    simulator = PROBLEM.simulator(scenario, 1)
    step = simulator.reset(episodes(seed, "test", 1))
    for _ in range(12):
        step, outcome = simulator.step(step.mask.argmax(axis=1)), simulator.outcome(0)
        for pool in "unlicensed", "licensed", "power":
            used, capacity = outcome.tallies[f"pool_use.{pool}"]
            assert outcome.timeline[pool].sum() == used <= capacity


@given(
    rule=st.sampled_from(["random", "sff", "greedy", "least-slack", "tetris", "floor"]),
    load=st.floats(0.3, 1.5),
    harder=st.sampled_from(["traffic", "deadline", "background"]),
    window=st.sampled_from([3, "all"]),
)
def test_more_traffic_a_shorter_deadline_or_less_spectrum_never_clearly_lowers_loss(
    play, mean, rule, load, harder, window
):
    # In overload, a rule that favours large packets gains when a deadline removes them.
    assume(harder != "deadline" or rule != "tetris" or load < 1)
    usual = {"load": load, "window": window, "evaluation.steps": 5000}
    change = {
        "traffic": {"load": 1.3 * load},
        "deadline": {"deadline": "0.6 ms"},
        "background": {"background.share": 0.5},
    }
    before, after = (mean(play(load_scenario("urllc", usual | keys), rule, 4), "loss") for keys in ({}, change[harder]))
    assert after >= 0.95 * before - 0.001


@pytest.mark.parametrize(
    ("objective", "deadline", "metric"),
    [("loss", "0.7 ms", "loss"), ("delay", "none", "delay_s"), ("slowdown", "none", "slowdown")],
)
def test_the_environments_return_ranks_policies_as_the_headline_metric_does(objective, deadline, metric):
    overrides = {"objective": objective, "deadline": deadline, "load": 1.1, "evaluation.steps": 600}
    env, returns, headlines = gymnasium.make("bandwise:bandwise/Urllc-v0", overrides=overrides), [], []
    # Shortest first, longest first, and waiting whenever that is allowed.
    for choose in (
        lambda options: options[0],
        lambda options: options[:-1].max(initial=0),
        lambda options: options[-1],
    ):
        (_, info), total, terminated = env.reset(seed=1), 0, False
        while not terminated:
            _, reward, terminated, _, info = env.step(choose(np.flatnonzero(info["action_mask"])))
            total += reward
        returns.append(total)
        headlines.append(env.unwrapped.metrics()[metric])
    assert np.argsort(returns).tolist() == np.argsort(headlines)[::-1].tolist()
    assert np.argmin(returns) == 2
