"""The environments' reward against the headline metric."""

import gymnasium
import numpy as np
import pytest

from bandwise.core.episodes import Episode
from bandwise.envs import ParallelEnv
from bandwise.problems.sharing.problem import PROBLEM

OWN = np.tile(np.eye(3, dtype=bool), (7, 1))
OVERRIDES = {"evaluation.steps": 1, "traffic_scale": 1.5}


def files_by_operator(observation):
    return observation.reshape(21, -1)[:, 0:12:4]


def lend(observation):
    files = files_by_operator(observation)
    return OWN | ((files == 0) & (files.argmax(axis=1) == np.arange(21) % 3)[:, None])


POLICIES = {
    "silence": lambda observation: np.zeros_like(OWN),
    "fixed": lambda observation: OWN,
    "lend": lend,
    "grab": lambda observation: OWN | (files_by_operator(observation) == 0),
    "all bands": lambda observation: np.ones_like(OWN),
}


def play(env, policy):
    (observation, _), total, truncated = env.reset(seed=3), 0, False
    while not truncated:
        observation, reward, _, truncated, _ = env.step(policy(observation).ravel())
        total += reward
    return total, env.unwrapped.batch.simulator.outcome(0).tallies["delay_s"].total


@pytest.mark.parametrize(
    ("protection", "period_ms", "more"),
    [(False, 1, {}), (True, 1, {}), (False, 20, {"owner_preempts": False, "scheduler": "round-robin"})],
)
def test_returns_differ_by_exactly_the_total_delay_and_so_rank_policies_as_it_does(protection, period_ms, more):
    overrides = OVERRIDES | {"protection": protection, "decision_period": f"{period_ms} ms"} | more
    env = gymnasium.make("bandwise:bandwise/Sharing-v0", overrides=overrides)
    returns, delays_s = np.transpose([play(env, policy) for policy in POLICIES.values()])
    silence, fixed, lending, *_ = returns
    assert lending > fixed >= silence
    assert protection or fixed > silence
    # The environment pays the mean over its 21 agents, in decision periods.
    assert (returns - silence) * 21 * period_ms / 1000 == pytest.approx(delays_s[0] - delays_s, abs=1e-3)


def test_a_file_costs_nothing_on_all_bands_at_the_peak_rate_and_a_whole_period_in_silence(lab):
    simulator = PROBLEM.simulator(lab.scenario((0.2, 0, 0), 30, cells=1, protection=False), 1)
    simulator.reset([Episode(0, "test", 0)])
    for bands in range(4):
        step = simulator.step(np.broadcast_to(np.arange(3) < bands, (1, 3, 3)))
        assert step.reward[0] == pytest.approx(np.outer([bands / 3 - 1, 0, 0], [1, 1, 1]), abs=1e-4)


def test_the_vector_and_pettingzoo_forms_also_pay_sending_more_than_silence():
    overrides, totals = OVERRIDES | {"protection": False}, []
    for switches in np.zeros_like(OWN), OWN:
        vector = gymnasium.make_vec("bandwise:bandwise/Sharing-v0", 1, overrides=overrides)
        parallel, total = ParallelEnv("sharing", overrides=overrides), np.zeros(2)
        vector.reset(seed=3)
        parallel.reset(seed=3)
        while parallel.agents:
            rewards = parallel.step(dict(zip(parallel.agents, switches, strict=True)))[1]
            total += vector.step(switches.reshape(1, -1))[1][0], np.mean(list(rewards.values()))
        assert total[0] == pytest.approx(total[1])
        totals.append(total[0])
    assert totals[0] < totals[1]
