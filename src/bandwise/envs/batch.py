"""What the three views share: a scenario, its simulator, and the episodes that each env goes through."""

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
    """Env i plays the episodes 0, 1, 2, ... of its seed, and skips any that has no decision in it."""

    def __init__(
        self,
        count: int,
        scenario: ScenarioSource = "slicing",
        overrides: Overrides = (),
        split: Literal["train", "tune"] = "train",
        reward: Reward | None = None,
        render_mode: str | None = None,
        problem: str | None = None,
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
        self.observation_space, self.action_space = flat_spaces(self.simulator)
        self._action_shape = (count, *(self.action_space.shape or ()))
        self._split, self._reward = split, reward
        self.episodes: dict[int, Episode] = {}
        self._step: Step | None = None

    @property
    def shown(self) -> Step:
        """What the simulator shows now. It is overwritten, so views hand out copies."""
        if self._step is None:
            raise ResetNeeded("Call reset first.")
        return self._step

    def start(self, envs: Sequence[int], seeds: Sequence[int | None]) -> Step:
        """Begin each env's next episode or, given a seed, the first episode of that seed."""
        for env, seed in zip(envs, seeds, strict=True):
            if seed is not None or env not in self.episodes:
                drawn = int(np.random.default_rng().integers(2**63)) if seed is None else whole_number("seed", seed)
                self.episodes[env] = Episode(drawn, self._split, -1)
        for _ in range(_MOST_EMPTY_EPISODES):
            for env in envs:
                self.episodes[env] = self.episodes[env]._replace(number=self.episodes[env].number + 1)
            self._step = step = self.simulator.reset([self.episodes[env] for env in envs], envs)
            envs = [env for env in envs if step.terminated[env] or step.truncated[env]]
            if not envs:
                return step
        raise InputError(f"{_MOST_EMPTY_EPISODES} episodes in a row had no traffic. Raise it, or evaluation.steps.")

    def step(self, actions: Any, alone: bool = False) -> tuple[Step, Floats, Bools]:
        """Act in the flat space. Returns what is shown, the rewards, and what was repaired, as `decoded`.

        An action given `alone` is that of the only env, and has no axis for envs.
        """
        asked = checked(actions, self._action_shape[1:])[None] if alone else checked(actions, self._action_shape)
        applied, repaired = decoded(self.simulator.actions, asked, self.shown.mask)
        self._step = step = self.simulator.step(applied)
        return step, step.reward if self._reward is None else self._own_rewards(self._reward, applied), repaired

    def require_running(self) -> None:
        """Refuse to go on with a single env that has ended."""
        if self.shown.terminated[0] or self.shown.truncated[0]:
            raise ResetNeeded("The episode has ended. Call reset.")

    def _own_rewards(self, reward: Reward, applied: Array) -> Floats:
        step, rewards = self.shown, np.zeros(self.shown.reward.shape)
        for env, action in enumerate(applied):
            features = dict(zip(self.simulator.features, step.observation[env].T.copy(), strict=True))
            rewards[env] = reward(Transition(features, action, step.reward[env], int(step.elapsed_slots[env])))
        if not np.isfinite(rewards).all():
            raise InputError("Your reward returned something other than a finite number. Return one at every step.")
        return rewards

    def _outcome(self, env: int) -> Outcome:
        count = len(self.shown.terminated)
        if env not in range(count):
            raise InputError(f"There is no environment number {env}. Give 0 to {count - 1}.")
        return self.simulator.outcome(env)

    def metrics(self, env: int) -> dict[str, float]:
        """The problem's metrics over an env's episode so far."""
        return {name: total / count for name, (total, count) in self._outcome(env).tallies.items() if count}

    def picture(self, env: int) -> Array:
        """The problem's picture of an env's episode so far: [row, column, RGB]."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 4.8), dpi=100, layout="constrained")
        self._problem.draw(figure, self.scenario, self._outcome(env).timeline)
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3].copy()
