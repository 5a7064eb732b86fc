"""An evolution strategy with mirrored trials (Salimans and others, 2017), for costs that have no gradient."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats

_RATE, _LAST_RATE = 0.25, 0.075  # in units of each weight's `spread`
_MEMORY = 0.8
_AVERAGED_SHARE = 0.25


class Slope(NamedTuple):
    """What one pair of trials showed."""

    direction: Floats
    rise: float


class Evolution:
    """Weights that move down a cost. Each is tried about `spread` to either side, and stays put where that is 0."""

    def __init__(self, weights: Floats, spread: Floats) -> None:
        self.weights, self._spread = weights.astype(np.float64), spread
        self._energy, self._history = 0.0, list[Floats]()

    def slope(self, cost: Callable[[Floats], float], generator: np.random.Generator) -> Slope:
        """Try a random direction both ways. `cost` should use the same random numbers for both."""
        direction = generator.standard_normal(len(self.weights)) * self._spread
        return Slope(direction, cost(self.weights + direction) - cost(self.weights - direction))

    def step(self, slopes: Sequence[Slope], done: float) -> None:
        """Move against the slopes. Their usual size is divided out, and steps shrink as `done` goes from 0 to 1."""
        self._energy = _MEMORY * self._energy + (1 - _MEMORY) * sum(each.rise**2 for each in slopes)
        usual = np.sqrt(self._energy / (1 - _MEMORY ** (len(self._history) + 1)) + 1e-12)
        rate = np.interp(done, (0, 1), (_RATE, _LAST_RATE))
        self.weights = self.weights - rate / usual * sum(each.rise * each.direction for each in slopes)
        self._history.append(self.weights)

    def result(self) -> Floats:
        """The mean of the last weights, which has less of their noise."""
        last = self._history[-max(int(_AVERAGED_SHARE * len(self._history)), 1) :]
        return np.asarray(np.mean(last or [self.weights], axis=0), np.float32)
