import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.loading import load_scenario
from bandwise.problems.urllc.baselines.offline import solve
from bandwise.problems.urllc.engine.packets import packets_of
from bandwise.problems.urllc.engine.state import PACKET


def test_the_floor_is_all_but_the_linear_programme_over_the_episode_and_never_above_it(play, mean):
    scenario = load_scenario("urllc", {"load": 1.28, "evaluation.steps": 10_000})
    packets = packets_of(scenario, Episode(0, "test", 0))
    needs = [packets["length"] * packets["width"], packets["length"] * packets["power"]]
    best = linprog(-np.ones(len(packets)), needs, [24 * 10_063, 100 * 10_063], bounds=(0, 1))
    least_loss = 1 + best.fun / len(packets)
    assert least_loss - 0.002 < mean(play(scenario, "floor", 1), "loss") < least_loss + 1 / len(packets)


@settings(max_examples=10)
@given(st.floats(0.2, 5), st.sampled_from(["0.1 ms", "1 ms"]), st.sampled_from(["default", "tight"]))
def test_no_rule_loses_less_than_the_floor_in_any_episode(play, load, deadline, pools):
    scenario = load_scenario("urllc", {"load": load, "deadline": deadline, "pools": pools, "evaluation.steps": 2000})
    for floor, rule in zip(play(scenario, "floor", 3), play(scenario, "sff", 3), strict=True):
        assert floor.tallies["loss"].total <= rule.tallies["loss"].total
        assert floor.tallies["loss"].out_of == rule.tallies["loss"].out_of


def test_cp_sat_holds_a_long_packet_back_for_a_short_one_that_it_sees_coming():
    pytest.importorskip("ortools")
    packets = np.zeros(2, PACKET)
    packets["arrival"], packets["length"], packets["width"], packets["power"] = [0, 1], [20, 2], 5, 60
    tallies = solve(load_scenario("urllc-paper"), packets)
    assert tallies["slowdown"].total == pytest.approx(23 / 20 + 1)
    assert tallies["optimal"] == (1, 1)


@pytest.mark.parametrize(("deadline", "metric"), [("none", "slowdown"), ("0.4 ms", "loss")])
def test_no_rule_beats_what_cp_sat_proves(play, deadline, metric):
    pytest.importorskip("ortools")
    scenario = load_scenario("urllc-paper", {"deadline": deadline, "evaluation": {"steps": 12, "episodes": 5}})
    for best, rule in zip(play(scenario, "cp-sat"), play(scenario, "sff"), strict=True):
        assert best.tallies[f"{metric}.proven"].total <= rule.tallies[metric].total + 1e-6
        assert best.tallies[metric].total <= rule.tallies[metric].total + 1e-6 or not best.tallies["optimal"].total


def test_cp_sat_refuses_a_long_run_before_it_starts(play):
    pytest.importorskip("ortools")
    with pytest.raises(InputError, match="--steps 50"):
        play(load_scenario("urllc"), "cp-sat")
