"""What the three views share: a scenario, its simulator, and the episodes of each environment."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded

from bandwise.contract.outcome import Outcome
from bandwise.contract.simulator import Step
from bandwise.core.arrays import Array, Bools, Floats
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.envs.observing import Hook, Observer
from bandwise.envs.spaces import checked, decoded, flat_spaces
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import ScenarioSource, load_scenario
from bandwise.problems.overrides import Overrides

MOST_ENVS = 16_384
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}
_MOST_EMPTY_EPISODES = 1000


class Transition(NamedTuple):
    """One step of one episode, from which a user's own reward is worked out."""

    features: dict[str, Any]
    """The new observation by name. With several agents, each is an array [agent]."""
    action: Any
    """As it was applied: shares, an option, or switches [agent, switch]."""
    reward: Any
    """The problem's own: a number, or [agent, switch]."""
    elapsed_slots: int


Reward = Callable[[Transition], Any]


def whole_number(name: str, value: Any) -> int:
    """Any integer as Python's own, which is the only kind that Gymnasium takes."""
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{name} is {value!r}. Give a whole number.") from None


class EnvBatch:
    """Each environment runs the episodes 0, 1, 2, ... of its seed, and skips any that has no decision in it."""

    def __init__(
        self,
        count: int,
        scenario: ScenarioSource = "slicing",
        overrides: Overrides = (),
        split: Literal["train", "tune"] = "train",
        reward: Reward | None = None,
        render_mode: str | None = None,
        problem: str | None = None,
        observation: Hook | None = None,
        seed: int | None = None,
    ) -> None:
        if split not in ("train", "tune"):
            raise InputError(f'split is "{split}". Give "train" or "tune"; test episodes are kept for `compare`.')
        if render_mode not in (None, "rgb_array"):
            raise InputError(f'render_mode is "{render_mode}". Give "rgb_array", or leave it out.')
        if not 1 <= count <= MOST_ENVS:
            raise InputError(f"num_envs is {count}. Give 1 to {MOST_ENVS}.")
        self.scenario = load_scenario(scenario, overrides)
        if problem not in (None, self.scenario.problem):
            raise InputError(f"This is a {self.scenario.problem} scenario. Give this environment a {problem} one.")
        self._problem = find_problem(self.scenario.problem)
        self.simulator = self._problem.simulator(self.scenario, count)
        self.observe = Observer(self.simulator.features, observation)
        self.observation_space, self.action_space = flat_spaces(self.simulator, self.observe.size)
        self.cost_names: tuple[str, ...] = getattr(self.simulator, "failure_names", ())
        self._failures, self._seed = np.zeros((count, len(self.cost_names))), seed
        self._action_shape = (count, *(self.action_space.shape or ()))
        self._split, self._reward = split, reward
        self.episodes: dict[int, Episode] = {}
        self._step: Step | None = None

    @property
    def current(self) -> Step:
        """The simulator's latest step. Its arrays are overwritten, so environments return copies."""
        if self._step is None:
            raise ResetNeeded("Call reset first.")
        return self._step

    def start(self, envs: Sequence[int], seeds: Sequence[int | None]) -> Step:
        """Begin each environment's next episode or, given a seed, the first episode of that seed."""
        for index, seed in zip(envs, seeds, strict=True):
            if seed is not None or index not in self.episodes:
                seed = self._seed + index if seed is None and self._seed is not None else seed
                drawn = int(np.random.default_rng().integers(2**63)) if seed is None else whole_number("seed", seed)
                self.episodes[index] = Episode(drawn, self._split, -1)
        self._failures[list(envs)] = 0
        for _ in range(_MOST_EMPTY_EPISODES):
            for index in envs:
                self.episodes[index] = self.episodes[index]._replace(number=self.episodes[index].number + 1)
            self._step = step = self.simulator.reset([self.episodes[index] for index in envs], envs)
            envs = [index for index in envs if step.terminated[index] or step.truncated[index]]
            if not envs:
                return step
        raise InputError(f"{_MOST_EMPTY_EPISODES} episodes in a row had no traffic. Raise it, or evaluation.steps.")

    def step(self, actions: Any, alone: bool = False) -> tuple[Step, Floats, Bools]:
        """Apply actions of the flat space. Returns the new step, the rewards, and which actions were repaired.

        With `alone`, the batch has one environment and `actions` has no environment axis.
        """
        asked = checked(actions, self._action_shape[1:])[None] if alone else checked(actions, self._action_shape)
        applied, repaired = decoded(self.simulator.actions, asked, self.current.mask)
        return *self.apply(applied), repaired

    def apply(self, actions: Array) -> tuple[Step, Floats]:
        """The same for feasible actions of the simulator's own kind."""
        self._step = step = self.simulator.step(actions)
        return step, step.reward if self._reward is None else self._own_rewards(self._reward, actions)

    def costs(self) -> Floats:
        """[env, part]: the failures since this was last asked."""
        before = self._failures
        if self.cost_names:
            self._failures = self.simulator.failures()  # type: ignore[attr-defined]
        return self._failures - before

    def require_running(self) -> None:
        """Raise if the episode of the only environment has ended."""
        if self.current.terminated[0] or self.current.truncated[0]:
            raise ResetNeeded("The episode has ended. Call reset.")

    def _own_rewards(self, reward: Reward, applied: Array) -> Floats:
        step, rewards = self.current, np.zeros(self.current.reward.shape)
        for index, action in enumerate(applied):
            features = dict(zip(self.simulator.features, step.observation[index].T.copy(), strict=True))
            rewards[index] = reward(Transition(features, action, step.reward[index], int(step.elapsed_slots[index])))
        if not np.isfinite(rewards).all():
            raise InputError("Your reward returned something other than a finite number. Return one at every step.")
        return rewards

    def _outcome(self, index: int) -> Outcome:
        count = len(self.current.terminated)
        if index not in range(count):
            raise InputError(f"There is no environment number {index}. Give 0 to {count - 1}.")
        return self.simulator.outcome(index)

    def metrics(self, index: int) -> dict[str, float]:
        """The problem's metrics over an environment's episode so far."""
        return {name: total / count for name, (total, count) in self._outcome(index).tallies.items() if count}

    def picture(self, index: int) -> Array:
        """The problem's picture of an environment's episode so far: [row, column, RGB]."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 4.8), dpi=100, layout="constrained")
        self._problem.draw(figure, self.scenario, self._outcome(index).timeline)
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3].copy()
