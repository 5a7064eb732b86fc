"""Interference on each third of the band, where cells fill the thirds in orders of their own."""

from collections.abc import Sequence

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.engine.building import Blueprint
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.ran.coordination import first_thirds
from bandwise.ran.interference import Attached, Heard
from bandwise.ran.state import THIRDS

# A cell hears the step before. Cells that all fled that step's busy third at once would never seem to collide.
_MEMORY = 0.5


class Thirds:
    """Which third each cell fills first, and how its load is spread. A site's sectors begin with one third each."""

    def __init__(self, blueprint: Blueprint, handicap: int) -> None:
        scenario, gnb = blueprint.scenario, blueprint.gnb[0]
        self._cell, self._handicap, self._of_bands = scenario.cell, handicap, gnb["band_thirds"]
        self._widths = np.bincount(self._of_bands, np.diff(gnb["band_ends"]))[:THIRDS, None] / gnb["prbs"]
        self.first: Ints = np.arange(scenario.cell_count) % THIRDS
        self.spread = np.ones((THIRDS, scenario.cell_count))
        """[third, cell]: the load there over the cell's."""

    def measure(self, cells: Sequence[RunningCell], attached: Attached, loads: Floats) -> None:
        """Take in the step that was just closed."""
        used = np.array([each.cell.gnb["third_prbs"][0] for each in cells]).T + 1e-9 * self._widths
        spread = used / (used.sum(axis=0) * self._widths)
        memory = _MEMORY * (cells[0].step > 1)
        self.spread = memory * self.spread + (1 - memory) * spread
        self.first = first_thirds(attached, self._loads(loads), self.first, cells[0].step)

    def tell(
        self, cells: Sequence[RunningCell], parts: Sequence[slice], attached: Attached, loads: Floats, whole: Heard
    ) -> None:
        """Give each cell its order, and each UE what it hears on each third, against the `whole` band."""
        radio = self._cell
        heard = [
            attached.heard(each, radio.neighbour_load, radio.noise_share, radio.bursty_neighbours)
            for each in self._loads(loads)
        ]
        gains_db = np.stack([each.sinr_db - whole.sinr_db for each in heard], axis=1)
        bursts = np.stack([each.bursts for each in heard], axis=1)
        for each, ues, first in zip(cells, parts, self.first, strict=True):
            each.cell.thirds["gain_db"], each.cell.thirds["bursts"] = gains_db[ues], bursts[ues]
            each.cell.gnb["handicaps"] = self._handicap * (self._of_bands != first)

    def _loads(self, loads: Floats) -> Floats:
        return np.minimum(self.spread * loads, 1)
