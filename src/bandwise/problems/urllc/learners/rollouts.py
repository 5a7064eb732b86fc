"""The traffic on which learners are trained."""

import numpy as np

from bandwise.core.arrays import Records
from bandwise.core.episodes import episodes
from bandwise.problems.urllc.baselines.tuning import with_visible_loss
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.scenario import UrllcScenario


class Rollouts:
    """The environments for training. Each update draws new traces, and simulates each of them several times."""

    def __init__(self, scenario: UrllcScenario, seed: int) -> None:
        self._training, self._step_s, self._seed = scenario.training, scenario.step_s, seed
        steps = min(scenario.evaluation.steps, self._training.trace_steps)
        self.layout = layout_of(with_visible_loss(scenario).lasting(steps))
        self.world = self.layout.new_world(self._training.traces * self._training.rollouts)

    def starts(self, update: int) -> Records:
        """The start of each environment's episode in this update."""
        traces = episodes(self._seed, "train", self._training.traces, update * self._training.traces)
        return np.repeat(self.layout.starts(traces), self._training.rollouts)

    def curve_row(self) -> dict[str, float]:
        """The results of the last rollouts. `best_reward` is the best of each trace, averaged over the traces."""
        states = self.world.states
        rewards, sent = states["reward"].reshape(self._training.traces, -1), max(states["sent"].sum(), 1)
        return {
            "mean_reward": rewards.mean(),
            "best_reward": rewards.max(axis=1).mean(),
            "delay_s": states["delay"].sum() / sent * self._step_s,
            "slowdown": states["slowdown"].sum() / sent,
            "loss": states["dropped"].sum() / max(states["arrivals"].sum(), 1),
        }
