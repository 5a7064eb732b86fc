"""Open-loop uplink power control (TS 38.213, clause 7.1), and the interference that it leads to."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.phy.layouts import HEARD_SITES
from bandwise.phy.nr import MOST_PRBS
from bandwise.phy.pathloss import from_db, to_db
from bandwise.ran.interference import Attached


class PowerControl(NamedTuple):
    """A UE sends min(`most_dbm`, `prb_dbm` + 10 log10(PRBs) + `alpha` x its path loss)."""

    prb_dbm: float
    """The standard's P0 + 10 log10(2^mu)."""
    alpha: float
    most_dbm: float
    noise_dbm: float
    """In one PRB, at the gNB."""

    def power_dbm(self, gains: Floats, prbs: float = 1.0) -> Floats:
        """Of UEs with these linear gains to their gNB."""
        return np.asarray(np.minimum(self.prb_dbm + to_db(prbs) - self.alpha * to_db(gains), self.most_dbm))

    def powered_prbs(self, gains: Floats) -> Floats:
        """How many PRBs each can send with the power that it has on one."""
        return np.asarray(np.minimum(from_db(self.most_dbm - self.power_dbm(gains)), MOST_PRBS))

    def _over_noise(self, ues: Attached) -> Floats:
        return from_db(self.power_dbm(ues.signal) - self.noise_dbm)

    def leakage(self, ues: Attached) -> tuple[float, float]:
        """The mean `outside` and `outside_squared` that one of these UEs causes, over the noise.

        Links are reciprocal, so that is also what a gNB hears from the cells which are not simulated.
        """
        power = self._over_noise(ues)
        return float(np.mean(power * ues.outside)), float(np.mean(power**2 * ues.outside_squared))

    def at_the_gnb(self, ues: Attached, cells: int, leakage: tuple[float, float]) -> Attached:
        """The same UEs as their gNBs hear them, over the noise. A neighbour is as loud as the mean of its UEs."""
        power, neighbours, gains = self._over_noise(ues), ues.neighbours, ues.gains
        if gains.size:
            shares = gains * (power / np.bincount(ues.cells)[ues.cells])[:, None]
            pairs = neighbours.astype(np.int64) * cells + ues.cells[:, None]
            coupling = np.bincount(pairs.ravel(), shares.ravel(), cells**2).reshape(cells, cells) * 1.0
            loudest = np.argsort(-coupling, axis=1)[:, : 3 * HEARD_SITES]
            neighbours, gains = loudest[ues.cells], np.take_along_axis(coupling, loudest, axis=1)[ues.cells]
        outside, squared = (np.full(len(power), each) for each in leakage)
        return Attached(ues.points_m, ues.cells, power * ues.signal, outside, squared, neighbours, gains)
