"""Tabular Q-learning."""

from collections.abc import Callable

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.learn.exploring import DISCOUNT, Transitions


class QTable:
    """A value for each state and action, moved toward each TD target at a fixed learning rate."""

    def __init__(self, state_of: Callable[[Floats], Ints], states: int, actions: int, rate: float) -> None:
        self.table = np.zeros((states, actions))
        self._state_of = state_of
        self._rate = rate

    def values(self, observations: Floats) -> Floats:
        return self.table[self._state_of(observations)]

    def to_arrays(self) -> dict[str, Array]:
        return {"table": self.table.astype(np.float32)}

    def learn(self, fresh: Transitions, progress: float) -> None:
        states, next_states = self._state_of(fresh.observation), self._state_of(fresh.next_observation)
        for state, action, reward, next_state in zip(states, fresh.action, fresh.reward, next_states, strict=True):
            td_target = reward + DISCOUNT * self.table[next_state].max()
            self.table[state, action] += self._rate * (td_target - self.table[state, action])
