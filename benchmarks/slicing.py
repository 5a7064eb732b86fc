"""The slicing simulator and its learners, on one core."""

import functools
import itertools
import time
from collections.abc import Iterator, Sequence
from unittest import mock

import numpy as np

import bandwise
from bandwise.contract.method import Fitting, Model
from bandwise.core import episodes as drawn
from bandwise.core.executor import using_jobs
from bandwise.core.residual import with_random_units
from bandwise.problems.loading import load_scenario
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.playing import play_under
from bandwise.problems.slicing.problem import PROBLEM
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.simulator import SlicingSimulator
from bandwise.problems.slicing.slot.policy import SlotPolicy
from bandwise.problems.slicing.slot.training import START
from bandwise.ran.schedulers import SCHEDULERS
from bandwise.ran.state import GUARANTEED
from benchmarks.places import MILAN
from benchmarks.timing import Figure, cpu_seconds


def step_seconds(scenario: SlicingScenario, shares: Sequence[int], episodes: int, steps: int) -> float:
    """CPU time for a step through the simulator, with arrivals, reports and each episode's set-up included."""
    simulator, actions = SlicingSimulator(scenario, 1, steps), np.array([shares])

    def work() -> None:
        for episode in drawn.episodes(1, "train", episodes):
            simulator.reset([episode])
            for _ in range(steps):
                simulator.step(actions)

    return cpu_seconds(work, 5) / (episodes * (steps + 1))


def _training_seconds(scenario: SlicingScenario, learner: str, seed: int) -> float:
    start = time.process_time()
    with using_jobs(1):
        PROBLEM.methods[learner].fit(scenario, Fitting(seed))
    return time.process_time() - start


def scorer(_baseline_step_s: float) -> Iterator[Figure]:
    """A whole slot under `slot-scorer`'s network, link included, with 30 UEs that always wait."""
    slices = {"all": {"users": 30, "deadline": "100 ms", "traffic": {"model": "poisson", "rate": "200 Mbit/s"}}}
    scenario = load_scenario("slicing", {"slices": slices})
    blueprint = SlotPolicy(with_random_units(START, np.random.default_rng(0))).blueprint(scenario)
    tests = drawn.episodes(1, "test", 5)
    seconds = cpu_seconds(lambda: play_under(GUARANTEED, blueprint, np.array([10]), tests))
    simulated_s = len(tests) * (scenario.evaluation.steps + scenario.settling_steps + 1) * scenario.step_s
    yield Figure("a slot with 30 waiting UEs", 100 * seconds / simulated_s, "% of the slot", at_most=10)


def schedulers(_baseline_step_s: float) -> Iterator[Figure]:
    """A user's proportional fair against the built-in one, and the others against that, on the Milan scenario."""

    @bandwise.scheduler
    def mine(ue: bandwise.Ue) -> float:
        return ue.rate_bps / ue.average_bps

    scenario, tests = load_scenario(MILAN), drawn.episodes(1, "test", 20)
    plays = {name: PROBLEM.methods[name].play for name in SCHEDULERS}
    start = time.process_time()
    plays["a user's proportional fair"] = PROBLEM.scheduling(mine)
    yield Figure("compiling a user's scheduler", time.process_time() - start, "s")
    seconds = {name: cpu_seconds(functools.partial(play, scenario, Model(), tests), 5) for name, play in plays.items()}
    for name, each in seconds.items():
        limit = {"at_most": 1.2} if name not in SCHEDULERS else {}
        yield Figure(name, each / seconds["proportional-fair"], "times the built-in proportional fair", **limit)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    paper = step_seconds(load_scenario("slicing-paper", {"borrowing": False}), [90, 110], 4, 25)
    yield Figure("a slicing-paper step", paper * 1e3, "ms")
    yield Figure("against the baseline", baseline_step_s / paper, "times as fast", at_least=5)
    tenfold = {"borrowing": False, "slices.embb.users": 3000, "slices.urllc.users": 2000, "cell.bandwidth": "200 MHz"}
    large = step_seconds(load_scenario("slicing-paper", tenfold), [900, 1100], 1, 10)
    yield Figure("ten times the users and blocks", large / paper, "times the time", at_most=12)

    milan = step_seconds(load_scenario(MILAN), [25, 13, 13], 24, 20)
    yield Figure("a Milan step", milan * 1e3, "ms")
    yield Figure("against the baseline", baseline_step_s / milan, "times as fast", at_least=10)
    walls = step_seconds(load_scenario(MILAN, {"inter_slice": "isolated"}), [25, 13, 13], 24, 20)
    yield Figure("the same behind walls", baseline_step_s / walls, "times as fast", at_least=10)
    crowd = {"slices.embb.users": 200, "slices.urllc.users": 100, "slices.calls.users": 50, "cell.bandwidth": "100 MHz"}
    crowd |= {"slices.embb.traffic.rate": "55 Mbit/s", "slices.urllc.traffic.rate": "15 Mbit/s"}
    large = step_seconds(load_scenario(MILAN, crowd), [140, 60, 73], 24, 20)
    yield Figure("five times the traffic, from nine times the users", large / milan, "times the time")

    yield from schedulers(baseline_step_s)
    yield from scorer(baseline_step_s)
    scenario = load_scenario("slicing-paper")
    _training_seconds(load_scenario("slicing-paper", {"training.steps": 32}), "dueling-dqn", 0)
    step_s = step_seconds(scenario, [92, 108], 4, 25)
    steps, close_step = itertools.count(), RunningCell.close_step
    with mock.patch.object(RunningCell, "close_step", lambda cell: (next(steps), close_step(cell))):
        training_s = _training_seconds(scenario, "dueling-dqn", 0)
    yield Figure("training Dueling DQN", training_s / (next(steps) * step_s), "times all it simulates", at_most=1.3)
    learned_from_s = scenario.training.steps * step_s
    yield Figure("the same", training_s / learned_from_s, "times the steps it learns from, without warm-ups and trials")
