"""The paper's learners at run time: one value for every possible split, and the best one taken."""

from collections.abc import Callable, Mapping

import numpy as np

from bandwise.contract.network import Network
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.problems.slicing.reports import observe

TABLE_EDGES = np.array([0.5, 0.99, 1.01, 1.5], np.float32)
"""A Q-table tells five levels of each slice's first feature apart."""


def table_state(observations: Floats, slices: int) -> Ints:
    """The row of the Q-table for each observation."""
    levels = (observations[:, :: observations.shape[1] // slices, None] >= TABLE_EDGES).sum(axis=-1)
    state: Ints = levels @ (len(TABLE_EDGES) + 1) ** np.arange(slices)
    return state


def stored_values(arrays: Mapping[str, Array]) -> Callable[[Floats], Floats]:
    """From observations to action values, for a stored network or table."""
    if "table" in arrays:
        return lambda observations: arrays["table"][table_state(observations, arrays["splits"].shape[1])]
    return Network.from_arrays(arrays, "q").outputs


class FlatController:
    """Plays a stored model greedily. Reports are scaled as they were in training."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays
        self._values = stored_values(arrays)

    def decide(self, reports: Floats) -> Ints:
        observations = observe(reports, self._arrays["scales"], self._arrays["fields"])
        split: Ints = self._arrays["splits"][self._values(observations).argmax(axis=1)]
        return split
