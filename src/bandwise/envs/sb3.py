"""The vector environment as Stable-Baselines3 wants it. Only users who have that library import this file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bandwise.core.arrays import Array, Bools, Floats
from bandwise.core.errors import InputError
from bandwise.envs.spaces import option_mask
from bandwise.envs.vector import VectorEnv

try:
    from stable_baselines3.common.vec_env import VecEnv
except ImportError as error:
    raise InputError("This needs Stable-Baselines3. Install it with: pip install stable-baselines3") from error


class Sb3Env(VecEnv):  # type: ignore[misc]
    """A copy that ends restarts within the same step, with its last observation in `info`."""

    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Floats:
        observations, _ = self.envs.reset(seed=self._seeds)
        self._reset_seeds()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Floats, Floats, Bools, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        infos: list[dict[str, Any]] = [{"cost": each} for each in info["cost"]]
        ended = terminated | truncated
        for at in ended.nonzero()[0].tolist():
            infos[at] |= {"terminal_observation": observations[at], "TimeLimit.truncated": not terminated[at]}
        if ended.any():
            observations, _ = self.envs.reset(options={"reset_mask": ended})
        return observations, rewards.astype(np.float32), ended, infos

    def env_method(self, method_name: str, *_: object, indices: Any = None, **__: object) -> list[Bools]:
        """Only `action_masks`, for MaskablePPO."""
        if method_name != "action_masks":
            raise AttributeError(method_name)
        batch = self.envs.batch
        return [option_mask(batch.simulator.actions, batch.current.mask[at]) for at in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        value = self.env_method if attr_name == "action_masks" else getattr(self.envs, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: Any = None) -> None:
        setattr(self.envs, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> Sequence[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self.envs.close()
