"""Fitting takes any legal scenario, sees no test traffic, and never leaves a rule worse than a plain one."""

import dataclasses

import numpy as np
import pytest

from bandwise.contract.method import Fitting, Model
from bandwise.contract.network import Network
from bandwise.core.errors import InputError
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.urllc.baselines.rules import TUNED_TERMS
from bandwise.problems.urllc.problem import PROBLEM

QUICK = {"training.search_rounds": 1, "training.updates": 3, "training.trace_steps": 100}


def traced(folder, sizes, **keys):
    """A packet a millisecond. Every third hundred of the 900 is held out."""
    folder.mkdir(exist_ok=True)
    (folder / "packets.csv").write_text("\n".join(["ms,bytes", *(f"{n + 0.5},{size}" for n, size in enumerate(sizes))]))
    trace = {"file": str(folder / "packets.csv"), "time": "ms", "time_unit": "ms", "value": "bytes", "unit": "B"}
    return load_scenario("urllc", {"trace": trace} | QUICK | keys)


@pytest.mark.parametrize("load", [0.01, 0.05, 0.085])
def test_a_load_near_the_most_that_bernoulli_arrivals_allow_can_be_fitted_on_and_described(play, load):
    overrides = {"pools": "wide", "load": load, "packets.arrivals": "bernoulli", "evaluation.steps": 100}
    scenario = load_scenario("urllc", overrides | QUICK)
    assert PROBLEM.notes(scenario)
    for name in "tuned", "scorer", "floor":
        assert play(scenario, name, 1)[0].tallies["loss"].out_of > 0


def test_a_trace_near_the_most_packets_a_step_can_be_described_but_not_scaled(tmp_path):
    pools = dict.fromkeys(["unlicensed", "licensed", "power"], 100_000)
    scenario = traced(tmp_path, [20] * 900, pools=pools, load=0.15, **{"evaluation.steps": 5})  # 600 packets a step
    assert PROBLEM.notes(scenario)
    with pytest.raises(InputError, match="1,000 packets"):
        PROBLEM.scale_traffic(scenario, 2)


@pytest.mark.parametrize(
    ("overrides", "plain", "metric"),
    [
        ({"deadline": "none", "load": 0.84, "window": 5}, "tetris", "slowdown"),
        ({"pools": "tight", "load": 0.3}, "greedy", "loss"),
    ],
)
def test_the_tuned_rule_is_no_worse_than_a_plain_one_that_suits_the_scenario(play, mean, overrides, plain, metric):
    scenario = load_scenario("urllc", overrides | QUICK)
    assert mean(play(scenario, "tuned"), metric) <= 1.01 * mean(play(scenario, plain), metric)


@pytest.mark.parametrize("name", ["tuned", "scorer", "multipath", "floor"])
def test_a_change_to_the_held_out_packets_alone_leaves_the_fitted_model_as_it_was(tmp_path, name):
    held_out = np.arange(900) // 100 % 3 == 2
    scenarios = (
        traced(tmp_path / str(size), np.where(held_out, size, 400 + np.arange(900) % 7 * 100), load=1.2)
        for size in (400, 9000)
    )
    np.testing.assert_equal(*(dataclasses.asdict(PROBLEM.methods[name].fit(each, Fitting(0))) for each in scenarios))


@pytest.mark.parametrize("name", ["tuned", "scorer", "multipath"])
def test_a_stored_model_obeys_a_scenario_that_leaves_it_no_choice(play, name):
    """With a window of one packet, one band and no holding back, every policy is first come, first served."""
    free = load_scenario("urllc", QUICK | {"window": 1, "evaluation.steps": 2000})
    model = PROBLEM.methods[name].fit(free, Fitting(0))
    if name == "tuned":
        model = Model(settings=dict.fromkeys(TUNED_TERMS, -9.0))
    elif name == "scorer":
        model.arrays["scorer.weights"][-1] = -9  # the last bias, so that it prefers to wait
    strict = changed(free, {"decisions.may_wait": False, "pools.unlicensed": 0, "deadline": "0.7 ms"})
    stored, greedy = play(strict, name, 1, model)[0].tallies, play(strict, "greedy", 1)[0].tallies
    assert {key: stored[key] for key in greedy} == greedy


@pytest.mark.parametrize(("name", "network"), [("scorer", "scorer"), ("multipath", "exit2")])
def test_a_stored_network_of_the_wrong_size_never_reaches_compiled_code(play, name, network):
    scenario = load_scenario("urllc", QUICK | {"evaluation.steps": 100})
    model = PROBLEM.methods[name].fit(scenario, Fitting(0))
    arrays = dict(model.arrays) | Network.glorot((500, 500, 1), np.random.default_rng(0)).to_arrays(network)
    with pytest.raises(InputError, match="Train it again"):
        play(scenario, name, 1, dataclasses.replace(model, arrays=arrays))
