"""How fast the sharing simulator runs, on one core, at 1.0 files a second for each operator in each cell.

Every figure includes drawing the episode, scoring it, and the second run with no sharing that harm is judged by.
A study makes that run only once for all its policies, so each timing starts from a new copy of the scenario.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.episodes import episodes
from bandwise.problems.loading import load_scenario
from bandwise.problems.sharing.problem import PROBLEM
from benchmarks.timing import Figure, cpu_seconds

UNIT = "simulated s per baseline step"
RULES = ("fixed", "proportional", "grab", "lend", "protected", "pooled", "pairwise", "coordinated")


def _simulated_per_cpu_second(policy: str, steps: int, preset: str = "sharing", **keys: object) -> float:
    short_training = {"training.steps": 10, "training.rounds": 2}
    scenario = load_scenario(preset, {"evaluation.steps": steps, "protection": False, **short_training, **keys})
    method = PROBLEM.methods[policy]
    model = method.fit(scenario, Fitting(0))
    return steps / cpu_seconds(lambda: method.play(scenario.model_copy(), model, episodes(0, "test", 1)))


def _decisions_per_cpu_second(envs: int, steps: int = 2000) -> float:
    simulator = PROBLEM.simulator(load_scenario("sharing", {"evaluation.steps": 10}), envs)
    switches = np.ones_like(simulator.reset(episodes(0, "test", envs)).mask)
    start = simulator.snapshot()

    def work() -> None:
        simulator.restore(start)
        for _ in range(steps):
            simulator.step(switches)

    return envs * steps / cpu_seconds(work)


def far_cells(_baseline_step_s: float) -> Iterator[Figure]:
    """The error of sampling the far cells, among 61."""
    cases = {
        "": {},
        ", 40% of the traffic": {"traffic_scale": 0.4},
        ", half the traffic and no line of sight": {"traffic_scale": 0.5, "radio.propagation": "non-line-of-sight"},
    }
    for (case, keys), rule in itertools.product(cases.items(), ("fixed", "lend", "coordinated")):
        means = []
        for far in ("exact", "sampled"):
            scenario = load_scenario("sharing", {"cells": 61, "evaluation.steps": 40, "radio.far_cells": far} | keys)
            played = PROBLEM.methods[rule].play(scenario, Model(), episodes(0, "test", 5))
            means.append(
                [np.divide(*np.sum([each.tallies[name] for each in played], 0)) for name in ("delay_s", "drop")]
            )
        (delay_s, drop), (sampled_delay_s, sampled_drop) = means
        yield Figure(f"{rule}{case}: delay", 100 * (sampled_delay_s / delay_s - 1), "% more")
        yield Figure("drops", 100 * sampled_drop, f"%, against {100 * drop:.3g}%")


def measure(baseline_step_s: float) -> Iterator[Figure]:
    def speed(name: str, *arguments: object, at_least: float | None = None, **keys: object) -> Figure:
        return Figure(name, baseline_step_s * _simulated_per_cpu_second(*arguments, **keys), UNIT, at_least)

    for rule in RULES:
        yield speed(f"{rule}, 7 cells", rule, 200, at_least=12)
    yield speed("lend, 7 cells, ten times as long", "lend", 2000, at_least=12)
    yield speed("lend, 7 cells, a tenth of the traffic", "lend", 2000, traffic_scale=0.1)
    yield speed("lend, 7 cells, a hundredth of the traffic", "lend", 20_000, traffic_scale=0.01)
    yield speed("per-band (safe) while learning, 7 cells", "per-band", 200, at_least=2)
    yield speed("per-band (paper, 21 networks) while learning, 7 cells", "per-band", 200, "sharing-paper")
    yield speed("neighbour-aware, 7 cells", "neighbour-aware", 200)
    for cells, steps in (19, 100), (61, 40):
        for policy in "lend", "protected", "coordinated", "per-band":
            yield speed(f"{policy}, {cells} cells", policy, steps, cells=cells)
    for envs in 1, 16:
        yield Figure(f"stepwise simulator, {envs} at once", _decisions_per_cpu_second(envs), "decisions per CPU s")
    yield from far_cells(baseline_step_s)
