"""Agents that act at once, as a PettingZoo parallel environment."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from bandwise.contract.actions import Shares, Switches
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Floats
from bandwise.core.errors import InputError
from bandwise.envs.batch import METADATA, EnvBatch
from bandwise.envs.observing import observation_space
from bandwise.envs.spaces import checked
from bandwise.problems.loading import ScenarioSource

Observations = dict[str, Floats]
Infos = dict[str, dict[str, Any]]


class ParallelEnv(pettingzoo.ParallelEnv):  # type: ignore[misc]
    """In sharing, one agent for each operator in each cell. In slicing with many cells, "cell1", "cell2" and so on.
    Otherwise there is the one agent "controller".

    It works like `Env`, but each agent has its own part of the observation, the action and the mask. Its reward is
    the mean over its switches, which `info["rewards"]` gives one by one.
    """

    metadata = METADATA | {"name": "bandwise_v0"}

    def __init__(self, scenario: ScenarioSource = "sharing", render_mode: str | None = None, **options: Any) -> None:
        self.batch = EnvBatch(1, scenario, render_mode=render_mode, **options)
        self.scenario, self.features = self.batch.scenario, self.batch.simulator.features
        self.render_mode, self.state_space = render_mode, self.batch.observation_space
        kind, action_space = self.batch.simulator.actions, self.batch.action_space
        self.agents: list[str] = []
        self.cost_names = self.batch.cost_names
        self.possible_agents = ["controller"]
        if isinstance(kind, Switches):
            self.possible_agents, action_space = list(kind.agents), spaces.MultiBinary(kind.count)
        elif isinstance(kind, Shares) and kind.agents:
            self.possible_agents, action_space = list(kind.agents), spaces.Box(-1, 1, (kind.size,), np.float32)
        self.action_spaces = {agent: copy.deepcopy(action_space) for agent in self.possible_agents}
        self.observation_spaces = {agent: observation_space(self.batch.observe.size) for agent in self.possible_agents}
        self._action_shape, self._masked = action_space.shape or (), not isinstance(action_space, spaces.Box)

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        step = self.batch.start([0], [seed])
        self.agents = list(self.possible_agents)
        return self._by_agent(self.batch.observe(step.observation)), self._masks(step)

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        self.batch.require_running()
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise InputError(f"There is no action for {', '.join(missing)}. Give one for each agent.")
        asked = np.array([checked(actions[agent], self._action_shape) for agent in self.agents])
        step, rewards, repaired = self.batch.step(asked.reshape(1, *(self.batch.action_space.shape or ())))
        by_agent = rewards.reshape(len(self.agents), -1)
        infos = self._infos(step, by_agent.copy(), repaired)
        means = (by_agent.sum(axis=1, dtype=np.float64) / by_agent.shape[1]).tolist()
        terminated, truncated = (dict.fromkeys(self.agents, end.item()) for end in (step.terminated, step.truncated))
        if step.terminated[0] or step.truncated[0]:
            self.agents = []
        agent_rewards = dict(zip(self.possible_agents, means, strict=True))
        return self._by_agent(self.batch.observe(step.observation)), agent_rewards, terminated, truncated, infos

    def _by_agent(self, array: Array) -> dict[str, Array]:
        return dict(zip(self.possible_agents, array.reshape(len(self.possible_agents), -1), strict=True))

    def _masks(self, step: Step) -> Infos:
        """PettingZoo's tools pass a mask to `sample`, which a `Box` refuses."""
        masks = self._by_agent(step.mask.astype(np.int8))
        return {agent: {"action_mask": mask} if self._masked else {} for agent, mask in masks.items()}

    def _infos(self, step: Step, rewards: Floats, repaired: Array) -> Infos:
        infos, slots, cost = self._masks(step), step.elapsed_slots.item(), self.batch.costs()[0]
        for info, flag, agent_rewards in zip(infos.values(), repaired.ravel().tolist(), rewards, strict=True):
            info["repaired"], info["elapsed_slots"], info["rewards"], info["cost"] = flag, slots, agent_rewards, cost
        return infos

    def state(self) -> Floats:
        """Every agent's observation, for a central critic."""
        return self.batch.observe(self.batch.current.observation).ravel()

    def metrics(self) -> dict[str, float]:
        """The problem's metrics over the episode so far."""
        return self.batch.metrics(0)

    def render(self) -> Array | None:
        return self.batch.picture(0) if self.render_mode else None
