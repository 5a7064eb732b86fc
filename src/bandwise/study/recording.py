"""`transitions`: what a policy saw, did and earned, for offline learning."""

from typing import Any, Literal

import numpy as np

from bandwise.contract.method import Fitting, Model
from bandwise.core.arrays import Array
from bandwise.core.errors import InputError
from bandwise.core.executor import using_jobs
from bandwise.core.workers import computed
from bandwise.envs.batch import EnvBatch
from bandwise.envs.policies import OwnPlay
from bandwise.envs.spaces import encoded
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import ScenarioSource
from bandwise.problems.overrides import Overrides
from bandwise.study.candidates import PolicySource, find_candidates
from bandwise.study.request import check_seed

MOST_BYTES = 2**31


def transitions(
    scenario: ScenarioSource,
    policy: PolicySource,
    *,
    episodes: int = 10,
    seed: int = 0,
    split: Literal["train", "tune"] = "train",
    overrides: Overrides = (),
    **options: Any,
) -> dict[str, Array]:
    """Play a policy on the environment's first episodes of a seed, and return an array for each part of a step.

    They are `observations`, `actions`, `rewards`, `costs`, `next_observations`, `terminals` and `timeouts`, as in D4RL,
    and `action_masks` and `elapsed_slots`. All are in the environment's spaces. `options` are its `reward` and
    `observation`, which change what is recorded and not what the policy does.
    """
    check_seed(seed)
    if episodes < 1:
        raise InputError(f"episodes is {episodes}. Give 1 or more.")
    batch = EnvBatch(1, scenario, overrides, split, seed=seed, **options)
    problem, simulator = find_problem(batch.scenario.problem), batch.simulator
    (candidate, *_), rows = find_candidates(problem, [policy]), list[tuple[Any, ...]]()
    with using_jobs(None):
        fitting = Fitting(seed, 0, candidate.argument)
        model: Model = (candidate.models or [computed(candidate.method.fit, batch.scenario, fitting)])[0]
    for _ in range(episodes):
        step = batch.start([0], [None])
        if isinstance(play := candidate.method.play, OwnPlay):
            decide = play.stepwise(batch.scenario, model, simulator, batch.episodes[0])
        elif not (decide := problem.stepwise(batch.scenario, candidate.method_name, model, simulator)):  # type: ignore[assignment]
            raise InputError(
                f"{candidate.name} decides between the environment's steps, so it has no actions there. Choose "
                "another policy or, for a scheduler's grants, use `bandwise tables`."
            )
        seen = batch.observe(step.observation).ravel()
        while not (step.terminated[0] or step.truncated[0]):
            mask, applied = step.mask.ravel().copy(), decide(step)
            step, rewards = batch.apply(applied)
            before, seen = seen, batch.observe(step.observation).ravel()
            action, ends = encoded(simulator.actions, applied[0]), (step.terminated[0], step.truncated[0])
            rows.append((before, action, rewards.mean(), batch.costs()[0], seen, *ends, mask, step.elapsed_slots[0]))
            if len(rows) * (2 * seen.nbytes + 1000) > MOST_BYTES:
                raise InputError(f"The transitions pass {MOST_BYTES >> 30} GiB. Lower episodes, or evaluation.steps.")
    names = "observations", "actions", "rewards", "costs", "next_observations", "terminals", "timeouts"
    return dict(zip((*names, "action_masks", "elapsed_slots"), map(np.array, zip(*rows, strict=True)), strict=True))
