"""Every problem through Gymnasium, single and vector, through PettingZoo, and under a policy written in Python."""

import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import bandwise
from bandwise.contract.method import Model
from bandwise.core.episodes import Episode, episodes
from bandwise.envs import ParallelEnv
from bandwise.envs.policies import OwnPlay
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.network import RunningNetwork
from benchmarks.processes import python_cost
from benchmarks.timing import Figure, cpu_seconds

_STEPS, _ENVS = 200, 32
# Settings that nothing was tuned on, and then about ten times the users, packets or cells.
_SIZES: dict[str, tuple[dict[str, object], dict[str, object]]] = {
    "slicing": (
        {"step": "100 ms", "cell.bandwidth": "10 MHz", "traffic_scale": 0.3, "evaluation.steps": 400},
        {"cell.bandwidth": "100 MHz", "traffic_scale": 3, "slices.embb.users": 300, "slices.urllc.users": 54},
    ),
    "urllc": (
        {"load": 0.7, "deadline": "0.6 ms", "evaluation.steps": 2000},
        {"pools": {"unlicensed": 120, "licensed": 120, "power": 1000}},
    ),
    "sharing": ({"traffic_scale": 0.6, "evaluation.steps": 2}, {"cells": 61}),
}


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
        (cell,) = RunningNetwork(blueprint_of(scenario), Episode(0, "train", 0), steps).cells
        cell.simulate(None)
        cell.close_step()
        return lambda: (cell.simulate(shares), cell.close_step())

    def timed(step: Callable[[], object]) -> float:
        start = time.process_time()
        for _ in range(steps):
            step()
        return time.process_time() - start

    outer, inner = np.min([(timed(through_gymnasium()), timed(bare())) for _ in range(7)], axis=0)
    return float(outer / inner)


def _urllc_decision_s(count: int, steps: int = 500) -> float:
    """The policy's own time is included: it takes the first open action."""
    envs = gymnasium.make_vec("bandwise:bandwise/Urllc-v0", num_envs=count)

    def work() -> None:
        _, info = envs.reset(seed=0)
        for _ in range(steps):
            *_, info = envs.step(info["action_mask"].argmax(axis=1))

    return cpu_seconds(work) / (count * steps)


def overheads(baseline_step_s: float) -> Iterator[Figure]:
    for name in ("slicing", "slicing-paper"):
        yield Figure(f"{name}: a Gymnasium step", _slicing_ratio(name, {}, 144), "x the bare kernel", at_most=1.2)
    ratio = _slicing_ratio("slicing", {"step": "10 s"}, 20)
    yield Figure("slicing: a Gymnasium step ten times as long", ratio, "x the bare kernel", at_most=1.2)
    for envs, least in ((256, 5000), (2560, None)):
        decisions = baseline_step_s / _urllc_decision_s(envs)
        yield Figure(f"urllc: a vector of {envs} environments", decisions, "decisions a baseline step", at_least=least)


def _step_us(env: Any, action: Any) -> float:
    """One action again and again, which the environment repairs where it must."""

    def work() -> None:
        env.reset(seed=0)
        for _ in range(_STEPS):
            env.step(action)

    return 1e6 * (cpu_seconds(work) - cpu_seconds(functools.partial(env.reset, seed=0))) / _STEPS


def _own_policy_us(env: Any) -> float:
    """A policy that takes what the mask offers. Its time includes starting and scoring the episode."""
    kind, decisions = env.batch.simulator.actions, []

    def policy(observation: Any, mask: Any) -> Any:
        decisions.append(None)
        return kind.least if hasattr(kind, "least") else mask if mask.ndim > 1 else mask.argmax()

    seconds = cpu_seconds(
        lambda: OwnPlay("own", lambda _: policy)(env.scenario, Model(), episodes(0, "test", 1)), repeats=1
    )
    return 1e6 * seconds / (len(decisions) / 2)


def interfaces(_baseline_step_s: float) -> Iterator[Figure]:
    for problem, (usual, larger) in _SIZES.items():
        name = f"bandwise:bandwise/{problem.capitalize()}-v0"
        with tempfile.TemporaryDirectory() as folder:
            first = f"import gymnasium as g; e = g.make({name!r}); e.reset(); e.step(e.action_space.sample())"
            for state in ("cold", "warm"):
                seconds = python_cost(["-c", first], folder, Path(folder, "cache")).seconds
                yield Figure(f"{problem}, {state}: from starting Python to the first step", seconds, "s", at_most=30)
        for size, overrides in (("usual", usual), ("ten times", usual | larger)):
            single, agents = gymnasium.make(name, overrides=overrides), ParallelEnv(problem, overrides=overrides)
            vector = gymnasium.make_vec(name, num_envs=_ENVS, overrides=overrides)
            times_us = {
                "Gymnasium": _step_us(single, _plain(single.action_space)),
                f"each of a vector of {_ENVS}": _step_us(vector, _plain(vector.action_space)) / _ENVS,
                "PettingZoo": _step_us(agents, {each: _plain(space) for each, space in agents.action_spaces.items()}),
                "a policy in Python": _own_policy_us(single.unwrapped),
            }
            yield from (
                Figure(f"{problem}, {size}: {interface}", us, "us a step") for interface, us in times_us.items()
            )


def _plain(space: Any) -> Any:
    return np.zeros(space.shape, space.dtype)[()]


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (overheads, interfaces):
        yield from part(baseline_step_s)
