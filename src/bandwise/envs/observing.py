"""What an agent sees of a step: the problem's features, or a user's function of them, within fixed bounds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from bandwise.core.arrays import Floats
from bandwise.core.errors import InputError
from bandwise.core.plugins import blaming

BOUND = 100.0
"""Features are of order 1, but an overload has no limit, so they are clipped at plus and minus this."""
_LOW, _HIGH = np.float32(-BOUND), np.float32(BOUND)

Hook = Callable[[dict[str, float]], Any]
"""From one agent's features, by name, to the numbers that it is to see."""


def observation_space(size: int) -> spaces.Box:
    """Of so many numbers."""
    return spaces.Box(-BOUND, BOUND, (size,), np.float32)


class Observer:
    """Turns features [..., feature] into new observations [..., `size`]."""

    def __init__(self, features: Sequence[str], hook: Hook | None = None) -> None:
        self._features, self._hook = features, hook
        self.size = len(self._hooked([1.0] * len(features))) if hook else len(features)

    def __call__(self, features: Floats) -> Floats:
        if self._hook:
            rows = [self._hooked(row) for row in features.reshape(-1, len(self._features)).tolist()]
            if {len(row) for row in rows} != {self.size} or np.isnan(rows).any():
                raise InputError(f"Your observation gave NaN, or not its {self.size} numbers. Give as many each time.")
            features = np.reshape(rows, (*features.shape[:-1], self.size))
        return np.asarray(features.clip(_LOW, _HIGH))

    def _hooked(self, row: list[float]) -> Floats:
        assert self._hook
        with blaming("Your observation"):
            return np.array(self._hook(dict(zip(self._features, row, strict=True))), np.float32).ravel()
