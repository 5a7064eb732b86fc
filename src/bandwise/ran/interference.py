"""Which cell serves each UE, and how the other cells' load sets its SINR.

A cell interferes in proportion to the share of its PRBs that it uses, evenly over the band. That mean is what a UE
reports by. But in any one slot a neighbour either uses a PRB or does not, so a transmission meets one of two levels,
loud or quiet, which have the mean and the variance of all the neighbours' sum.
"""

import math
from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.phy.layouts import Links
from bandwise.phy.pathloss import from_db, to_db

# By log10 of the BLER target: about how much of a loud slot's loss OLLA comes to allow for, as found by simulation.
_LOUD_SHARES = {-5.0: 1.0, -3.0: 0.85, -1.0: 0.6}


def loud_share(bler_target: float) -> float:
    """The share of a loud slot's loss that link adaptation holds back. A low target can afford few loud failures."""
    return float(np.interp(math.log10(bler_target), [*_LOUD_SHARES], [*_LOUD_SHARES.values()]))


class Heard(NamedTuple):
    """The interference at each UE."""

    sinr_db: Floats  # [UE]: the mean, before fading
    bursts: Floats  # [UE, 3]: the chance of the loud level, and what it and the quiet one add to the SINR in dB

    def usable_db(self, bler_target: float) -> Floats:
        """About the steady SINR that would carry as much, since link adaptation must allow for the loud slots."""
        return np.asarray(self.sinr_db + loud_share(bler_target) * self.bursts[:, 1])


class Attached(NamedTuple):
    """UEs, each with its linear gains from the cells that it hears."""

    points_m: Array  # [UE]
    cells: Ints  # [UE]
    signal: Floats  # [UE]
    outside: Floats  # [UE]: summed over the cells that are not simulated
    outside_squared: Floats  # [UE]: the same for the gains' squares
    neighbours: Ints  # [UE, link]: the other cells that are
    gains: Floats  # [UE, link]

    def take(self, ues: Array | slice) -> Attached:
        """Some of the UEs."""
        return Attached._make(each[ues] for each in self)

    def heard(self, loads: Floats, outside_load: float, noise: float, bursty: bool = True) -> Heard:
        """Under the simulated cells' `loads`. `noise` is a share of a cell's power."""
        mean, full = outside_load * self.outside, self.outside + self.gains.sum(axis=1)
        variance = outside_load * (1 - outside_load) * self.outside_squared
        if self.gains.size:
            each = loads[self.neighbours] * self.gains
            mean, variance = mean + each.sum(axis=1), variance + np.einsum("ul,ul->u", each, self.gains - each)
        chance = np.clip(mean / np.maximum(full, 1e-300), 1e-9, 1 - 1e-9)
        spread = np.sqrt(bursty * np.maximum(variance, 0) / (chance * (1 - chance)))
        loud, quiet = np.minimum(mean + (1 - chance) * spread, full), np.maximum(mean - chance * spread, 0)
        changes_db = to_db((mean + noise) / (np.array([np.maximum(loud, mean), quiet]) + noise))
        return Heard(to_db(self.signal / (mean + noise)), np.column_stack([chance, *changes_db]))


def attach(links: Links, offsets_db: Floats, favours: Floats | float = 1.0) -> Attached:
    """Give each UE to the simulated cell whose gain plus offset is highest. `offsets_db` has one for each such cell.

    `favours` [UE, link] multiply the gains too.
    """
    simulated, ues = links.cells < len(offsets_db), np.arange(len(links.cells))
    neighbours = links.cells * simulated
    serving = (links.serving * simulated * from_db(offsets_db)[neighbours] * favours).argmax(axis=1)
    gains = links.interfering.copy()
    gains[ues, serving] = 0
    outside, heard = gains.sum(axis=1, where=~simulated, dtype=np.float64), slice(None if len(offsets_db) > 1 else 0)
    squared = np.sum(gains.astype(np.float64) ** 2, axis=1, where=~simulated)
    inside = neighbours[:, heard].astype(np.int16), gains[:, heard] * simulated[:, heard]
    return Attached(links.points_m, neighbours[ues, serving], links.serving[ues, serving], outside, squared, *inside)
