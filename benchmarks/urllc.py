"""How fast URLLC rules and learners decide, simulation included, and whether memory grows with a run."""

import functools
import time
import tracemalloc
from collections.abc import Iterator

from bandwise.contract.method import Fitting, Model
from bandwise.core.episodes import episodes
from bandwise.problems.loading import changed, load_scenario
from bandwise.problems.urllc.problem import PROBLEM
from bandwise.problems.urllc.scenario import UrllcScenario
from benchmarks.timing import Figure, cpu_seconds

RULES = ("random", "sff", "greedy", "least-slack", "tetris", "tuned")
TESTS = episodes(0, "test", 4)


def _simulation_s(scenario: UrllcScenario, name: str, model: Model) -> float:
    return cpu_seconds(functools.partial(PROBLEM.methods[name].play, scenario, model, TESTS))


def _decision_us(scenario: UrllcScenario, name: str, model: Model) -> float:
    decisions = sum(each.tallies["decisions"].total for each in PROBLEM.methods[name].play(scenario, model, TESTS))
    return 1e6 * _simulation_s(scenario, name, model) / decisions


def _peak_bytes(scenario: UrllcScenario) -> int:
    """NumPy reports to tracemalloc, and compiled code cannot allocate, so this is all that a run adds."""
    tracemalloc.start()
    PROBLEM.methods["greedy"].play(scenario, Model(), TESTS[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _rules(usual: UrllcScenario, baseline_step_s: float) -> Iterator[Figure]:
    overloaded = changed(usual, {"load": 1.28, "training.search_rounds": 3})
    for name in RULES:
        model = PROBLEM.methods[name].fit(overloaded, Fitting(0))
        for label, scenario in (("", overloaded), (", ten times as long", overloaded.lasting(500_000))):
            steps = len(TESTS) * scenario.evaluation.steps * baseline_step_s / _simulation_s(scenario, name, model)
            yield Figure(f"{name} at load 1.28{label}", steps, "steps a baseline step", at_least=20_000)
        yield Figure(
            f"{name} at load 1.28: a decision and the steps up to it", _decision_us(overloaded, name, model), "us"
        )


def _learners(usual: UrllcScenario) -> Iterator[Figure]:
    limit_us = usual.step_s * 1e6 / 7
    PROBLEM.methods["scorer"].fit(changed(usual, {"training.updates": 1}), Fitting(0))
    start = time.process_time()
    scorer = PROBLEM.methods["scorer"].fit(usual, Fitting(0))
    yield Figure("training one scorer", time.process_time() - start, "CPU s", at_most=60)
    for load in (0.86, 1.28):
        decision_us = _decision_us(changed(usual, {"load": load}), "scorer", scorer)
        yield Figure(f"scorer at load {load}, whole queue: a decision", decision_us, "us", at_most=limit_us)
    overloaded = changed(usual, {"load": 1.28, "window": 10, "training.updates": 300})
    multipath = PROBLEM.methods["multipath"].fit(overloaded, Fitting(0))
    for depth in (1, 2, 3, 4):
        decision_us = _decision_us(changed(overloaded, {"exits.only": depth}), "multipath", multipath)
        yield Figure(f"multipath at load 1.28, exit {depth}: a decision", decision_us, "us", at_most=limit_us)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    usual = load_scenario("urllc")
    assert isinstance(usual, UrllcScenario)
    yield from _rules(usual, baseline_step_s)
    yield from _learners(usual)
    growth = _peak_bytes(usual.lasting(10**8)) / _peak_bytes(usual.lasting(10**6))
    yield Figure("memory for 100 million steps", growth, "x that for a million", at_most=1.1)
