"""The rules that learners must beat."""

from typing import Protocol

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.control.signals import Memory
from bandwise.problems.slicing.reports import ARRIVED_BITS, NEEDED


class Controller(Protocol):
    """Decides for a batch of cells, step after step. A new one is made for each batch of episodes."""

    def decide(self, reports: Floats) -> Ints:
        """Shares [env, slice] from reports [env, slice, field]."""


class Fixed:
    """The same shares at every step."""

    def __init__(self, shares: Ints) -> None:
        self._shares = shares

    def decide(self, reports: Floats) -> Ints:
        return np.tile(self._shares, (len(reports), 1))


class Proportional:
    """Shares follow the bits that arrived in the last step."""

    def __init__(self, shares: Shares) -> None:
        self._shares = shares

    def decide(self, reports: Floats) -> Ints:
        return self._shares.repair(reports[..., ARRIVED_BITS])


class Tuned:
    """Shares follow a + w x need, with `line` holding a and w for each slice.

    The need is the last step's or, given `forecast` [slice, signal + 1], a linear forecast from all the signals.
    """

    def __init__(self, shares: Shares, line: Floats, forecast: Floats | None = None) -> None:
        self._shares = shares
        self._line = line
        self._forecast = forecast
        self._memory = Memory()

    def decide(self, reports: Floats) -> Ints:
        need = reports[..., NEEDED]
        if self._forecast is not None:
            need = linear_forecast(self._forecast, self._memory.update(reports))
        return self._shares.repair(self._line[0] + self._line[1] * need)


def linear_forecast(forecast: Floats, signals: Floats) -> Floats:
    """PRBs [..., slice] from signals [..., slice, signal]. The last coefficient is the constant."""
    prbs: Floats = np.maximum((signals * forecast[:, :-1]).sum(axis=-1) + forecast[:, -1], 0.0)
    return prbs
