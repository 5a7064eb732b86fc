import numpy as np
import pytest

from bandwise.contract.method import Fitting
from bandwise.core.episodes import episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.sharing.problem import PROBLEM


class Lab:
    """Short ways to set up, play and read sharing scenarios."""

    @staticmethod
    def scenario(rates=(1, 1, 1), steps=5, preset="sharing", **keys):
        """`radio__rate=...` sets the key `radio.rate`."""
        overrides = {f"operators.{name}.arrival_rate": rate for name, rate in zip("abc", rates, strict=True)}
        overrides |= {key.replace("__", "."): value for key, value in keys.items()}
        return load_scenario(preset, {"evaluation.steps": steps, **overrides})

    @staticmethod
    def play(scenario, policy, count=1, seed=0):
        name, _, argument = policy.partition(":")
        method = PROBLEM.methods[name]
        return method.play(scenario, method.fit(scenario, Fitting(0, 0, argument)), episodes(seed, "test", count))

    @staticmethod
    def step_through(scenario, act, count=1, seed=0):
        simulator = PROBLEM.simulator(scenario, count)
        step = simulator.reset(episodes(seed, "test", count))
        while not step.truncated.all():
            step = simulator.step(act(step) & step.mask)
        return [simulator.outcome(env) for env in range(count)]

    @staticmethod
    def mean(outcomes, metric):
        total, out_of = np.sum([outcome.tallies[metric] for outcome in outcomes], axis=0)
        return total / out_of


@pytest.fixture(scope="session")
def lab():
    return Lab
