"""Every problem through Gymnasium, single and vector, through PettingZoo, and under a policy written in Python."""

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
_FEWER = {"network": 8, "factory": 4}  # these divide both
# Settings that nothing was tuned on, and then about ten times the users, packets or cells.
_SIZES: dict[str, tuple[dict[str, object], dict[str, object]]] = {
    "slicing": (
        {"step": "100 ms", "cell.bandwidth": "10 MHz", "traffic_scale": 0.3, "evaluation.steps": 400},
        {"cell.bandwidth": "100 MHz", "traffic_scale": 3, "slices.embb.users": 300, "slices.urllc.users": 54},
    ),
    "network": ({"step": "100 ms", "cells": 6, "traffic_scale": 0.7, "evaluation.steps": 400}, {"cells": 57}),
    "factory": (
        {"step": "20 ms", "slices.control.users": 20, "slices.cameras.users": 2, "evaluation.steps": 400},
        {"slices.control.users": 200, "slices.cameras.users": 20},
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


def _step_us(env: Any, action: Any, steps: int = _STEPS) -> float:
    """One action again and again, which the environment repairs where it must. The first step also settles queues."""

    def play(count: int) -> None:
        env.reset(seed=0)
        for _ in range(1 + count):
            env.step(action)

    return 1e6 * (cpu_seconds(lambda: play(steps)) - cpu_seconds(lambda: play(0))) / steps


def python_share(_baseline_step_s: float) -> Iterator[Figure]:
    """A step of one slot simulates next to nothing, so its time is what every step spends outside the slot loop."""
    times_us = {}
    for step in ("0.5 ms", "10 ms", "100 ms", "1 s"):
        env = gymnasium.make("bandwise:bandwise/Slicing-v0", overrides={"step": step, "evaluation.steps": 400})
        times_us[step] = _step_us(env, _plain(env.action_space))
    fixed_us = times_us.pop("0.5 ms")
    for step, us in times_us.items():
        yield Figure(
            f"a Gymnasium step of {step}, which takes {us:.0f} us", 100 * fixed_us / us, "% Python", at_most=15
        )


def _own_policy_us(env: Any) -> float:
    """A policy that takes what the mask offers. It plays the environments' episode, whose start and score count too."""
    kind, decisions = env.batch.simulator.actions, []

    def policy(observation: Any, mask: Any) -> Any:
        decisions.append(None)
        return (
            np.broadcast_to(kind.least, mask.shape)
            if hasattr(kind, "least")
            else mask
            if mask.ndim > 1
            else mask.argmax()
        )

    seconds = cpu_seconds(
        lambda: OwnPlay("own", lambda _: policy)(env.scenario, Model(), episodes(0, "train", 1)), repeats=1
    )
    return 1e6 * seconds / (len(decisions) / 2)


def _name(scenario: str) -> str:
    return f"bandwise:bandwise/{bandwise.load_scenario(scenario).problem.capitalize()}-v0"


def first_steps(_baseline_step_s: float) -> Iterator[Figure]:
    for scenario in _SIZES:
        with tempfile.TemporaryDirectory() as folder:
            made = f"import gymnasium; env = gymnasium.make({_name(scenario)!r}, scenario={scenario!r})"
            words = ["-c", f"{made}; env.reset(); env.step(env.action_space.sample())"]
            for state in ("cold", "warm"):
                seconds = python_cost(words, folder, Path(folder, "cache")).seconds
                yield Figure(f"{scenario}, {state}: from starting Python to the first step", seconds, "s", at_most=30)


def interfaces(_baseline_step_s: float) -> Iterator[Figure]:
    for scenario, (usual, larger) in _SIZES.items():
        name = _name(scenario)
        steps, envs = (each // _FEWER.get(scenario, 1) for each in (_STEPS, _ENVS))
        for size, overrides in (("usual", usual), ("ten times", usual | larger)):
            keys = {"scenario": scenario, "overrides": overrides}
            single, vector = gymnasium.make(name, **keys), gymnasium.make_vec(name, num_envs=envs, **keys)
            agents = ParallelEnv(scenario, overrides=overrides)
            actions = {each: _plain(space) for each, space in agents.action_spaces.items()}
            times_us = {
                "Gymnasium": _step_us(single, _plain(single.action_space), steps),
                f"each of a vector of {envs}": _step_us(vector, _plain(vector.action_space), steps) / envs,
                "PettingZoo": _step_us(agents, actions, steps),
                "a policy in Python": _own_policy_us(single.unwrapped),
            }
            yield from (
                Figure(f"{scenario}, {size}: {interface}", us, "us a step") for interface, us in times_us.items()
            )


def _plain(space: Any) -> Any:
    return np.zeros(space.shape, space.dtype)[()]


def measure(baseline_step_s: float) -> Iterator[Figure]:
    for part in (overheads, python_share, first_steps, interfaces):
        yield from part(baseline_step_s)
