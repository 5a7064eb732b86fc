"""Many episodes in one simulator, as a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import vector
from gymnasium.vector.utils import batch_space

from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.core.errors import InputError
from bandwise.envs.batch import METADATA, EnvBatch, whole_number
from bandwise.problems.loading import ScenarioSource


class VectorEnv(vector.VectorEnv[Floats, Any, Array]):
    """`num_envs` copies of `Env`, with the seeds s, s + 1, ... One that has ended restarts on its next step.

    `max_episode_steps` truncates each episode, as Gymnasium's `TimeLimit` does. `disable_env_checker` changes nothing,
    since Gymnasium does not check vector environments.
    """

    metadata = METADATA | {"autoreset_mode": vector.AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource = "slicing",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **options: Any,
    ) -> None:
        num_envs = whole_number("num_envs", num_envs)
        # Gymnasium reads -1 as no limit.
        self._most_steps = None if max_episode_steps == -1 else max_episode_steps
        if self._most_steps is not None and whole_number("max_episode_steps", self._most_steps) < 1:
            raise InputError(f"max_episode_steps is {max_episode_steps}. Give 1 or more, or leave it out.")
        self.batch = EnvBatch(num_envs, scenario, render_mode=render_mode, **options)
        self.scenario, self.features = self.batch.scenario, self.batch.simulator.features
        self.num_envs, self.render_mode, self.cost_names = num_envs, render_mode, self.batch.cost_names
        self.single_observation_space, self.single_action_space = self.batch.observation_space, self.batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._steps = np.zeros(num_envs, np.int64)  # in each episode so far; counted only under a limit

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Restart every copy, or those that are true in `options["reset_mask"]`."""
        count = self.num_envs
        seeds: Any = [None] * count if seed is None else seed
        if not np.iterable(seeds):
            first = whole_number("seed", seed)
            super().reset(seed=first)
            seeds = range(first, first + count)
        chosen = (options or {}).get("reset_mask", np.ones(count, bool))
        if len(seeds) != count or len(chosen) != count or not (self.batch.episodes or all(chosen)):
            raise InputError(f"Give one seed or {count}, and a reset_mask of {count} only after a full reset.")
        envs = np.flatnonzero(chosen).tolist()
        step = self.batch.start(envs, [seeds[env] for env in envs])
        self._steps[envs] = 0
        costs = np.zeros((count, len(self.cost_names)))
        return self._observed(step), self._info(step, np.zeros(count, bool), np.zeros(count, np.int64), costs)

    def step(self, actions: Any) -> tuple[Floats, Array, Array, Array, dict[str, Any]]:
        ended = (self.batch.current.terminated | self._truncated(self.batch.current)).nonzero()[0]
        step, rewards, repaired = self.batch.step(actions)
        if self._most_steps:
            self._steps += 1
            self._steps[ended] = 0
        if rewards.ndim > 1:
            rewards, repaired = rewards.mean(axis=(1, 2), dtype=np.float64), np.asarray(repaired.any(axis=1))
        rewards, elapsed_slots, costs = rewards.astype(np.float64), step.elapsed_slots.copy(), self.batch.costs()
        if len(ended):
            step = self.batch.start(ended.tolist(), [None] * len(ended))
            rewards[ended] = repaired[ended] = elapsed_slots[ended] = costs[ended] = 0
        info = self._info(step, repaired, elapsed_slots, costs)
        return self._observed(step), rewards, step.terminated.copy(), self._truncated(step).copy(), info

    def _truncated(self, step: Step) -> Bools:
        return step.truncated | (self._steps >= self._most_steps) if self._most_steps else step.truncated

    def _observed(self, step: Step) -> Floats:
        return self.batch.observe(step.observation).reshape(self.num_envs, -1)

    def _info(self, step: Step, repaired: Bools, elapsed_slots: Ints, costs: Floats) -> dict[str, Any]:
        masks = step.mask.reshape(self.num_envs, -1).view(np.int8).copy()
        info = {"action_mask": masks, "repaired": repaired, "elapsed_slots": elapsed_slots, "cost": costs}
        return info | dict(zip([f"_{key}" for key in info], np.ones((len(info), self.num_envs), bool), strict=True))

    def metrics(self, index: int) -> dict[str, float]:
        """The problem's metrics over one copy's episode so far."""
        return self.batch.metrics(index)

    def render(self) -> tuple[Array, ...] | None:
        return tuple(map(self.batch.picture, range(self.num_envs))) if self.render_mode else None
