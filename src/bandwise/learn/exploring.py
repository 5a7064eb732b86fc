"""The epsilon-greedy loop that every value-based learner shares."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from bandwise.contract.simulator import Simulator
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.checkpoints import Checkpoint
from bandwise.core.episodes import Episode, episodes

DISCOUNT = 0.9
_LAST_EPSILON = 0.02
_EXPLORING_SHARE = 0.4


class Transitions(NamedTuple):
    """Steps of experience, one a row."""

    observation: Floats
    action: Ints
    reward: Floats
    next_observation: Floats


class Agent(Protocol):
    """A learner that estimates action values."""

    def values(self, observations: Floats) -> Floats:
        """The action values [env, action]."""

    def learn(self, fresh: Transitions, progress: float) -> None:
        """Learn from one step of every environment. `progress` is the share of training that has passed."""

    def to_arrays(self) -> dict[str, Array]:
        """A copy of what it has learned, for `Model.arrays`. The values or weights come first."""


def explore(
    agent: Agent,
    simulator: Simulator,
    actions: Array,
    envs: int,
    rounds: int,
    seed: int,
    checkpoint: Checkpoint,
    notes: object,
) -> Iterator[int]:
    """Train `agent` to choose among the rows of `actions`, yielding the number of each round as it ends.

    A round is one step of every environment. Episodes must end together, and only by truncation, so that every
    step has a next state. The checkpoint keeps the caller's `notes` too.
    """
    generator = Episode(seed, "train", 0).generator("exploration")
    step, (first, started, *_) = None, checkpoint.resumed(0, 0, generator, agent, notes)
    for number in range(first, rounds):
        if step is None or step.truncated.all():
            checkpoint.keep(number, started, generator, agent, notes)
            step = simulator.reset(episodes(seed, "train", envs, started))
            started += envs
        before, progress = step.observation.copy(), number / rounds
        epsilon = max(1 - progress / _EXPLORING_SHARE, _LAST_EPSILON)
        at_random = generator.integers(len(actions), size=envs)
        chosen = np.where(generator.random(envs) < epsilon, at_random, agent.values(before).argmax(axis=1))
        step = simulator.step(actions[chosen])
        agent.learn(Transitions(before, chosen, step.reward.copy(), step.observation.copy()), progress)
        yield number
