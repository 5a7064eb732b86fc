"""One episode at a time, as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Bools, Floats
from bandwise.envs.batch import METADATA, EnvBatch, whole_number
from bandwise.envs.spaces import option_mask
from bandwise.envs.vector import VectorEnv
from bandwise.problems.loading import ScenarioSource


class Env(gymnasium.Env[Array, Any]):
    """Any scenario of any problem. The options are `overrides`, `split`, `reward`, `observation` and a first `seed`.

    Actions: shares are a `Box` of weights, from -1 (the least) to 1; a choice is `Discrete`; switches are
    `MultiBinary`, agent after agent. An infeasible action is repaired, and `info["repaired"]` says so.

    Observations: the numbers named in `features`, agent after agent. `info["action_mask"]` is 1 if allowed.

    Rewards: the problem's; with several agents, the mean over agents and switches.

    Costs: `info["cost"]` holds the step's failures for each of `cost_names`.

    Start: `reset(seed=s)` begins training episode 0 of seed s, and each `reset()` the next one.

    End: as the problem says, after `evaluation.steps` of traffic.
    """

    metadata = METADATA

    def __init__(self, scenario: ScenarioSource = "slicing", render_mode: str | None = None, **options: Any) -> None:
        self.batch = EnvBatch(1, scenario, render_mode=render_mode, **options)
        self.scenario, self.features = self.batch.scenario, self.batch.simulator.features
        self.observation_space, self.action_space = self.batch.observation_space, self.batch.action_space
        self.render_mode, self.cost_names = render_mode, self.batch.cost_names
        self._options: dict[str, Any] = options | {"overrides": ()}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=None if seed is None else whole_number("seed", seed))
        step = self.batch.start([0], [seed])
        return self.batch.observe(step.observation).ravel(), _info(step, False, 0, np.zeros(len(self.cost_names)))

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self.batch.require_running()
        step, rewards, repaired = self.batch.step(action, alone=True)
        reward = rewards.item() if rewards.ndim == 1 else float(rewards.mean(dtype=np.float64))
        info = _info(step, any(repaired.ravel().tolist()), step.elapsed_slots.item(), self.batch.costs()[0])
        return self.batch.observe(step.observation).ravel(), reward, step.terminated.item(), step.truncated.item(), info

    def vector(self, num_envs: int) -> VectorEnv:
        """So many copies in one simulator, as a Gymnasium vector environment."""
        return VectorEnv(num_envs, self.scenario, **self._options)

    def for_sb3(self, num_envs: int) -> Any:
        """The same as Stable-Baselines3's `VecEnv`."""
        from bandwise.envs.sb3 import Sb3Env

        return Sb3Env(self.vector(num_envs))

    def action_masks(self) -> Bools:
        """The mask, where and how sb3-contrib's MaskablePPO looks for it."""
        return option_mask(self.batch.simulator.actions, self.batch.current.mask[0])

    def metrics(self) -> dict[str, float]:
        """The problem's metrics over the episode so far."""
        return self.batch.metrics(0)

    def render(self) -> Array | None:
        return self.batch.picture(0) if self.render_mode else None


def _info(step: Step, repaired: bool, elapsed_slots: int, cost: Floats) -> dict[str, Any]:
    return {
        "action_mask": step.mask.astype(np.int8).ravel(),
        "repaired": repaired,
        "elapsed_slots": elapsed_slots,
        "cost": cost,
    }
