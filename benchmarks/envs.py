"""What Gymnasium adds to a slicing step, and how many URLLC decisions its vector form makes."""

import time
from collections.abc import Callable, Iterator

import gymnasium
import numpy as np

import bandwise
from bandwise.core.episodes import Episode
from bandwise.problems.slicing.engine.running import RunningCell
from benchmarks.timing import Figure, cpu_seconds


def _slicing_ratio(name: str, overrides: dict[str, object], steps: int) -> float:
    """CPU time through `gymnasium.make` over that of the compiled cell alone, on the same episode and shares."""
    scenario = bandwise.load_scenario(name, overrides | {"evaluation.steps": steps})
    env = gymnasium.make("bandwise:bandwise/Slicing-v0", scenario=scenario)
    action = np.zeros(len(scenario.slices), np.float32)
    shares = scenario.shares.repair(action + 1)

    def through_gymnasium() -> Callable[[], object]:
        env.reset(seed=0)
        return lambda: env.step(action)

    def bare() -> Callable[[], object]:
        cell = RunningCell(scenario, Episode(0, "train", 0), steps)
        cell.play(None)
        cell.close_step()
        return lambda: (cell.play(shares), cell.close_step())

    def timed(step: Callable[[], object]) -> float:
        start = time.process_time()
        for _ in range(steps):
            step()
        return time.process_time() - start

    outer, inner = np.min([(timed(through_gymnasium()), timed(bare())) for _ in range(7)], axis=0)
    return float(outer / inner)


def _urllc_decision_s(lanes: int, steps: int = 500) -> float:
    """The policy's own time is included: it takes the first open action."""
    envs = gymnasium.make_vec("bandwise:bandwise/Urllc-v0", num_envs=lanes)

    def work() -> None:
        _, info = envs.reset(seed=0)
        for _ in range(steps):
            *_, info = envs.step(info["action_mask"].argmax(axis=1))

    return cpu_seconds(work) / (lanes * steps)


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for name in ("slicing", "slicing-paper"):
        yield Figure(f"{name}: a Gymnasium step", _slicing_ratio(name, {}, 144), "x the bare kernel", at_most=1.2)
    ratio = _slicing_ratio("slicing", {"step": "10 s"}, 20)
    yield Figure("slicing: a Gymnasium step ten times as long", ratio, "x the bare kernel", at_most=1.2)
    for lanes, least in ((256, 5000), (2560, None)):
        decisions = baseline_step_s / _urllc_decision_s(lanes)
        yield Figure(f"urllc: a vector of {lanes} environments", decisions, "decisions a baseline step", at_least=least)
